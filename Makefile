# The Python that makes .venv, 3.11 or later.
PYTHON ?= python3
# A build of PyTorch other than the default: cpu, cu126 and so on. See docs/install.md.
TORCH ?=
# Packages that test-versions leaves at their usual versions, such as torch.
KEEP ?=

BIN := .venv/bin
EXTRAS := cluster,dev,networks,pipelines,privacy,river
# Twice the cores of a small machine, since many tests wait for a meter.
PYTEST := -m pytest --numprocesses 4 --dist worksteal
# These start whole programs, a cluster or a browser, or record many sessions each. CI runs them
# after `make test`.
PROCESS_TESTS := $(addprefix tests/,cli deployment test_leaks.py test_small.py \
	analysis/test_page.py learners/test_saved_fuzz.py results/test_doubts.py \
	$(patsubst %,experiment/test_%.py,cluster descendants late_labels measuring metric own_loop \
		own_runs predictions running_encoding scenarios short_segments tuning turns \
		update_or_retrain) \
	power/test_sampler.py power/test_through_commands.py \
	tui/test_deploying.py tui/test_night.py tui/test_terminal.py)
INSTALL = $(if $(shell command -v $(PYTHON)),$(PYTHON),$(error $(NO_PYTHON))) -u scripts/install.py
NO_PYTHON := There is no $(PYTHON). Install Python 3.11 or later, or name one: make PYTHON=python3.12
BUILD := $(if $(TORCH),-$(TORCH))
# A .venv whose Python has gone is not up to date, whatever its stamps say.
SOURCES := pyproject.toml constraints.txt $(if $(realpath $(BIN)/python),,FORCE)

.PHONY: run small test test-processes lint test-versions test-lowest test-newest $(BIN)/python FORCE

run: .venv/installed$(BUILD)
	$(BIN)/labconsole

# Enough to predict, update and measure. Dependency groups came with pip 25.1. Only the modules
# that are used get bytecode, which saves over 100 MB.
small: $(BIN)/python
	$(BIN)/python -m pip install 'pip>=25.1'
	$(BIN)/python -m pip install --no-compile --constraint constraints.txt --group small
	$(BIN)/python -m pip install --no-deps --editable .
	$(BIN)/python -c 'import lightgbm, labconsole.deployment.updating, labconsole.learners.lean.learner'

test: .venv/installed-dev$(BUILD)
	@$(BIN)/python -m compileall -q labconsole  # once, for the many processes that tests start
	$(BIN)/python $(PYTEST) $(addprefix --ignore=,$(PROCESS_TESTS))

test-processes: .venv/installed-dev$(BUILD)
	@$(BIN)/python -m compileall -q labconsole
	$(BIN)/python $(PYTEST) --numprocesses 2 $(PROCESS_TESTS)

lint: .venv/installed-dev$(BUILD)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-versions: test-lowest test-newest

test-lowest test-newest: test-%:
	@rm -rf build/$*
	@$(INSTALL) --venv build/$* --no-packages
	build/$*/bin/python scripts/version_pins.py $* $(KEEP) > build/$*/pins.txt
	@$(INSTALL) --venv build/$* --pins build/$*/pins.txt --extras $(EXTRAS) --torch "$(TORCH)"
	build/$*/bin/python $(PYTEST)

$(BIN)/python:
	@$(INSTALL) --no-packages

.venv/installed$(BUILD): $(SOURCES)
	@$(INSTALL) --torch "$(TORCH)"
	@touch $@ .venv/installed

.venv/installed-dev$(BUILD): $(SOURCES)
	@$(INSTALL) --torch "$(TORCH)" --extras $(EXTRAS)
	@touch $@ .venv/installed$(BUILD) .venv/installed-dev .venv/installed
