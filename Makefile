PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench reference

demo: $(VENV)/.installed
	$(BIN)/harness run quickstart

test: $(VENV)/.installed
	$(BIN)/python -m pytest -q -n 2 --dist loadfile

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.installed
	$(BIN)/python benchmarks/speed/run.py

reference: $(VENV)/.installed
	for suite in environmental week-ahead published; do \
	  $(BIN)/harness run $$suite && cp results/$$suite/leaderboard.csv results/reference/$$suite.csv || exit; \
	done

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q -c constraints.txt -e '.[dask,dev]'
	touch $@
