# Every target sets up what it needs under .venv or .venvs. It takes Python 3.11+ and make.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check lint format matrix bench soak clean

demo: .venv/bot
	@$(BIN)/arta demo

test: .venv/dev
	$(BIN)/pytest

check: lint test

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

matrix:
	$(PYTHON) tests/matrix.py

bench: .venv/dev
	$(BIN)/python -m benchmarks $(ONLY)

soak: .venv/dev
	$(BIN)/pytest -s tests/soak.py

clean:
	rm -rf .venv .venvs dist .hypothesis .*_cache

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "ARTA needs Python 3.11+: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/bot .venv/dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$(@F)]'
	@touch $@
