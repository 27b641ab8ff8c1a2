PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
# By file, so that a file's servers start once. With bytecode, since tests start many processes.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --dist loadfile --no-loadscope-reorder

.PHONY: demo test test-real tools base-image bench fuzz lint format docs proto constraints clean

demo: .venv/.runtime
	@$(BIN)/spangate demo

test: .venv/.dev
	$(PYTEST) --numprocesses 2

# Three workers fill two cores here, since these tests also wait for their servers.
test-real: .venv/.real tools base-image
	scripts/fetch-llama
	$(PYTEST) --numprocesses 3 -m real

tools: .tools/litellm/.installed
	scripts/fetch-tools

base-image:
	scripts/build-base-image

TARGET ?= dialects
SECONDS ?= 60
fuzz: .tools/fuzz-venv/.ready
	.tools/fuzz-venv/bin/python -m fuzz $(TARGET) --seconds $(SECONDS)

# ONLY names parts. FOLDER keeps the filled store. See benchmarks/__main__.py.
bench: .venv/.dev .tools/bench/.installed
	@PYTHONDONTWRITEBYTECODE= $(BIN)/python -m benchmarks $(ONLY) $(if $(SCALE),--scale $(SCALE)) \
		$(if $(ROUNDS),--rounds $(ROUNDS)) $(if $(FOLDER),--folder "$(FOLDER)") $(if $(PROFILE),--profile)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy scripts/build_*.py
	$(BIN)/lint-imports

format: .venv/.dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

docs: .venv/.dev
	$(BIN)/python scripts/build_config_reference.py
	$(BIN)/python scripts/build_command_reference.py

proto: .venv/.dev
	scripts/generate-proto

# Needs uv. Keeps the versions already pinned; `make constraints UPGRADE=--upgrade` moves them.
constraints:
	uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header \
		--no-annotate $(UPGRADE) pyproject.toml --output-file constraints.txt

clean:
	rm -rf .venv .tools dist

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Spangate needs Python 3.11 or later. Try: make PYTHON=python3.11"; exit 1; }
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable .
	@touch $@

# Most of what these libraries hold is never imported, and compiling it all takes minutes.
.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --no-compile --editable '.[dev]'
	@touch $@ .venv/.runtime

.venv/.real: .venv/.dev
	$(PIP) --no-compile --editable '.[dev,real]'
	@touch $@

# Apart from .venv, since atheris has wheels for only some platforms.
.tools/fuzz-venv/.ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(@D)
	$(subst $(BIN),$(@D)/bin,$(PIP)) --editable '.[parquet,postgres]' 'atheris>=3,<4'
	@touch $@

.tools/bench/.installed: benchmarks/requirements.txt
	$(PYTHON) -m venv .tools/bench
	.tools/bench/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

# Apart from .venv, whose versions it would hold back. Every one is pinned, so nothing is resolved.
.tools/litellm/.installed: tests/litellm-requirements.txt
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-deps --no-compile --requirement $<
	@touch $@
