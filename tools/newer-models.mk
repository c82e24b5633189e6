# `make newer-models`: both papers' tests on later models, beside the papers' own. It is no part of `make all`.
# Each prompt was fixed on development examples; results/newer-models/README.md has the method.

NEWER_RUNS = runs/newer-models
NEWER_RESULTS = results/local/newer-models
NEWER_LIMIT = 900
# A row's name is the part after the slash.
NEWER_MODELS = FacebookAI/roberta-large answerdotai/ModernBERT-base FacebookAI/roberta-large-mnli facebook/bart-large-mnli \
               google/flan-t5-base HuggingFaceTB/SmolLM2-1.7B-Instruct
newer_names = $(notdir $(NEWER_MODELS))

question_last = Premise: {premise}\nHypothesis: {hypothesis}\nGiven the premise, is the hypothesis true? Answer Yes, Maybe or No.\nAnswer: {mask}
newer-flan-t5-base: template = --template "$$(printf '$(question_last)')"

$(addprefix newer-,$(newer_names)): newer-%: get-mnli get-snli get-hans get-edits transformers
	$(PYTHON) extras/any_model.py --model $(filter %/$*,$(NEWER_MODELS)) $(template) --data-dir $(DATA) \
	    --eval-limit $(NEWER_LIMIT) --out $(NEWER_RUNS)/$*

# $1 is a folder of any_model.py's runs, and $2 the folder for their table. The papers' models are the committed ones.
papers_runs = results/paper/runs
newer_table = mkdir -p $2 && $(PYTHON) scorecard.py \
    'MNLI prompts=$(papers_runs)/printed-mnli.*/predictions/hans-*' 'SNLI prompts=$(papers_runs)/printed-snli.*' \
    'SNLI head=$(papers_runs)/full-snli.13' $(foreach name,$(newer_names),$(if $(shell ls -d $1/$(name) 2>/dev/null),$(name)=$1/$(name))) \
    --partial $(papers_runs)/partial-snli.13 --eval-limit $(NEWER_LIMIT) \
    --figure $2/scorecard.png --csv $2/tables/scorecard.csv --latex $2/tables/scorecard.tex > $2/.table && \
    mv $2/.table $2/scorecard.md && cat $2/scorecard.md

newer-models: $(addprefix newer-,$(newer_names)) plots
	@$(call newer_table,$(NEWER_RUNS),$(NEWER_RESULTS))

# The committed table, from the committed predictions.
newer-models-report: plots
	@$(call newer_table,results/newer-models/runs,results/newer-models)

# Copies your finished runs among the committed ones, but replaces none of those.
newer-models-publish:
	@for record in $(NEWER_RUNS)/*/model.json; do \
	    run=$$(dirname $$record); copy=results/newer-models/runs/$$(basename $$run); \
	    if [ -e $$copy ]; then echo "$$copy is published already; delete it to replace it"; continue; fi; \
	    mkdir -p $$copy && cp -R $$record $$run/predictions $$copy && gzip -n $$copy/predictions/*.jsonl || exit 1; \
	done
	@$(MAKE) -s newer-models-report

.PHONY: newer-models newer-models-publish newer-models-report $(addprefix newer-,$(newer_names))
