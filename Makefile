# Every target sets up .venv first. It needs Python 3.11 or later and a POSIX system, such as Linux
# or macOS. For Windows, README.md has the same steps without make.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: demo test lint package docs fixtures lock

demo: $(READY)  ## Run the main job on a simulated table
	rm -rf demo && mkdir demo
	$(BIN)/lookalike example -o demo/stays.csv
	$(BIN)/lookalike synth demo/stays.csv -o demo/synthetic.csv --report demo/report.html

test: $(READY)  ## Run the tests and the examples in the docs
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2

lint: $(READY)  ## Check style, types and layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

package: $(READY)  ## Run the main job from a built wheel and from a git URL
	.ci/installed $(BIN)/python

docs: $(READY)  ## Rewrite the reference of the commands, and build the site
	$(BIN)/typer lookalike.cli.app utils docs --name lookalike --title "The commands" --output docs/commands.md
	$(BIN)/mkdocs build --quiet

fixtures: $(READY)  ## Save a model of each method that has no file yet
	$(BIN)/python tests/synthesis/test_fixtures.py

lock:  ## Pin the newest versions that pyproject.toml allows, keeping PyTorch's
	rm -rf .venv && $(PYTHON) -m venv .venv
	$(BIN)/pip install -q "$$(grep ^torch== requirements.lock)" -e ".[dev]"
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' | grep -viE '^(nvidia|cuda|triton)' > requirements.lock

$(READY): pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c requirements.lock -e ".[dev]"
	touch $@
