# Both targets set up .venv themselves. `make test DATA=folder` adds the checks on real data.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo test
.NOTPARALLEL:

demo: .venv/.demo
	$(BIN)/svm-qp verify

test: .venv/.test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2 $(if $(DATA),--data="$(DATA)")

# ECOS and LIBSVM need a C compiler where they have no wheel, and nothing else depends on them.
.venv/.demo: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11+ is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(INSTALL) -e .
	$(INSTALL) -e '.[ecos]' || echo "ECOS could not be installed. Clarabel takes its place."
	touch $@

.venv/.test: .venv/.demo
	$(INSTALL) -e '.[test,dask,notebooks]'
	$(INSTALL) -e '.[libsvm]' || echo "LIBSVM could not be installed. The tests that compare with it are skipped."
	touch $@
