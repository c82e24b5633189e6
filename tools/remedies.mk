# `make remedies`: the two papers' open questions, with roberta-base. It is no part of `make all`.
# These sizes suit two slow cores. With more, raise REMEDY_ROWS: the heads' steps and the revised rows follow it.

REMEDIES = $(RESULTS)/remedies
PUBLISHED_REMEDIES = results/remedies
REMEDY_SEEDS = 13 21 42
REMEDY_ROWS = 3200
REMEDY_STEPS = $(shell expr $(REMEDY_ROWS) / 16)
REMEDY_PROMPT_STEPS = 100
REMEDY_TEST_ROWS = 600
# min(REMEDY_ROWS / 2, 3332): half of the rows, or all that there are.
REVISED_ROWS = $(shell expr $(REMEDY_ROWS) / 2 \& $(REMEDY_ROWS) \< 6664 \| 3332)

ifeq ($(SCALE),smoke)
PUBLISHED_REMEDIES = $(PUBLISHED)/remedies
REMEDY_SEEDS = 13 42
REMEDY_ROWS = 120
REMEDY_STEPS = 4
REMEDY_PROMPT_STEPS = 2
endif

remedy_kinds = prompt shots question reversed shown shown-against plain drop reweight poe revised
REMEDY_RUNS = $(call seeds,$(addprefix remedy-,$(remedy_kinds)),$(REMEDY_SEEDS)) remedy-bias.42 \
              $(call seeds,$(addprefix remedy-scorer-,partial ngrams weak strong),42)

# These runs have limits of their own.
remedy-%: override LIMITS = --eval-limit $(REMEDY_TEST_ROWS)

# ---- Srikanth and Rudinger: remove, reweight or edit? Every head trains on as many rows, for as many steps.

remedy_data = get-snli get-edits get-revised
remedy_tests = --task snli --eval $(snli) $(snli_edits) $(DATA)/snli/revised-test.jsonl --dev-limit 200
# At the paper's rate of 2e-5, a head spends its first hundred steps at chance.
remedy_head = --model $(BASE) --batch-size 16 --lr 4e-5 --warmup 0.1 --steps $(REMEDY_STEPS) $(remedy_tests)
revised_rows = $(RUNS)/revised/$(REVISED_ROWS).jsonl

remedy-plain.%: $(remedy_data)
	$(call head,$(remedy_head) --train-size $(REMEDY_ROWS))
remedy-drop.%: $(remedy_data)
	$(call head,$(remedy_head) --train-size $(shell expr $(REMEDY_ROWS) \* 4 / 3) --debias drop --drop-share 0.25)
remedy-reweight.%: $(remedy_data)
	$(call head,$(remedy_head) --train-size $(REMEDY_ROWS) --debias reweight)
remedy-poe.%: $(remedy_data)
	$(call head,$(remedy_head) --train-size $(REMEDY_ROWS) --debias poe)
remedy-revised.%: $(remedy_data) $(revised_rows)
	$(call head,$(remedy_head) --train-size $(shell expr $(REMEDY_ROWS) - $(REVISED_ROWS)) --add $(revised_rows))
# The control shifts the plain heads by this model's scores too.
remedy-bias.%: $(remedy_data)
	$(call head,--model ngrams --input partial --train-size $(REMEDY_ROWS) $(remedy_tests))

# These rows and the shots below take seconds, and are made anew each time, so that they follow the data.
$(revised_rows): get-revised
	@mkdir -p $(@D)
	head -n $(REVISED_ROWS) $(DATA)/snli/revised-train.jsonl > $@.part && mv $@.part $@

# ---- Srikanth and Rudinger: can a machine make the edits? Each model is saved, and then run on the sheet of proposed edits.

# The sheet is slow to make, and a person may have checked it. So it stays until it is deleted.
proposed = $(RUNS)/snli/proposed.csv
$(proposed): | get-edits
	$(PYTHON) probe_partial.py pick --data $(snli_edits) --propose $(LARGE_MNLI) --proposer $(BASE) --precision $(PRECISION) --out $@

STRONG_ROWS = $(shell expr $(REMEDY_ROWS) \* 5)
ifeq ($(SCALE),smoke)
STRONG_ROWS = 200
# A random judge keeps no edit, so the stand-in edits take their place.
proposed = $(snli_edits)
$(proposed): get-edits
endif

edits_head = --model $(BASE) --dev-limit 200 --batch-size 16 --lr 4e-5 --warmup 0.1 --epochs 1
scorer = $(PYTHON) train_head.py --task snli --eval $(snli) $(snli_edits) $(strip $1 $(this_run)) && \
         $(PYTHON) predict.py --model $(RUNS)/$@ --data $(proposed) --overwrite --out $(RUNS)/$@/predictions/proposed.jsonl
remedy-scorer-%: weights =

remedy-scorer-strong.%: get-snli get-edits $(proposed)
	$(call scorer,$(edits_head) --train-size $(STRONG_ROWS))
remedy-scorer-weak.%: get-snli get-edits $(proposed)
	$(call scorer,$(edits_head) --train-size $(REMEDY_ROWS))
remedy-scorer-partial.%: get-snli get-edits $(proposed)
	$(call scorer,$(edits_head) --train-size $(REMEDY_ROWS) --input partial)
remedy-scorer-ngrams.%: get-snli get-edits $(proposed)
	$(call scorer,--model ngrams)

# ---- Kavumba et al.: do other shots, another prompt or demonstrations stop it?

remedy_prompt = --task mnli --model $(BASE) --steps $(REMEDY_PROMPT_STEPS) --keep last --eval $(hans) $(DATA)/mnli/matched.jsonl
question = '{premise} Is it true that {hypothesis:bare,lower}? {mask}.'
reversed = '{hypothesis:bare}? {mask}, {premise:lower}'

remedy-prompt.%: get-mnli get-hans
	$(call prompt,$(remedy_prompt))
remedy-shots.%: get-mnli get-hans $(RUNS)/shots/%.jsonl
	$(call prompt,$(remedy_prompt) --train $(RUNS)/shots/$*.jsonl)
remedy-question.%: get-mnli get-hans
	$(call prompt,$(remedy_prompt) --template $(question))
remedy-reversed.%: get-mnli get-hans
	$(call prompt,$(remedy_prompt) --template $(reversed))
remedy-shown.%: get-mnli get-hans $(RUNS)/shots/%-ordinary.jsonl
	$(call prompt,$(remedy_prompt) --demonstrations $(RUNS)/shots/$*-ordinary.jsonl)
remedy-shown-against.%: get-mnli get-hans $(RUNS)/shots/%-against.jsonl
	$(call prompt,$(remedy_prompt) --demonstrations $(RUNS)/shots/$*-against.jsonl)

shots = $(PYTHON) -m extras.remedies.counter_shots --data-dir $(DATA) --seed $* --against $1 --overwrite --out $@
.PRECIOUS: $(RUNS)/shots/%.jsonl $(RUNS)/shots/%-ordinary.jsonl $(RUNS)/shots/%-against.jsonl
$(RUNS)/shots/%-ordinary.jsonl: get-mnli
	$(call shots,0)
$(RUNS)/shots/%-against.jsonl: get-mnli
	$(call shots,16)
$(RUNS)/shots/%.jsonl: get-mnli
	$(call shots,8)

# ---- The page.

remedies_report = $(report) --remedies --expect $(REMEDY_RUNS)
committed_remedies = $(PYTHON) report.py --remedies --runs $(PUBLISHED_REMEDIES)/runs --out $(PUBLISHED_REMEDIES)

remedies: $(REMEDY_RUNS)
remedies remedies-report: runtime
	@$(if $(has_remedy_runs),$(remedies_report) --out $(REMEDIES),$(committed_remedies))

.PHONY: remedies remedies-report
