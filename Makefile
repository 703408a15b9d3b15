# Every target sets up what it needs under .venv or .venvs. It takes Python 3.11+ and make.
PYTHON ?= python3
BIN := .venv/bin
# Tests spend much of their time waiting for other processes, so this suits two cores too.
WORKERS ?= 4
# uv installs the tools several times faster than pip, but does not read pip's settings. To use
# those: make test INSTALL='.venv/bin/pip install'
INSTALL ?= $(BIN)/uv pip install --python $(BIN)/python
PYTEST = $(BIN)/pytest --numprocesses $(WORKERS) --dist worksteal
# What starts many processes or loads large libraries is left to `make test-more`.
MORE_FOLDERS := tests/bot tests/llm tests/queues
MORE_NAMES := aiogram or telebot
# Without cached bytecode, each process that a test starts would compile its libraries anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-more test-install check lint format matrix bench soak clean

demo: .venv/bot
	@$(BIN)/arta demo

test: .venv/dev
	$(PYTEST) $(MORE_FOLDERS:%=--ignore=%) -k 'not ($(MORE_NAMES))'

test-more: .venv/dev
	$(PYTEST) $(MORE_FOLDERS)
	$(PYTEST) $(MORE_FOLDERS:%=--ignore=%) -k '$(MORE_NAMES)'

test-install: .venv/dev
	$(BIN)/pytest tests/test_install.py

check: lint test test-more

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

matrix: | $(BIN)/uv
	$(BIN)/python tests/matrix.py $(ONLY)

bench: .venv/dev
	$(BIN)/python -m benchmarks $(ONLY)

soak: .venv/dev
	$(BIN)/pytest -s tests/soak.py tests/store/soak_notices.py

clean:
	rm -rf .venv .venvs dist .hypothesis .*_cache

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "ARTA needs Python 3.11+: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

$(BIN)/uv: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv

.venv/bot: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[bot]'
	@touch $@

.venv/dev: pyproject.toml | $(BIN)/uv
	$(INSTALL) --quiet --editable '.[dev]'
	@touch $@
