PYTHON ?= python3
BIN := .venv/bin
PORT ?= 8000
PARALLEL ?= -n logical --maxprocesses 6 --dist loadgroup --no-loadscope-reorder

.PHONY: run install install-dev test test-slow test-browser test-postgres check check-install check-schemas faults pins

run: install
	@exec $(BIN)/hud serve $(or $(REPO),--demo) --port $(PORT)

install: .venv/installed

install-dev: .venv/installed-dev

test: install-dev
	$(BIN)/pytest -q $(PARALLEL) --ignore tests/e2e -m "not slow"

test-slow: install-dev
	$(BIN)/pytest -q $(PARALLEL) --ignore tests/e2e -m slow

# Fills the demo, and drives Chromium through it.
test-browser: install-dev
	$(BIN)/pytest -q tests/e2e

test-postgres: install-dev
	TEST_DATABASE=postgres $(BIN)/pytest -q $(PARALLEL)

check: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	DATABASE_URL=sqlite://:memory: $(BIN)/hud makemigrations --check --dry-run

# Downloads the dependencies into a new environment. The git URL installs the last commit.
check-install: install-dev
	$(BIN)/pytest -q tests/ops/check_install.py

# Downloads GitHub's REST and GraphQL schemas with npm, and checks the bot's requests against them.
check-schemas: install-dev
	mkdir -p .venv/github-schemas
	cd .venv/github-schemas && npm pack --silent @octokit/openapi@24.0.0 @octokit/graphql-schema@16.0.0
	$(BIN)/pytest -q tests/bot/check_schemas.py

# Kills and restarts real processes during ingest. docs/faults.md has the options for ARGS.
faults: install-dev
	$(BIN)/pytest -q tests/faults/check_*.py $(ARGS)

# Needs uv. Run it after changing the dependencies in pyproject.toml.
pins:
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate pyproject.toml -o requirements.txt
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate pyproject.toml --extra dev \
		-c requirements.txt -o requirements-dev.txt

.venv/installed: pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"GPU HUD needs Python 3.11 or later: name one with PYTHON=python3.11")'
	@echo "Installing into .venv"
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/pip install -q -r requirements.txt
	@$(BIN)/pip install -q --no-deps -e .
	@touch $@

.venv/installed-dev: .venv/installed requirements-dev.txt
	@echo "Installing the development tools"
	@$(BIN)/pip install -q -r requirements-dev.txt
	@touch $@
