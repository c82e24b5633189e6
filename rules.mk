# The machinery behind the Makefile's lists, and the targets that are not experiments.

$(foreach name,DATA RUNS RESULTS REMEDIES,$(if $(filter-out 1,$(words x$($(name))x)), \
  $(error $(name)="$($(name))" holds a space, which make can't handle; use a path or a link without one)))

.DEFAULT_GOAL = help
.SECONDEXPANSION:
.SUFFIXES:
.PHONY: help list all remedies remedies-report fewshot report demo test test-versions lint bench gpu-check FORCE $(TABLES)

help:
	@echo 'make demo       prompt-tune roberta-base on built-in data, and watch it fail on HANS-style pairs'
	@echo 'make all        every table and figure of both papers, in $(RESULTS)/README.md'
	@echo "make fewshot    Kavumba et al.'s HANS results alone"
	@echo 'make report     rebuild the report from finished runs, and the committed ones for the rest'
	@echo 'make remedies   do the remedies do more than move a threshold? In $(REMEDIES)/README.md'
	@echo 'make test       the tests;  make lint: ruff and mypy;  make test-versions: on other versions'
	@echo 'make bench      speed against transformers;  make gpu-check: the CUDA tests and that benchmark'
	@echo 'One table or figure (k: Kavumba et al., s: Srikanth and Rudinger):'
	@echo '$(TABLES)' | fold -s -w 100 | sed 's/^/    /'
	@echo 'One run, such as: make $(firstword $(nli_prompts));  make list names them all'
	@echo 'Settings: SCALE=$(SCALE) (smoke, cpu or paper) PYTHON=$(PYTHON) PRECISION=$(PRECISION)'
	@echo '          DATA=$(DATA) RUNS=$(RUNS) RESULTS=$(RESULTS)'

# ---- The environment: made from the lock file and any torch that is there, unless PYTHON names another.

VENV = $(if $(filter .venv/bin/python,$(PYTHON)),.venv/installed)

.venv/installed: requirements.lock
	python3 tools/environment.py .venv
	@touch $@

# Before the environment exists torch can't be asked about a card, so make it, and then read this file again.
ifneq ($(and $(filter file,$(origin SCALE)),$(VENV),$(shell nvidia-smi -L 2>/dev/null | grep '^GPU')),)
ifneq ($(filter-out help list,$(MAKECMDGOALS)),)
-include .venv/asked.mk
.venv/asked.mk: .venv/installed
	@touch $@
endif
endif

# ---- Runs. A run's stamp holds its command and a checksum of its data. The run is to do when its result is
# missing or its stamp differs; timestamps play no part.

is_plot = $(filter attention-%,$1)
command = $($(basename $1)) $(flags.$1) $(if $(is_plot),,--seed $(subst .,,$(suffix $1)) --data-dir $(DATA) $(if $(filter remedy-%,$1),,$(LIMITS)) --precision $(PRECISION))
output = $(if $(is_plot),--out $(RUNS)/$1/attention.png --json $(result),--out $(RUNS)/$1 --set-aside $(if $(AGAIN),--again))
result = $(RUNS)/$1/$(if $(is_plot),attention,run).json
recipe = $(command) $(if $(filter attention-tuned.%,$1),$(call command,curve.42))
task = $(patsubst --task=%,%,$(filter --task=%,$(subst --task ,--task=,$(recipe))))
inputs = $(filter %.jsonl,$(recipe)) $(foreach t,$(task),$(DATA)/$t/train.jsonl)
read = $(inputs) $(foreach t,$(task),$(DATA)/$t/dev.jsonl $(DATA)/$t/16-*/*.jsonl)
key = $(strip $(recipe)) $$(cat /dev/null $(read) 2>/dev/null | cksum)
stamp = $(addprefix $(RUNS)/.stamps/,$1)
differs = $(shell test -f $(result) && test "$$(cat $(stamp) 2>/dev/null)" = "$(key)" || echo $1)
to_do = $(if $(AGAIN),$1,$(differs))

needs.all = $(foreach table,$(TABLES),$(needs.$(table)))
needs.fewshot = $(foreach table,$(FEWSHOT),$(needs.$(table)))
EVERY_RUN := $(sort $(needs.all) $(needs.remedies))
WANTED := $(foreach goal,$(MAKECMDGOALS),$(needs.$(goal))) $(filter $(EVERY_RUN),$(MAKECMDGOALS))
WANTED := $(strip $(WANTED) $(if $(filter attention-tuned.42,$(WANTED)),curve.42))
TO_DO := $(strip $(foreach run,$(sort $(WANTED)),$(call to_do,$(run))))
ifneq ($(WANTED),)
$(info SCALE=$(SCALE): $(words $(TO_DO)) of $(words $(sort $(WANTED))) runs to do; each shows its own time left)
OUTDATED := $(shell $(PYTHON) -m running.outdated $(addprefix $(RUNS)/,$(filter-out $(TO_DO),$(sort $(WANTED)))) 2>/dev/null)
$(if $(OUTDATED),$(info $(OUTDATED)))
endif

$(call stamp,$(TO_DO)): $(call stamp,%): FORCE | $(VENV) $$(call fetch,$$(call inputs,$$*))
	@mkdir -p $(@D) && rm -f $@ $(if $(filter remedy-%,$*),,$(RUNS)/.stamps/report)
	$(PYTHON) $(strip $(call command,$*) $(call output,$*))
	@$(PYTHON) report.py --runs $(RUNS) --out $(if $(filter remedy-%,$*),$(REMEDIES),$(RESULTS)) --use $* --archive-only
	@echo "$(call key,$*)" > $@
$(call stamp,attention-tuned.42): | $(call stamp,curve.42)

.PHONY: $(EVERY_RUN)
$(EVERY_RUN): %: $(call stamp,%)

list:
	@printf '%s\n' $(EVERY_RUN)

# ---- Data: only the sets with a missing file are fetched.

SETS = snli mnli hans copa dnli edits revised
missing = $(filter-out $(wildcard $1),$1)
folder_of = $(subst dsnli,dnli,$(notdir $(patsubst %/,%,$(dir $1))))
set_of = $(if $(filter edited.jsonl validated.jsonl,$(notdir $1)),edits,$(if $(filter revised-%,$(notdir $1)),revised,$(folder_of)))
ifeq ($(SCALE),smoke)
fetch = $(RUNS)/tiny/made
$(RUNS)/tiny/made: | $(VENV)
	$(PYTHON) -m data.generate --data-dir $(DATA)
	$(PYTHON) -m running.tiny $(@D)
	@touch $@
else
fetch = $(sort $(foreach file,$(filter $(DATA)/%,$(missing)),fetch-$(call set_of,$(file))))
endif
.PHONY: $(addprefix fetch-,$(SETS))
$(addprefix fetch-,$(SETS)): fetch-%: | $(VENV)
	$(PYTHON) -m data.prepare $* --data-dir $(DATA)

# ---- Reports. They are given the runs that match today's settings, and take the rest from $(RESULTS)/runs.
# One recipe writes for all the goals.

current = $(foreach run,$(sort $(needs.all)),$(if $(call differs,$(run)),,$(run)))
report = $(PYTHON) report.py --runs $(RUNS) --out $(RESULTS) --data-dir $(DATA) --archive --use $(strip $(current)) \
         --expect $(sort $(needs.all))
counted = $(foreach set,snli dnli dsnli,$(DATA)/$(set)/train.jsonl) $(DATA)/snli/validated.jsonl $(DATA)/dsnli/validated.jsonl
reported = $(RESULTS) $(sort $(needs.all))
SHOWN = $(filter $(TABLES),$(MAKECMDGOALS)) $(if $(filter fewshot,$(MAKECMDGOALS)),$(FEWSHOT))
REPORTED := $(if $(TO_DO),,$(shell test -f $(RESULTS)/README.md && cat $(call stamp,report) 2>/dev/null))

ifneq ($(REPORTED),$(reported))
all: $(call stamp,$(needs.all)) | $(VENV) $$(call fetch,$(counted))
	@$(report)
	@echo '$(reported)' > $(call stamp,report)
endif

.PHONY: shown
fewshot $(TABLES): $(if $(filter all,$(MAKECMDGOALS)),all,shown)
shown: $(call stamp,$(WANTED)) | $(VENV) $$(call fetch,$(if $(filter s-table-4 s-section-4,$(SHOWN)),$(counted)))
	@rm -f $(call stamp,report)
	@$(report) --show $(SHOWN)

report: | $(VENV)
	@$(report)

# ---- The remedies have a page of their own.

$(foreach seed,$(REMEDY_SEEDS),$(eval $(call stamp,remedy-shots.$(seed)): | $(RUNS)/shots/$(seed).jsonl))
$(RUNS)/shots/%.jsonl: | $(VENV) $$(call fetch,$(DATA)/mnli/train.jsonl)
	$(PYTHON) -m data.counter_shots --data-dir $(DATA) --seed $* --out $@

$(call stamp,$(call seeds,remedy-revised,$(REMEDY_SEEDS))): | $(RUNS)/revised/$(REVISED_ROWS).jsonl
$(RUNS)/revised/%.jsonl: | $(VENV) $$(call fetch,$(DATA)/snli/revised-train.jsonl)
	@mkdir -p $(@D)
	head -n $* $(DATA)/snli/revised-train.jsonl > $@.part && mv $@.part $@

remedies: $(call stamp,$(needs.remedies)) remedies-report
remedies-report: | $(VENV) $(if $(filter remedies,$(MAKECMDGOALS)),$(call stamp,$(needs.remedies)))
	@$(PYTHON) report.py --remedies --runs $(RUNS) --out $(REMEDIES) --use --expect $(needs.remedies)

# ---- The demo, the tests and the benchmark.

DEMO = runs/demo
demo_run = $(PYTHON) train_prompt.py --task mnli --train data/demo/train.jsonl --dev data/demo/dev.jsonl --model $(BASE) \
           --precision $(PRECISION) --eval $(DEMO)/hans/test.jsonl --no-save --set-aside

demo: | $(VENV)
	@echo 'Training on 48 model-written NLI pairs, and testing on generated HANS-style pairs.'
	@$(PYTHON) -m data.generate hans --data-dir $(DEMO)
	@$(demo_run) --steps 0 --out $(DEMO)/zero-shot > /dev/null
	@$(demo_run) --steps 60 --out $(DEMO)/tuned > /dev/null
	@$(PYTHON) eval_hans.py --brief --predictions $(DEMO)/zero-shot/predictions/hans-test.jsonl $(DEMO)/tuned/predictions/hans-test.jsonl

test: | $(VENV)
	$(PYTHON) -m pytest

# The oldest versions that pyproject.toml allows, and then the newest ones on another Python. Each takes several GB.
NEWER_PYTHON = python3.13
test-versions:
	python3 tools/environment.py .venv-oldest --versions oldest
	.venv-oldest/bin/python -m pytest
	$(NEWER_PYTHON) tools/environment.py .venv-newest --versions newest
	.venv-newest/bin/python -m pytest

lint: | $(VENV)
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy

bench: | $(VENV)
	$(PYTHON) -m benchmarks.bench --data-dir $(DATA) --precision $(PRECISION) $(BENCH)

gpu-check: | $(VENV)
	@$(PYTHON) -c 'import sys, torch; sys.exit(0 if torch.cuda.is_available() else "No CUDA GPU was found, so nothing was checked.")'
	$(PYTHON) -m pytest tests/test_cuda.py
	$(PYTHON) -m benchmarks.bench --random-weights --data-dir $(DATA) --device cuda --repeats 1 --only prompt-train head-train predict
