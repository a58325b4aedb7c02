PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-docs test-spark lint docs benchmarks

demo: .venv/.runtime
	$(BIN)/obligor demo --out obligor-demo --force

test: .venv/.dev
	$(BIN)/pytest -q -n auto

test-docs: .venv/.dev
	$(BIN)/pytest -q -n auto -m manual tests/docs

test-spark: .venv-spark/.ready
	OBLIGOR_TEST_SPARK=1 .venv-spark/bin/pytest -q tests/spark

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev
	$(BIN)/python -m docs.generate

benchmarks: .venv/.dev .venv/.benchmarks
	$(BIN)/python -m benchmarks

.venv/.runtime: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt -e .
	touch $@

.venv/.dev .venv/.benchmarks: .venv/.%: .venv/.runtime
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[$*]"
	touch $@

# PySpark wants pandas below 3, so it has an environment of its own.
.venv-spark/.ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-spark
	sed 's/^pandas==.*/pandas==2.3.3/' constraints.txt >.venv-spark/constraints.txt
	.venv-spark/bin/python -m pip install --quiet -c .venv-spark/constraints.txt \
		-e ".[spark,sklearn]" hypothesis pytest
	touch $@
