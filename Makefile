PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs benchmarks

demo: .venv/.runtime
	$(BIN)/obligor demo --out obligor-demo --force

test: .venv/.dev
	$(BIN)/pytest -q -n auto

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev
	$(BIN)/python -m docs.generate

benchmarks: .venv/.benchmarks
	$(BIN)/python -m benchmarks

.venv/.runtime: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt -e .
	touch $@

.venv/.dev .venv/.benchmarks: .venv/.%: .venv/.runtime
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[$*]"
	touch $@
