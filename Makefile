# The experiments of K (Kavumba et al. 2022) and S (Srikanth and Rudinger 2022). `make help` lists the targets.
# rules.mk turns these lists into runs, and decides which are still to do.

PYTHON = .venv/bin/python
DATA = corpora
RUNS = runs/$(SCALE)
RESULTS = results/$(SCALE)
PRECISION = auto
# Only torch knows whether it can use a card. It is asked only where there is one, since it takes seconds to start.
usable_gpu = $(shell nvidia-smi -L 2>/dev/null | grep -q '^GPU' && \
               $(PYTHON) -c 'import torch; torch.ones(1, device="cuda").sum().item(); print("yes")' 2>/dev/null)
SCALE ?= $(if $(filter yes,$(usable_gpu)),paper,cpu)
SCALE := $(SCALE)

# ---- Scales. `paper` is each paper's own settings; the other two shrink them.

BASE = FacebookAI/roberta-base
LARGE = FacebookAI/roberta-large
LARGE_MNLI = FacebookAI/roberta-large-mnli
K_MODEL = $(LARGE)
K_SEEDS = 13 21 42
K_FEW_SEEDS = $(K_SEEDS)
S_SEEDS = 13 21 42 87 100
NLI_STEPS = 1000
CURVE_EVERY = 100
COPA_STEPS = 250
COPA_PATTERNS = plain quoted
COPA_DECODING = likeliest-first
K_HEAD = --epochs 3 --lr 1e-5
SHUFFLED_COPA = --shots 400 --steps 100
S_HEAD = --epochs 2
S_FULL_DNLI_HEAD = $(S_HEAD)
DNLI = dnli
LIMITS =

ifeq ($(SCALE),cpu)
K_MODEL = $(BASE)
K_FEW_SEEDS = 42
S_SEEDS = 13
NLI_STEPS = 100
CURVE_EVERY = 10
COPA_STEPS = 40
COPA_PATTERNS = plain
COPA_DECODING = one-pass
K_HEAD = --epochs 1 --lr 2e-5 --train-size 8000
S_HEAD = --epochs 1 --train-size 9000
# With S_HEAD, this one stays at chance on the development set: it needs more rows and more steps.
S_FULL_DNLI_HEAD = --epochs 1 --train-size 16000 --batch-size 16 --eval-every 200
DNLI = dsnli
LIMITS = --eval-limit 1020 --dev-limit 510
else ifeq ($(SCALE),smoke)
DATA = $(RUNS)/corpora
BASE = $(RUNS)/tiny/mlm
LARGE = $(BASE)
LARGE_MNLI = $(RUNS)/tiny/classifier
K_SEEDS = 13 42
K_FEW_SEEDS = 42
S_SEEDS = 13
NLI_STEPS = 4
CURVE_EVERY = 2
COPA_STEPS = 2
COPA_PATTERNS = quoted
K_HEAD = --epochs 1 --lr 1e-3
SHUFFLED_COPA = --steps 2
S_HEAD = --epochs 1 --lr 1e-3
else ifeq ($(SCALE),paper)
# One seed watches 300 HANS pairs, which gives the curve without a run of its own.
flags.prompt-mnli.42 = --watch $(hans) --dev-limit 300
flags.printed-mnli.42 = $(flags.prompt-mnli.42)
else
$(error SCALE is "$(SCALE)"; use smoke, cpu or paper)
endif

# ---- Runs. The run KIND.SEED is made by the command KIND, in $(RUNS)/KIND.SEED.

hans = $(DATA)/hans/test.jsonl
mnli = $(DATA)/mnli/matched.jsonl $(DATA)/mnli/mismatched.jsonl
snli = $(DATA)/snli/test.jsonl
copa = $(DATA)/copa/test.jsonl
snli_edits = $(DATA)/snli/edited.jsonl
dsnli = $(DATA)/dsnli/test.jsonl $(DATA)/dsnli/edited.jsonl

prompt = train_prompt.py --no-save --shots 16 --steps $(NLI_STEPS)
zero_shot = train_prompt.py --no-save --steps 0
head = train_head.py --no-save
ngrams = train_head.py --no-save --model ngrams

prompt-mnli = $(prompt) --task mnli --model $(K_MODEL) --eval $(hans) $(mnli) --eval-shuffled $(hans)
prompt-snli = $(prompt) --task snli --model $(K_MODEL) --eval $(hans) $(snli) --eval-shuffled $(hans)
zero-shot-nli = $(zero_shot) --task mnli --model $(K_MODEL) --eval $(hans) $(mnli) $(snli) --eval-shuffled $(hans)
printed-mnli = $(prompt-mnli) --pattern printed
printed-snli = $(prompt-snli) --pattern printed
zero-shot-printed = $(zero-shot-nli) --pattern printed
curve = train_prompt.py --task mnli --model $(K_MODEL) --steps $(NLI_STEPS) --eval-every $(CURVE_EVERY) --watch $(hans) --keep last
attention-tuned = plot_attention.py --model $(RUNS)/curve.42 --layers all
attention-untuned = plot_attention.py --model $(K_MODEL) --layers all

copa_options = --task copa --model $(K_MODEL) --decoding $(COPA_DECODING) --eval $(copa)
$(foreach pattern,$(COPA_PATTERNS), \
  $(eval zero-shot-copa-$(pattern) = $$(zero_shot) $$(copa_options) --pattern $(pattern)) \
  $(foreach shots,8 16 32 64 96 100, \
    $(eval copa-$(shots)-$(pattern) = train_prompt.py --no-save $$(copa_options) --pattern $(pattern) --shots $(shots) --steps $$(COPA_STEPS))))
shuffled-copa = train_prompt.py --no-save --task copa --input shuffled --model $(K_MODEL) $(SHUFFLED_COPA) --eval $(copa)

hypothesis-mnli = $(head) --task mnli --input partial --model $(K_MODEL) $(K_HEAD) --eval $(mnli)
hypothesis-snli = $(head) --task snli --input partial --model $(K_MODEL) $(K_HEAD) --eval $(snli)
partial-snli = $(head) --task snli --input partial --model $(BASE) $(S_HEAD) --eval $(snli) $(snli_edits)
full-snli = $(head) --task snli --input full --model $(BASE) $(S_HEAD) --eval $(snli) $(snli_edits)
partial-dsnli = $(head) --task $(DNLI) --input partial --model $(BASE) $(S_HEAD) --eval $(dsnli)
full-dsnli = $(head) --task $(DNLI) --input full --model $(BASE) $(S_FULL_DNLI_HEAD) --eval $(dsnli)

ngrams-partial-mnli = $(ngrams) --task mnli --input partial --eval $(mnli)
ngrams-partial-snli = $(ngrams) --task snli --input partial --eval $(snli)
ngrams-partial-dsnli = $(ngrams) --task dnli --input partial --eval $(dsnli)
ngrams-full-snli = $(ngrams) --task snli --input full --eval $(snli) $(snli_edits)
ngrams-full-dsnli = $(ngrams) --task dnli --input full --eval $(dsnli)

large-prompt-mnli = $(prompt) --task mnli --model $(LARGE) --eval $(hans)
large-zero-shot = $(zero_shot) --task mnli --model $(LARGE) --eval $(hans)
large-mnli = $(head) --task mnli --model $(LARGE_MNLI) --steps 0 --eval $(mnli) $(hans) $(snli_edits)

# ---- Tables and figures: each is a target, and needs these runs.

seeds = $(foreach seed,$2,$(addsuffix .$(seed),$1))
nli_prompts = $(call seeds,prompt-mnli prompt-snli,$(K_SEEDS)) zero-shot-nli.42
ifeq ($(SCALE),paper)
# K's tables take the template that K prints. LM-BFF's stands beside it, on MNLI.
nli_prompts = $(call seeds,printed-mnli printed-snli prompt-mnli,$(K_SEEDS)) zero-shot-printed.42 zero-shot-nli.42
endif
copa_prompts = $(foreach p,$(COPA_PATTERNS),zero-shot-copa-$p.42 $(call seeds,copa-32-$p,$(K_SEEDS)) \
                 $(call seeds,copa-8-$p copa-16-$p copa-64-$p copa-96-$p copa-100-$p,$(K_FEW_SEEDS)))
hypothesis_only = $(call seeds,hypothesis-mnli hypothesis-snli,$(K_FEW_SEEDS)) ngrams-partial-mnli.42 ngrams-partial-snli.42
snli_heads = $(call seeds,full-snli partial-snli,$(S_SEEDS)) ngrams-full-snli.42
dsnli_heads = $(call seeds,full-dsnli partial-dsnli,$(S_SEEDS)) ngrams-full-dsnli.42

needs.k-figure-2a = $(nli_prompts)
needs.k-table-4 = $(nli_prompts)
needs.k-table-5 = $(nli_prompts)
needs.k-figure-4 = $(nli_prompts)
needs.s-table-1 = $(snli_heads) $(dsnli_heads) ngrams-partial-snli.42 ngrams-partial-dsnli.42
needs.s-figure-2 = $(snli_heads) $(dsnli_heads)
needs.s-section-4 = $(snli_heads) $(dsnli_heads)
needs.s-table-2 = $(snli_heads)
needs.s-table-3 = $(dsnli_heads)
needs.s-figure-3 = $(dsnli_heads)
needs.s-figures-5-7 = $(snli_heads)
needs.s-table-4 =
needs.k-table-1 = $(hypothesis_only)
needs.k-table-6 = $(hypothesis_only) $(nli_prompts)
needs.k-figure-2b = $(hypothesis_only) $(nli_prompts)
needs.k-section-3-1 = $(call seeds,shuffled-copa,$(K_SEEDS))
needs.k-table-2 = $(copa_prompts) $(needs.k-section-3-1)
needs.k-table-3 = $(copa_prompts)
needs.k-figure-3 = attention-tuned.42 attention-untuned.42 curve.42
needs.hans-curve = curve.42
needs.large-prompt = large-prompt-mnli.42 large-zero-shot.42
needs.large-split = large-mnli.42 $(hypothesis_only) $(nli_prompts)
needs.large-edits = large-mnli.42 $(snli_heads)

TABLES = k-figure-2a k-table-4 k-table-5 k-figure-4 s-table-1 s-figure-2 s-section-4 s-table-2 s-table-3 s-figure-3 \
         s-figures-5-7 s-table-4 k-table-1 k-table-6 k-figure-2b k-section-3-1 k-table-2 k-table-3 k-figure-3 \
         hans-curve large-prompt large-split large-edits
FEWSHOT = k-figure-2a k-table-4 k-table-5

include remedies.mk
include rules.mk
