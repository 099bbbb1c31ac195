# Each target sets up what it needs in $(VENV). Choose another Python with PYTHON= and VENV=.
PYTHON ?= python3
VENV ?= .venv
DEVICE ?= cuda
FIGURES ?= gpu-figures.json
BIN := $(VENV)/bin
READY := $(VENV)/.installed

.PHONY: demo test test-sweep test-nd4j lint bench gpu docs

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

# JAX must leave memory for PyTorch, and for the other test workers.
gpu: export XLA_PYTHON_CLIENT_PREALLOCATE = false
gpu:
	$(PYTHON) -m venv $(VENV)-gpu
	$(VENV)-gpu/bin/python -m pip install --quiet --editable ".[cuda,test]" torch
	$(VENV)-gpu/bin/pytest -q -n 8 --device $(DEVICE) $(ARGS)
	$(VENV)-gpu/bin/python -m bench chains models --device $(DEVICE) --rounds 3 --json $(FIGURES)

docs: $(READY)
	$(BIN)/python -m tests.generated_files
