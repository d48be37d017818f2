PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo test lint bench docs

demo: $(READY)
	$(BIN)/ptcc compile examples/build_status/stage.yaml
	$(BIN)/ptcc test --verbose examples/build_status/scenarios/repair.scenario.yaml

test: $(READY)
	$(BIN)/pytest -q -n auto --maxprocesses 4

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(READY)
	$(BIN)/python tests/bench/run.py

docs: $(READY)
	$(BIN)/python docs/tables.py

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	$(BIN)/python -m compileall -q src
	touch $@
