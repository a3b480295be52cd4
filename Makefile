# Each target sets up what it needs. For another interpreter: make test PYTHON=python3.15 VENV=.venv-3.15
PYTHON ?= python3
VENV ?= .venv
# Passed on to pytest, the benchmarks or the chaos run: make bench ARGS="submit --quick"
ARGS ?=

BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo test lint bench chaos

demo: $(VENV)/.demo
	@for act in $(sort $(wildcard examples/demo_*.py)); do $(BIN)/python $$act || exit; done

test: $(VENV)/.test
	$(BIN)/python -m pytest -n 2 $(ARGS)

lint: $(VENV)/.test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks $(ARGS)

chaos: $(VENV)/.test
	$(BIN)/python -m tests.chaos $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 15) or sys.exit("taskmill needs Python 3.15 or newer; name one with PYTHON=")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable . aiohttp
	@touch $@

$(VENV)/.test $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable '.[$*]'
	@touch $@
