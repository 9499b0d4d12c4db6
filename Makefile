PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# A little of every layer, mostly in one process.
QUICK := tests/test_imports.py tests/core tests/storage tests/engines/test_wire.py tests/cli/test_help.py \
	$(addprefix tests/api/test_,classes.py docs.py estimators.py messages.py methods.py types.py) \
	tests/models/test_tbp_equations.py tests/models/test_consensus_equations.py tests/io/test_read_labels.py
# And what leans on the other libraries: streams, workbooks, S3, mrjob and text.
LIBRARIES := $(QUICK) tests/api/test_released_programs.py tests/api/test_platforms.py \
	tests/engines/test_stream_learning.py::test_learning_does_not_depend_on_chunks_or_restarts \
	tests/engines/test_runners.py::test_inline_predicts_for_new_workers \
	tests/io/test_remote.py::test_claims_gold_parameters_and_output_may_be_on_s3 tests/io/test_read_sources.py \
	tests/io/test_read_nested.py tests/kinds/test_text.py

.PHONY: demo test test-quick test-libraries test-lowest test-kernels test-cluster lint benchmark-tools

demo: $(VENV)/.installed
	$(BIN)/mr-tbp fit data/claims.csv -o out
	$(BIN)/mr-tbp evaluate out data/truth.csv
	$(BIN)/mr-tbp report out

test: $(VENV)/.dev
	$(BIN)/pytest -q -n auto

test-quick: $(VENV)/.dev
	$(BIN)/pytest -q $(QUICK)

test-libraries: $(VENV)/.dev
	$(BIN)/pytest -q -n auto $(LIBRARIES)

# With every dependency at its lower bound. Those releases have wheels for Python 3.11 and 3.12.
test-lowest:
	$(PYTHON) -m venv .venv-lowest
	sed -n '/^dependencies/,/^]/s/^ *"\([^;]*\)>=\([^;]*\)",$$/\1==\2/p' pyproject.toml > .venv-lowest/bounds.txt
	.venv-lowest/bin/pip install -q -c .venv-lowest/bounds.txt -e '.[dev]'
	.venv-lowest/bin/pytest -q -n auto $(LIBRARIES)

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
