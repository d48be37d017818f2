PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --editable
BASE := .venv/.base
DEV := .venv/.dev
PEERS := .venv/peers

.PHONY: demo test lint bench real-model docs prices

demo: $(BASE)
	$(BIN)/ptcc compile src/ptc_contracts/cli/starter/stage.yaml
	$(BIN)/ptcc test --verbose src/ptc_contracts/cli/starter
	$(BIN)/ptcc compile examples/build_status/stage.yaml
	$(BIN)/ptcc test --verbose examples/build_status/scenarios/repair.scenario.yaml

test: $(DEV)
	$(BIN)/pytest -q -n auto --maxprocesses 4

lint: $(DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(DEV) $(PEERS)/.ready
	$(BIN)/python tests/bench/run.py --peers $(PEERS)/bin/python $(SECTIONS)

real-model: $(DEV)
	$(BIN)/python tests/real_model/report.py

docs: $(DEV)
	$(BIN)/python docs/tables.py

prices: $(DEV)
	$(BIN)/python docs/prices.py

$(BASE): pyproject.toml
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	$(BIN)/python -m compileall -q src
	touch $@

$(DEV): $(BASE)
	$(INSTALL) '.[dev]'
	touch $@

$(PEERS)/.ready: tests/bench/peers.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --quiet --requirement tests/bench/peers.txt
	touch $@
