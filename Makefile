# Every target sets up what it needs, in $(VENV). Only Python 3.11+ and Rust must be there.
PYTHON ?= python3
VENV ?= .venv
# The folder of real tables that `papers`, `bench` and `quality` read; see docs/quality.md.
DATA ?=

export VIRTUAL_ENV := $(abspath $(VENV))
export PATH := $(VIRTUAL_ENV)/bin:$(PATH)
export PYO3_PYTHON := $(VIRTUAL_ENV)/bin/python
BIN := $(VIRTUAL_ENV)/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --requirements pyproject.toml
DATA_OPTION := $(if $(DATA),--data "$(abspath $(DATA))")

.PHONY: demo build test lint papers bench quality pruning wheel clean

demo: build
	$(BIN)/python benches/demo.py

build: $(VENV)/.base
	$(BIN)/maturin develop --uv --release

test: build $(VENV)/.test
	cargo test
	$(BIN)/pytest

lint: $(VENV)/.test $(VENV)/.lint
	cargo fmt --check
	cargo clippy --all-targets --all-features -- -D warnings
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

papers: build $(VENV)/.papers
	cd benches && $(BIN)/python -m papers $(DATA_OPTION)

bench: build $(VENV)/.bench
	$(BIN)/python benches/speed.py $(DATA_OPTION)
	cargo bench --bench roofline
	$(BIN)/python benches/scale.py
	$(BIN)/python benches/interrupts.py

quality: build $(VENV)/.bench
	$(BIN)/python benches/quality.py $(DATA_OPTION)
	$(BIN)/python benches/rbf_quality.py $(DATA_OPTION)

# It downloads three models, and reads its text from $(DATA)/text.
pruning: build $(VENV)/.test $(VENV)/.pruning
	cd benches && $(BIN)/python -m pruning $(DATA_OPTION)

# zig links against an old glibc, so the wheel runs on older systems than the one that built it.
wheel: $(VENV)/.wheel
	$(BIN)/maturin build --release --sdist --zig --compatibility manylinux2014 --out dist

clean:
	rm -rf $(VENV) target dist python/netsieve/_core.*.so

$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv "maturin>=1.9.4,<2"
	$(INSTALL)
	touch $@

$(VENV)/.test: $(VENV)/.base
	$(INSTALL) --all-extras --group test
	touch $@

$(VENV)/.lint $(VENV)/.papers $(VENV)/.bench $(VENV)/.pruning $(VENV)/.wheel: $(VENV)/.%: $(VENV)/.base
	$(INSTALL) --group $*
	touch $@
