PYTHON ?= python3
BIN := .venv/bin
KERNEL_TESTS := -q -p no:cacheprovider -m kernels tests/compute tests/svm

.PHONY: demo test test-kernels lint

demo: .venv/installed
	$(BIN)/fewfit demo

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal -ra

# The compiled kernels again: with every index checked, and with 16-byte vectors on x86.
test-kernels: .venv/installed-dev
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest $(KERNEL_TESTS) & checked=$$!; \
	NUMBA_CPU_NAME=generic $(BIN)/pytest $(KERNEL_TESTS); narrow=$$?; \
	wait $$checked && exit $$narrow

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@ .venv/installed
