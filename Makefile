PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-long test-docs test-all lint

# Each demo trains into a new folder, since nothing overwrites a run.
demo: .venv/installed
	@folder=demo/$$(date +%Y%m%d-%H%M%S) && set -x && \
	$(BIN)/spadework train earthworks-tracked --minutes 2 --out $$folder/run && \
	$(BIN)/spadework render $$folder/run --grid 3x3 -o $$folder/rollouts.gif && \
	$(BIN)/spadework plan examples/sloping-plot/job.yaml -o $$folder/plan.json && \
	$(BIN)/spadework report $$folder/plan.json -o $$folder/plan.html

test: .venv/installed-dev
	$(BIN)/pytest -q -n 2 --dist loadfile

test-long: .venv/installed-dev
	$(BIN)/pytest -q -n 2 --dist loadfile -m "long and not slow"

# Follows the manual's examples, and installs a wheel as a user would.
test-docs: .venv/installed-dev
	$(BIN)/pytest -q -n 2 --maxschedchunk 1 -m slow tests/test_wheel.py tests/test_docs.py

test-all: .venv/installed-dev
	$(BIN)/pytest -q -n 2 --dist loadfile -m ""

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e ".[dev]"
	@touch $@ .venv/installed
