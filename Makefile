# `make play` and `make test` install their dependencies in .venv.
PYTHON ?= python3
BIN := .venv/bin
# Installing pip into .venv takes seconds, so the system's pip is used where possible.
SYSTEMS_PIP := $(PYTHON) -m pip --python $(BIN)/python
PIP = $(shell test -x $(BIN)/pip3 && echo $(BIN)/python -m pip || echo $(SYSTEMS_PIP)) install --quiet --disable-pip-version-check
LIST_LIBRARIES := import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")
KERNEL := $(wildcard loa_tui/engine/kernel/*.py loa_tui/engine/kernel/*.pxd)

.PHONY: play test check-page check-install wheels train-tools clean kernel libraries

play: .venv/built
	@$(BIN)/loa $(ARGS)

# There are more workers than cores because many tests block. Bytecode caching keeps each worker from recompiling every test.
test: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -q -n 6 --dist worksteal $(ARGS)

# Lints and type-checks the page's JavaScript. Only this target needs Node.
check-page:
	@version=$$(node --version 2>/dev/null); major=$${version#v}; test "0$${major%%.*}" -ge 26 || \
		{ echo "Checking the page needs Node 26 or later, and found $${version:-none}: get it from nodejs.org" >&2; exit 1; }
	npm install --no-package-lock --no-audit --no-fund --silent
	npx eslint loa_tui/web/static eslint.config.js
	npx tsc

check-install: .venv/dev
	$(BIN)/python -m tools.release.check_install

wheels: .venv/built
	$(PIP) --group wheels
	$(BIN)/python -m tools.release.wheels $(ARGS)

train-tools: .venv/built
	$(PIP) --group train

# Importing the package checks the version of Python.
$(BIN)/python:
	@$(PYTHON) -B -c 'import loa_tui'
	@echo "Making a virtual environment in .venv"
	@$(PYTHON) -m venv --without-pip .venv
	@$(SYSTEMS_PIP) --version >/dev/null 2>&1 || $(PYTHON) -m venv .venv

# A compiled module shadows its source, so an edit to the kernel must trigger a rebuild.
.venv/built: pyproject.toml setup.py $(wildcard build_backend/*.py) $(KERNEL) | $(BIN)/python
	@$(BIN)/python -B -c 'import loa_tui' 2>/dev/null || \
		{ echo "loa-tui needs Python 3.15, and .venv has an older one: run make clean, then make play PYTHON=python3.15" >&2; exit 1; }
	@echo "Installing, and compiling the search. This takes about half a minute, once."
	@rm -f loa_tui/engine/kernel/*.so loa_tui/engine/kernel/avx2/*.so
	@$(MAKE) --no-print-directory --jobs 2 kernel libraries
	@$(BIN)/loa --version
	@touch $@

# These two run in parallel, because the build starts on one core. Only library modules that a game imports are byte-compiled.
kernel:
	@PIP_COMPILE=false $(PIP) --no-deps --editable .

libraries:
	@$(BIN)/python -c '$(LIST_LIBRARIES)' > .venv/libraries.txt
	@$(PIP) --no-compile --requirement .venv/libraries.txt
	@$(BIN)/python -m compileall -q loa_tui
	@PYTHONDONTWRITEBYTECODE= $(BIN)/python -c 'import textual.app, textual.widgets._option_list, platformdirs'

.venv/dev: .venv/built
	@echo "Installing the test tools"
	@$(BIN)/python -m ensurepip --default-pip >/dev/null
	@$(PIP) --group dev
	@$(BIN)/python -m compileall -qq -j0 .venv/lib tools || true
	@touch $@

# build/training holds training games and weights, which take hours to generate.
clean:
	rm -rf .venv node_modules dist *.egg-info loa_tui/engine/kernel/*.so loa_tui/engine/kernel/avx2/*.so
	test ! -d build || find build/ -mindepth 1 -maxdepth 1 ! -name training -exec rm -rf {} +
