PYTHON ?= python3
OLDER_PYTHON ?= python3.11
BIN := .venv/bin
# Files go in their own order, which starts the longest early.
PYTEST := $(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder

.PHONY: install demo test test-slow lint audit release bench bench-all try-releases

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt course_utils/guard.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/course demo

.venv/older-kernel/installed: tests/support/older_kernel.txt
	$(OLDER_PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	touch $@

test: install
	$(PYTEST) -m "not slow"

test-slow: install .venv/older-kernel/installed
	$(PYTEST) -m slow

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

audit: install
	$(BIN)/course audit

release: install
	$(BIN)/nbgrader generate_assignment '*' --force --no-db

try-releases: install # make try-releases IN=path/to/bin/python
	$(BIN)/python tests/environments/run_releases.py $(IN)

bench: install
	$(BIN)/python benchmarks/grading.py --students 12 --sample 2 \
		plain torch conditional_density pqmass flows factor_analysis

bench-all: install
	$(BIN)/python benchmarks/grading.py --split
	$(BIN)/python benchmarks/bank_marks.py
	$(BIN)/python benchmarks/records.py
	$(BIN)/python benchmarks/desk.py
	$(BIN)/python benchmarks/copies.py
	$(BIN)/python benchmarks/pqmass_solution.py
	$(BIN)/python benchmarks/conditional_mean_solution.py
	for folder in source/*/; do $(BIN)/python benchmarks/visible_checks.py $$folder >/dev/null; done
