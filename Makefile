PYTHON ?= python3
BIN := .venv/bin
INSTALL = $(BIN)/pip install --no-compile
PARALLEL := $(BIN)/pytest --numprocesses 4 --dist loadfile --no-loadscope-reorder
DENO := DENO_NO_UPDATE_CHECK=1 $(BIN)/deno
JS = --quiet --config .ci/deno.jsonc $$(find static/js -name '*.js')

# Tests start hundreds of processes, and each would compile everything again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test suite faults bench peers screenshots histories lint lock system-programs

run: .venv/installed
	$(BIN)/python manage.py serve --demo

test: lint suite

suite: .venv/compiled system-programs
	$(PARALLEL) -m "not long"

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(DENO) lint $(JS)
	$(DENO) fmt --check $(JS)
	$(DENO) check $(JS)

faults: .venv/installed system-programs
	$(PARALLEL) -m long
	$(BIN)/pytest --capture=no tests/faults/full_*.py tests/faults/test_limits.py

bench: .venv/installed system-programs
	$(BIN)/python -m tests.benchmarks $(ONLY)

# Needs npm, for Restate's server, and Temporal's command line on the PATH.
peers: .venv/installed .venv/peers/installed system-programs
	$(BIN)/python -m tests.benchmarks.peers $(ONLY)

.venv/peers/installed: tests/benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .venv/peers
	.venv/peers/bin/pip install --quiet --requirement $<
	npm install --silent --no-save --ignore-scripts --prefix .venv/peers @restatedev/restate-server@1.7
	touch $@

screenshots: .venv/installed system-programs
	$(BIN)/python -m tests.screenshots $(ONLY)

# Writes the unreleased format's histories. For its release, pass DATABASES=1 to keep a database of each kind too.
histories: .venv/installed
	$(BIN)/python -m tests.histories make

# Needs uv. Versions that are already locked stay, unless you pass UPGRADE=--upgrade.
lock:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 $(UPGRADE) \
		--quiet --no-header --no-annotate --output-file requirements.lock

system-programs:
	@.ci/install-system-programs

.venv/installed: requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(None if (3, 11) <= sys.version_info < (3, 15) else "Outlast needs Python 3.11 to 3.14: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(INSTALL) --quiet --no-deps --requirement requirements.lock
	touch $@

# One process imports everything first, or each of the suite's four would compile the same modules.
.venv/compiled: .venv/installed
	-$(BIN)/pytest --collect-only >/dev/null
	touch $@
