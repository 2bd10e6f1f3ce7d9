PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

# Two processes share the cores, so an idle thread must sleep and not spin.
PYTEST := OMP_NUM_THREADS=1 OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest --numprocesses 2 --dist loadgroup

.PHONY: demo install test-fast test test-all check docs gpu

demo: $(INSTALLED)
	$(BIN)/icl run both/demo --out out/demo

install: $(INSTALLED)

test-fast: $(INSTALLED)
	$(PYTEST) -m 'not slow' $(addprefix tests/,api config plugins statistics store tasks tokens training)

test: $(INSTALLED)
	$(PYTEST) -m 'not slow'

test-all: test
	$(PYTEST) -m slow

check: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(INSTALLED)
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --conf-dir docs . out/site

gpu: $(INSTALLED)
	$(BIN)/python scripts/gpu_check.py $(GPU_FLAGS)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@
