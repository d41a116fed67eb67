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

.PHONY: demo build test test-aarch64 lint papers bench quality pruning wheel clean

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
	PYTHONPATH=python $(BIN)/lint-imports --no-cache

papers: build $(VENV)/.papers
	cd benches && $(BIN)/python -m papers $(DATA_OPTION)

bench: build $(VENV)/.bench
	$(BIN)/python benches/speed.py $(DATA_OPTION)
	cargo bench --bench roofline
	$(BIN)/python benches/scale.py
	$(BIN)/python benches/interrupts.py
	$(BIN)/python benches/one_row.py
	$(BIN)/python benches/startup.py

quality: build $(VENV)/.bench
	$(BIN)/python benches/trust.py
	$(BIN)/python benches/quality.py $(DATA_OPTION)
	$(BIN)/python benches/rare_classes.py $(DATA_OPTION)
	$(BIN)/python benches/series.py $(DATA_OPTION)
	$(BIN)/python benches/rbf_quality.py $(DATA_OPTION)
	$(BIN)/python benches/rbf_trust.py $(DATA_OPTION)

# It downloads six models, and reads $(DATA)/text and $(DATA)/images.
pruning: build $(VENV)/.test $(VENV)/.pruning
	cd benches && $(BIN)/python -m pruning $(DATA_OPTION)
	$(BIN)/python benches/large_models.py blocks

# zig links against an old glibc, so the wheels run on older systems than the one that built them.
WHEEL_TARGETS ?= x86_64-unknown-linux-gnu aarch64-unknown-linux-gnu
wheel: $(VENV)/.wheel
	$(BIN)/maturin sdist --out dist
	@set -e; for target in $(WHEEL_TARGETS); do \
		if [ -d "$$(rustc --print target-libdir --target $$target)" ]; then \
			$(BIN)/maturin build --release --zig --compatibility manylinux2014 --target $$target --out dist; \
		else echo "no wheel for $$target: run rustup target add $$target"; fi; \
	done

# Needs that Rust target, and Debian's gcc-aarch64-linux-gnu, libc6-dev-arm64-cross and qemu-user.
test-aarch64:
	CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
	CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu" \
	cargo test --target aarch64-unknown-linux-gnu -- numerics:: network::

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
