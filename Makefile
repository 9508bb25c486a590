PYTHON ?= python3
BIN := .venv/bin
KERNEL_TESTS := -q -p no:cacheprovider -m kernels tests/compute tests/svm tests/ensemble
OLDEST := .venv/oldest
OLDEST_TESTS := tests/tables/test_formats.py tests/tables/test_frames.py tests/cluster/test_tasks.py \
	tests/release/test_interface.py tests/release/test_version_2_files.py

.PHONY: demo test test-kernels test-oldest lint

demo: .venv/installed
	$(BIN)/fewfit demo

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal -ra

# The compiled kernels again: with every index checked, and with 16-byte vectors on x86.
test-kernels: .venv/installed-dev
	NUMBA_BOUNDSCHECK=1 NUMBA_OPT=1 $(BIN)/pytest $(KERNEL_TESTS) & checked=$$!; \
	NUMBA_CPU_NAME=generic $(BIN)/pytest $(KERNEL_TESTS); narrow=$$?; \
	wait $$checked && exit $$narrow

# A quick part of the tests, with each lower bound of pyproject.toml as the exact version.
test-oldest: $(OLDEST)/installed
	$(OLDEST)/bin/pytest -q -p no:cacheprovider $(OLDEST_TESTS)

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

$(OLDEST)/installed: .venv/installed-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(OLDEST)
	grep -oE '"[^" ]+>=[0-9.]+"' pyproject.toml | sed 's/"//g; s/>=/==/' > $(OLDEST)/bounds.txt
	$(BIN)/uv pip install --quiet --python $(OLDEST) --constraints $(OLDEST)/bounds.txt --editable ".[test]"
	touch $@
