PYTHON ?= python3.15
SHARED ?= ../shared
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/installed
	$(BIN)/dynsbm fit-dpl sample_data/office.csv --nodes sample_data/people.csv -o demo/groups
	$(BIN)/dynsbm impact sample_data/office.csv --labels demo/groups --at 2024-05-06 -o demo/impact
	$(BIN)/dynsbm report demo/impact -o demo/report.html

test: .venv/installed
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/installed
	$(BIN)/pip install -q -e ".[bench]"
	$(BIN)/python benchmarks/speed.py --shared $(SHARED)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e ".[dev]"
	touch $@
