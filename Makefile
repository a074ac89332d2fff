PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: demo test test-fast benchmarks secrets

# SERVE=no exits after scoring. SERVE=yes opens the desk even without a terminal.
# The shell reads PHOTOS from its environment, so that no character in a path has a meaning.
demo: .venv/installed
	@$(BIN)/cropclaim demo $(if $(filter no,$(SERVE)),--no-serve) $(if $(filter yes,$(SERVE)),--serve) \
		$(if $(PORT),--port $(PORT)) $(if $(PHOTOS),-- "$$PHOTOS")

test: .venv/installed-test
	tests/support/install-servers.sh
	$(MAKE) node_modules/installed
	npm run --silent check
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

# For everyday work: no server, no command and no training.
test-fast: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/lint-imports
	$(BIN)/pytest --quiet --numprocesses auto -m "not slow"

benchmarks: .venv/installed-test
	tests/support/install-servers.sh
	$(INSTALL) --group peers
	$(BIN)/python -m benchmarks $(ONLY)

secrets:
	@$(PYTHON) -B -m cropclaim.secrets

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "cropclaim needs Python 3.11 or newer.")'
	@echo "Installing into .venv. The first time, this takes a few minutes."
	$(PYTHON) -m venv .venv
	$(INSTALL) pip
	$(INSTALL) --editable '.[cpu]'
	@touch $@

.venv/installed-test: .venv/installed
	$(INSTALL) --group test
	@touch $@

node_modules/installed: package.json package-lock.json
	npm ci --no-audit --no-fund --no-update-notifier --loglevel=error
	@touch $@
