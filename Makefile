PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL ?= $(BIN)/pip install -q
LEAVE_OUT ?= @tests/slow.txt
LOWEST ?= .venv/lowest

.PHONY: run test test-all test-lowest lint

run: $(VENV)/.installed
	$(BIN)/evoens fit breast_cancer --out runs/out/first --overwrite

test: $(VENV)/.installed-dev
	$(BIN)/python -m compileall -q evoens
	$(BIN)/python -c "from evoens.stages import load_kernels; load_kernels()"
	$(BIN)/pytest -q -rs -n auto --maxprocesses 4 $(LEAVE_OUT)

test-all:
	$(MAKE) test LEAVE_OUT=

# Every dependency that pyproject.toml names, at the lowest version that it allows.
test-lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install -q uv
	$(LOWEST)/bin/uv pip install -q --python $(LOWEST) --resolution lowest-direct \
		-e ".[dask,onnx,sdp,test]"
	touch $(LOWEST)/.installed-dev
	$(MAKE) test-all VENV=$(LOWEST)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(INSTALL) -e .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(INSTALL) -e ".[dev]"
	touch $@ $(VENV)/.installed
