PYTHON ?= python3
# The tests start pagelint many times, and without bytecode each start compiles it.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint docs clean

# pagelint exits with 1 when it has findings, which is what the demo is for.
demo: .venv-demo/installed
	@.venv-demo/bin/pagelint check test_fixtures/demo; test $$? -eq 1
	@.venv-demo/bin/pagelint check test_fixtures/demo --statistics | grep -q PGL101

test: .venv/installed
	.venv/bin/python -m pytest -n auto $(PYTEST_ARGS)

lint: .venv/installed
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy --strict

docs: .venv-demo/installed
	.venv-demo/bin/python docs/generate.py

clean:
	rm -rf .venv .venv-demo .mypy_cache .pytest_cache .ruff_cache build dist

.venv-demo/installed: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/python -m pip install --quiet --editable .
	touch $@

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --editable ".[test,lint]"
	touch $@
