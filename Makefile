# Each target sets up what it needs in $(VENV). Choose another Python with PYTHON= and VENV=.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed

.PHONY: demo test test-sweep test-nd4j lint bench docs

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[test,lint,bench]"
	touch $@

demo: $(READY)
	$(BIN)/python examples/quickstart.py

test: $(READY)
	$(BIN)/pytest -q -n auto $(ARGS)

test-sweep: $(READY)
	$(BIN)/pytest -q -n auto -m sweep $(ARGS)

test-nd4j: $(READY)
	$(BIN)/pytest -q -n auto -m nd4j $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY)
	$(BIN)/python -m bench $(ARGS)

docs: $(READY)
	$(BIN)/python -m tests.generated_files
