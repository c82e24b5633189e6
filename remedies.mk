# `make remedies`: the two papers' open questions, with roberta-base. It is no part of `make all`.
# These sizes suit two slow cores. With more, raise REMEDY_ROWS: the heads' steps and the revised rows follow it.

REMEDIES = results/remedies
REMEDY_SEEDS = 13 21 42
REMEDY_ROWS = 3200
REMEDY_STEPS = $(shell expr $(REMEDY_ROWS) / 16)
REMEDY_PROMPT_STEPS = 100
REMEDY_TEST_ROWS = 600
# Half of the rows, or all 3,332 that there are.
REVISED_ROWS = $(shell expr $(REMEDY_ROWS) / 2 \& $(REMEDY_ROWS) \< 6664 \| 3332)

ifeq ($(SCALE),smoke)
REMEDIES = $(RESULTS)/remedies
REMEDY_SEEDS = 13 42
REMEDY_ROWS = 120
REMEDY_STEPS = 4
REMEDY_PROMPT_STEPS = 2
endif

# S: remove, reweight or edit? Every head trains on as many rows, for as many steps.
remedy_tests = --eval $(snli) $(snli_edits) $(DATA)/snli/revised-test.jsonl --eval-limit $(REMEDY_TEST_ROWS) --dev-limit 200
# At S's rate of 2e-5, a head spends its first hundred steps at chance.
remedy_head = $(head) --task snli --model $(BASE) --batch-size 16 --lr 4e-5 --warmup 0.1 --steps $(REMEDY_STEPS) $(remedy_tests)
remedy-plain = $(remedy_head) --train-size $(REMEDY_ROWS)
remedy-drop = $(remedy_head) --train-size $(shell expr $(REMEDY_ROWS) \* 4 / 3) --debias drop --drop-share 0.25
remedy-reweight = $(remedy-plain) --debias reweight
remedy-poe = $(remedy-plain) --debias poe
remedy-revised = $(remedy_head) --train-size $(shell expr $(REMEDY_ROWS) - $(REVISED_ROWS)) --add $(RUNS)/revised/$(REVISED_ROWS).jsonl
# The control shifts the plain heads by this model's scores too.
remedy-bias = $(ngrams) --task snli --input partial --train-size $(REMEDY_ROWS) $(remedy_tests)

# K: do other shots or another prompt stop it?
remedy-prompt = train_prompt.py --no-save --task mnli --model $(BASE) --steps $(REMEDY_PROMPT_STEPS) --keep last \
                --eval $(hans) $(DATA)/mnli/matched.jsonl --eval-limit $(REMEDY_TEST_ROWS)
remedy-shots = $(remedy-prompt)
$(foreach seed,$(REMEDY_SEEDS),$(eval flags.remedy-shots.$(seed) = --train $$(RUNS)/shots/$(seed).jsonl))
remedy-question = $(remedy-prompt) --template '{premise} Is it true that {hypothesis:bare,lower}? {mask}.'
remedy-reversed = $(remedy-prompt) --template '{hypothesis:bare}? {mask}, {premise:lower}'

remedy_kinds = prompt shots question reversed plain drop reweight poe revised
needs.remedies = $(call seeds,$(addprefix remedy-,$(remedy_kinds)),$(REMEDY_SEEDS)) remedy-bias.42
