PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN := .venv/bin

.PHONY: install browser test lint pytest demo constraints

# The tests start hundreds of processes, which would each compile the source again.
unexport PYTHONDONTWRITEBYTECODE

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

# Playwright's own Chromium, else the system's, which root can get from apt. With none, the app's tests skip.
browser: install
	@$(BIN)/playwright install --only-shell chromium >/dev/null 2>&1 \
		|| command -v chromium-headless-shell || command -v chromium \
		|| command -v chromium-browser || command -v google-chrome \
		|| { [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null && apt-get update -qq \
			&& DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium-headless-shell >/dev/null; } \
		|| echo "No Chromium could be installed, so the app's browser tests will be skipped."

pytest: browser
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder -rs

# Side by side: mypy takes minutes on an empty cache, and uses one core.
test: install
	$(MAKE) --jobs 2 lint pytest

demo: install
	$(BIN)/forethought run --workspace examples/shop --tools examples/shop/tools.py --no-builtins \
		"From which city is order A17 delivered, and on which day?"

# Pins every dependency at its newest version.
constraints: install
	$(BIN)/uv pip compile --quiet pyproject.toml --extra dev --no-header --no-annotate --upgrade -o constraints.txt
