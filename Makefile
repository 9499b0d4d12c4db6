PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-kernels test-cluster lint benchmark-tools

demo: $(VENV)/.installed
	$(BIN)/mr-tbp fit data/claims.csv -o out
	$(BIN)/mr-tbp evaluate out data/truth.csv
	$(BIN)/mr-tbp report out

test: $(VENV)/.dev
	$(BIN)/pytest -q -n auto

test-kernels: $(VENV)/.dev
	NUMBA_DISABLE_JIT=1 $(BIN)/pytest -q tests/native/test_kernels.py -k any_mode
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -q -n auto tests/native/test_kernels.py tests/core/test_core.py

test-cluster: $(VENV)/.dev $(VENV)/.spark
	$(BIN)/pytest -q -m cluster tests/cluster

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark-tools: $(VENV)/.benchmark
	$(BIN)/pip install -q --no-deps truthdiscovery==1.0.4

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.dev $(VENV)/.spark $(VENV)/.benchmark: $(VENV)/.%: $(VENV)/.installed
	$(BIN)/pip install -q -e '.[$*]'
	touch $@
