PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN := .venv/bin

.PHONY: install test lint demo constraints

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraints constraints.txt --editable '.[dev]'
	touch $@

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile -rs

demo: install
	$(BIN)/forethought run --workspace examples/shop --tools examples/shop/tools.py --no-builtins \
		"From which city is order A17 delivered, and on which day?"

# Pins every dependency at its newest version.
constraints: install
	$(BIN)/uv pip compile --quiet pyproject.toml --extra dev --no-header --no-annotate --upgrade -o constraints.txt
