PYTHON ?= python3
BIN := .venv/bin
OLDEST ?= .venv/oldest

.PHONY: demo lint test test-cluster test-oldest

demo: $(BIN)/mlpfit
	$(BIN)/mlpfit compare example:no_step_back --l1 1:14 --l2 0:14 --jobs 2
	@echo "To run mlpfit yourself, first: . .venv/bin/activate"

lint: $(BIN)/mlpfit
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p mlpfit
	$(BIN)/lint-imports --no-cache

# Compiled first, as the tests start hundreds of processes, which may be unable to save bytecode.
test: lint
	$(BIN)/python -m compileall -q mlpfit/ mlpfit/models/ mlpfit/orchestration/ mlpfit/searchers/
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

test-cluster: $(BIN)/mlpfit
	$(BIN)/pytest tests/cluster -m cluster

# With the lowest version of each dependency that pyproject.toml allows, but the pinned torch, which
# only a GPU uses. TESTS chooses among the tests.
test-oldest:
	$(PYTHON) -m venv --clear $(OLDEST)
	sed -n '/^dependencies/,/^]/s/^ *"\([a-z0-9-]*\)[][a-z,]*>=\([0-9.]*\).*/\1==\2/p' pyproject.toml \
		| grep -v ^torch > $(OLDEST)/oldest.txt
	grep ^torch constraints.txt >> $(OLDEST)/oldest.txt
	$(OLDEST)/bin/pip install --quiet -c $(OLDEST)/oldest.txt -e '.[dev]'
	$(OLDEST)/bin/pytest $(TESTS)

$(BIN)/mlpfit: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@
