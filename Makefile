# The experiments of Kavumba et al. 2022 (k- and K_) and Srikanth and Rudinger 2022 (s- and S_). See `make help`.
# make calls a run's script every time. The script returns at once if that very run is finished. If other code made the
# run, it stops: AGAIN=1 then trains every run anew, AGAIN=stale only such runs, and ANY_CODE=1 keeps them.

DATA = corpora
RUNS = runs/$(SCALE)
# Your tables go to RESULTS, from your runs alone. Only `make publish` copies runs into the committed results.
RESULTS = results/local/$(SCALE)
PUBLISHED = results/$(SCALE)
PRECISION = auto

.DEFAULT_GOAL = help
include tools/development.mk

# ---- Scales. `paper` is each paper's own settings; the other two shrink them.

# Only torch knows whether it can use a card. It is asked only where there is one, since it takes seconds to start.
usable_gpu = $(shell nvidia-smi -L 2>/dev/null | grep -q '^GPU' && $(MAKE) -sf tools/development.mk PYTHON=$(PYTHON) runtime >&2 && \
               $(PYTHON) -c 'import torch; torch.ones(1, device="cuda").sum().item(); print("yes")' 2>/dev/null)
SCALE ?= $(if $(filter yes,$(usable_gpu)),paper,cpu)
SCALE := $(SCALE)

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
SHUFFLED_COPA = --shots 400 --steps 100
K_HEAD = --epochs 3 --lr 1e-5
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
LIMITS = --eval-limit=1020 --dev-limit 510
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
SHUFFLED_COPA = --steps 2
K_HEAD = --epochs 1 --lr 1e-3
S_HEAD = --epochs 1 --lr 1e-3
else ifneq ($(SCALE),paper)
$(error SCALE is "$(SCALE)"; use smoke, cpu or paper)
endif

# At the paper scale, the tables take the NLI template that Kavumba et al. print, and LM-BFF's stands beside it. One seed
# of those prompts gives the curve and the attention maps too.
ifeq ($(SCALE),paper)
NLI = printed
PATTERN = printed
CURVE = printed-mnli.42
nli_controls = zero-shot-printed.42 $(call seeds,prompt-mnli,$(K_SEEDS))
large_prompts = prompt-mnli.42 zero-shot-nli.42
prompt-mnli.42 printed-mnli.42: watch = --watch $(hans) --dev-limit 300
else
NLI = prompt
PATTERN = plain
CURVE = curve.42
nli_controls = zero-shot-nli.42
large_prompts = large-prompt-mnli.42 large-zero-shot.42
endif

$(foreach name,DATA RUNS RESULTS PUBLISHED REMEDIES,$(if $(word 2,x$($(name))x), \
  $(error $(name)="$($(name))" holds a space, which make can't handle; use a path or a link without one)))

# ---- Data. data.prepare fetches only what is missing.

hans = $(DATA)/hans/test.jsonl
mnli = $(DATA)/mnli/matched.jsonl $(DATA)/mnli/mismatched.jsonl
snli = $(DATA)/snli/test.jsonl
copa = $(DATA)/copa/test.jsonl
snli_edits = $(DATA)/snli/edited.jsonl
dsnli = $(DATA)/dsnli/test.jsonl $(DATA)/dsnli/edited.jsonl

SETS = get-snli get-mnli get-hans get-copa get-dnli get-edits get-revised
ifeq ($(SCALE),smoke)
$(SETS): $(RUNS)/tiny/classifier/config.json
$(RUNS)/tiny/classifier/config.json: | runtime
	$(PYTHON) -m tests.smoke $(DATA) $(RUNS)/tiny
else
$(SETS): get-%: runtime
	@$(PYTHON) -m data.prepare $* --data-dir $(DATA)
endif

# ---- Runs. The run KIND.SEED is made in $(RUNS)/KIND.SEED.

seed = $(subst .,,$(suffix $@))
weights = --no-save
$(CURVE): weights =
any_code = $(if $(filter-out 0,$(ANY_CODE)),--any-code)
# What a script does if its folder holds a run already.
if_there = --set-aside $(or $(any_code),$(if $(filter stale,$(AGAIN)),,--same-code)) $(if $(filter-out 0 stale,$(AGAIN)),--again)
this_run = $(weights) --seed $(seed) --data-dir $(DATA) $(LIMITS) $(watch) --precision $(PRECISION) --out $(RUNS)/$@ $(if_there)
prompt = $(PYTHON) train_prompt.py $(strip $1 $(this_run))
head = $(PYTHON) train_head.py $(strip $1 $(this_run))

few_shot = --shots 16 --steps $(NLI_STEPS)
on_hans = --model $(K_MODEL) --eval-shuffled $(hans) --eval $(hans)

prompt-mnli.%: get-mnli get-hans
	$(call prompt,--task mnli $(few_shot) $(on_hans) $(mnli))
prompt-snli.%: get-snli get-hans
	$(call prompt,--task snli $(few_shot) $(on_hans) $(snli))
zero-shot-nli.%: get-mnli get-snli get-hans
	$(call prompt,--task mnli --steps 0 $(on_hans) $(mnli) $(snli))
printed-mnli.%: get-mnli get-hans
	$(call prompt,--task mnli $(few_shot) $(on_hans) $(mnli) --pattern printed)
printed-snli.%: get-snli get-hans
	$(call prompt,--task snli $(few_shot) $(on_hans) $(snli) --pattern printed)
zero-shot-printed.%: get-mnli get-snli get-hans
	$(call prompt,--task mnli --steps 0 $(on_hans) $(mnli) $(snli) --pattern printed)
curve.%: get-mnli get-hans
	$(call prompt,--task mnli --model $(K_MODEL) --steps $(NLI_STEPS) --eval-every $(CURVE_EVERY) --watch $(hans) --keep last)

# The words of a name: copa-32-plain.42 has 32 examples and the plain pattern.
words_of_name = $(subst -, ,$(basename $@))
on_copa = --task copa --model $(K_MODEL) --decoding $(COPA_DECODING) --pattern $(lastword $(words_of_name)) --eval $(copa)

copa-%: get-copa
	$(call prompt,$(on_copa) --shots $(word 2,$(words_of_name)) --steps $(COPA_STEPS))
zero-shot-copa-%: get-copa
	$(call prompt,$(on_copa) --steps 0)
shuffled-copa.%: get-copa
	$(call prompt,--task copa --input shuffled --model $(K_MODEL) $(SHUFFLED_COPA) --eval $(copa))

hypothesis-mnli.%: get-mnli
	$(call head,--task mnli --input partial --model $(K_MODEL) $(K_HEAD) --eval $(mnli))
hypothesis-snli.%: get-snli
	$(call head,--task snli --input partial --model $(K_MODEL) $(K_HEAD) --eval $(snli))
partial-snli.%: get-snli get-edits
	$(call head,--task snli --input partial --model $(BASE) $(S_HEAD) --eval $(snli) $(snli_edits))
full-snli.%: get-snli get-edits
	$(call head,--task snli --input full --model $(BASE) $(S_HEAD) --eval $(snli) $(snli_edits))
partial-dsnli.%: get-dnli get-edits
	$(call head,--task $(DNLI) --input partial --model $(BASE) $(S_HEAD) --eval $(dsnli))
full-dsnli.%: get-dnli get-edits
	$(call head,--task $(DNLI) --input full --model $(BASE) $(S_FULL_DNLI_HEAD) --eval $(dsnli))

ngrams-partial-mnli.%: get-mnli
	$(call head,--model ngrams --task mnli --input partial --eval $(mnli))
ngrams-partial-snli.%: get-snli
	$(call head,--model ngrams --task snli --input partial --eval $(snli))
ngrams-full-snli.%: get-snli get-edits
	$(call head,--model ngrams --task snli --input full --eval $(snli) $(snli_edits))
ngrams-partial-dsnli.%: get-dnli get-edits
	$(call head,--model ngrams --task dnli --input partial --eval $(dsnli))
ngrams-full-dsnli.%: get-dnli get-edits
	$(call head,--model ngrams --task dnli --input full --eval $(dsnli))

large-prompt-mnli.%: get-mnli get-hans
	$(call prompt,--task mnli $(few_shot) --model $(LARGE) --eval $(hans))
large-zero-shot.%: get-mnli get-hans
	$(call prompt,--task mnli --steps 0 --model $(LARGE) --eval $(hans))
large-mnli.%: get-mnli get-hans get-edits
	$(call head,--task mnli --model $(LARGE_MNLI) --steps 0 --eval $(mnli) $(hans) $(snli_edits))

# The attention maps take seconds, and are made anew each time.
attention = $(PYTHON) plot_attention.py $1 --out $(RUNS)/$@/attention.png --json $(RUNS)/$@/attention.json

attention-tuned.42: $(CURVE)
	$(call attention,--model $(RUNS)/$(CURVE))
attention-untuned.42: get-mnli
	$(call attention,--model $(K_MODEL) --pattern $(PATTERN))

# ---- Tables and figures: each is a target, and needs these runs.

seeds = $(foreach seed,$2,$(addsuffix .$(seed),$1))
nli_prompts = $(call seeds,$(NLI)-mnli $(NLI)-snli,$(K_SEEDS)) $(nli_controls)
copa_prompts = $(foreach p,$(COPA_PATTERNS),zero-shot-copa-$p.42 $(call seeds,copa-32-$p,$(K_SEEDS)) \
                 $(call seeds,copa-8-$p copa-16-$p copa-64-$p copa-96-$p copa-100-$p,$(K_FEW_SEEDS)))
shuffled_copa = $(call seeds,shuffled-copa,$(K_SEEDS))
hypothesis_only = $(call seeds,hypothesis-mnli hypothesis-snli,$(K_FEW_SEEDS)) ngrams-partial-mnli.42 ngrams-partial-snli.42
snli_heads = $(call seeds,full-snli partial-snli,$(S_SEEDS)) ngrams-full-snli.42 ngrams-partial-snli.42
dsnli_heads = $(call seeds,full-dsnli partial-dsnli,$(S_SEEDS)) ngrams-full-dsnli.42 ngrams-partial-dsnli.42
attention_maps = attention-tuned.42 attention-untuned.42
EVERY_RUN = $(nli_prompts) $(snli_heads) $(dsnli_heads) $(hypothesis_only) $(shuffled_copa) $(copa_prompts) \
            $(CURVE) $(attention_maps) $(large_prompts) large-mnli.42

k-figure-2a k-table-4 k-table-5 k-figure-4 fewshot: $(nli_prompts)
k-table-1: $(hypothesis_only)
k-table-6 k-figure-2b: $(hypothesis_only) $(nli_prompts)
k-section-3-1: $(shuffled_copa)
k-table-2: $(shuffled_copa) $(copa_prompts)
k-table-3: $(copa_prompts)
k-figure-3: $(attention_maps)
s-table-1 s-figure-2 s-section-4: $(snli_heads) $(dsnli_heads)
s-table-2 s-figures-5-7: $(snli_heads)
s-table-3 s-figure-3: $(dsnli_heads)
s-table-4: get-snli get-dnli
hans-curve: $(CURVE)
large-prompt: $(large_prompts) large-mnli.42
large-split: large-mnli.42 $(hypothesis_only) $(nli_prompts)
large-edits: large-mnli.42 $(snli_heads)
all: $(EVERY_RUN)

TABLES = k-table-1 k-section-3-1 k-figure-2a k-table-2 k-table-6 k-figure-2b k-table-3 k-table-4 k-figure-3 k-table-5 \
         k-figure-4 s-table-1 s-figure-2 s-section-4 s-table-2 s-table-3 s-figure-3 s-figures-5-7 s-table-4 \
         hans-curve large-prompt large-split large-edits
report = $(PYTHON) report.py --runs $(RUNS) --data-dir $(DATA) $(any_code)
papers_report = $(report) --expect $(sort $(EVERY_RUN))
# These look at the disk only when a recipe runs, so they see the runs that this very make has finished.
finished = $(notdir $(patsubst %/run.json,%,$(shell ls $(RUNS)/*/run.json 2>/dev/null)))
has_paper_runs = $(filter-out remedy-%,$(finished))
has_remedy_runs = $(filter remedy-%,$(finished))

$(TABLES): plots
	@$(papers_report) --out $(RESULTS) --show $@
fewshot: plots
	@$(papers_report) --out $(RESULTS) --show k-figure-2a k-table-4 k-table-5
all report: plots
	@$(if $(has_paper_runs),$(papers_report) --out $(RESULTS),$(PYTHON) report.py --runs $(PUBLISHED)/runs --out $(PUBLISHED))
publish: plots
	@$(if $(finished),,echo 'error: $(RUNS) holds no finished run to publish; make one first' >&2; exit 1)
	@$(if $(has_paper_runs),$(papers_report) --publish --out $(PUBLISHED))
	@$(if $(has_remedy_runs),$(remedies_report) --publish --out $(PUBLISHED_REMEDIES))

include tools/remedies.mk
include tools/newer-models.mk

# ---- The demo, and help.

DEMO = runs/demo
demo_run = $(PYTHON) train_prompt.py --task mnli --train data/demo/train.jsonl --dev data/demo/dev.jsonl --model $(BASE) \
           --precision $(PRECISION) --eval data/demo/hans.jsonl --no-save $(if_there)

# The settings are for teaching: a rate at which 40 steps fit the 48 pairs.
demo: runtime
	@echo 'Training on 48 model-written NLI pairs, and testing on generated HANS-style pairs.'
	@$(demo_run) --steps 0 --out $(DEMO)/zero-shot > /dev/null
	@$(demo_run) --steps 40 --lr 3e-5 --keep last --out $(DEMO)/tuned > /dev/null
	@$(PYTHON) eval_hans.py --brief --predictions $(DEMO)/zero-shot/predictions/demo-hans.jsonl $(DEMO)/tuned/predictions/demo-hans.jsonl

list:
	@printf '%s\n' $(sort $(EVERY_RUN) $(REMEDY_RUNS))

help:
	@echo 'make demo       prompt-tune roberta-base on built-in data, and watch it fail on HANS-style pairs'
	@echo 'make all        every table and figure of both papers, in $(RESULTS)/README.md'
	@echo "make fewshot    Kavumba et al.'s HANS results alone"
	@echo 'make report     rebuild that report from your finished runs; if you have none, rebuild the committed one'
	@echo 'make publish    copy your runs into the committed results in $(PUBLISHED), and rebuild those pages'
	@echo 'make remedies   do the remedies do more than move a threshold? In $(REMEDIES)/README.md'
	@echo "make newer-models   both papers' tests on later models, in $(NEWER_RESULTS)"
	@echo 'make test       the tests;  make lint: ruff and mypy;  make test-versions: on other versions'
	@echo 'make bench      speed against transformers;  make gpu-check: the CUDA tests and that benchmark'
	@echo 'One table or figure (k: Kavumba et al., s: Srikanth and Rudinger):'
	@echo '$(TABLES)' | fold -s -w 100 | sed 's/^/    /'
	@echo 'One run, with any seed, such as: make prompt-mnli.87;  make list names those of the tables'
	@echo 'Settings: SCALE=$(SCALE) (smoke, cpu or paper) PYTHON=$(PYTHON) PRECISION=$(PRECISION)'
	@echo '          DATA=$(DATA) RUNS=$(RUNS) RESULTS=$(RESULTS)'
	@echo 'After an edit to the code: AGAIN=1 trains all runs anew, AGAIN=stale only those of the old code, and ANY_CODE=1 keeps them'

ifneq ($(filter-out help list,$(MAKECMDGOALS)),)
$(info SCALE=$(SCALE))
endif

.PHONY: help list all fewshot report publish demo $(SETS) $(TABLES)
.SUFFIXES:
