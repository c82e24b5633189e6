# The environment, the tests and the benchmark.

# If `pip install ".[plot]"` has put cueless into your python3, the experiments use that. Otherwise, and for the tests, each
# target installs what it needs into .venv, at the versions of requirements.lock.
# Given another PYTHON, nothing is installed.
ifneq ($(origin PYTHON),command line)
PYTHON := $(shell python3 -c 'import importlib.metadata as m; list(map(m.version, ["cueless", "torch", "matplotlib"])); print("python3")' 2>/dev/null)
PYTHON := $(or $(PYTHON),.venv/bin/python)
test lint bench gpu-check: PYTHON = .venv/bin/python
tools: .venv/tools
endif
ifeq ($(PYTHON),.venv/bin/python)
runtime: .venv/runtime
plots: .venv/plots
transformers: .venv/transformers
tools: .venv/tools
endif

install = .venv/bin/python -m pip install --quiet --constraint requirements.lock

.venv/runtime: requirements.lock
	python3 -m venv .venv
	$(install) torch tokenizers safetensors numpy tqdm huggingface_hub filelock
	@touch $@

.venv/plots: .venv/runtime
	$(install) matplotlib
	@touch $@

.venv/transformers: .venv/runtime
	$(install) transformers
	@touch $@

.venv/tools: .venv/plots
	$(install) --requirement requirements.lock
	@touch $@

test: tools
	$(PYTHON) -m pytest

lint: tools
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy

# The oldest versions that pyproject.toml allows, and then the newest ones on another Python. Each takes several GB.
NEWER_PYTHON = python3.13
ranges = grep -oE '[a-z_]+>=[0-9.]+' pyproject.toml
for_tests = pytest hypothesis hatchling pandas polars scikit-learn scipy transformers

test-versions:
	python3 -m venv .venv-oldest
	.venv-oldest/bin/python -m pip install --quiet $$($(ranges) | sed 's/>=/==/') $(for_tests)
	.venv-oldest/bin/python -m pytest
	$(NEWER_PYTHON) -m venv .venv-newest
	.venv-newest/bin/python -m pip install --quiet $$($(ranges)) $(for_tests)
	.venv-newest/bin/python -m pytest

bench: tools
	$(PYTHON) -m benchmarks.bench --data-dir $(DATA) --precision $(PRECISION) $(BENCH)

gpu-check: tools
	@$(PYTHON) -c 'import sys, torch; sys.exit(0 if torch.cuda.is_available() else "No CUDA GPU was found, so nothing was checked.")'
	$(PYTHON) -m pytest tests/test_cuda.py
	$(PYTHON) -m benchmarks.bench --random-weights --data-dir $(DATA) --device cuda --repeats 1 --only prompt-train head-train predict

.PHONY: runtime plots transformers tools test lint test-versions bench gpu-check
