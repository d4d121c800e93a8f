PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs faiss-gpu

demo: .venv/installed
	$(BIN)/python -m experiments.demo

test: .venv/installed
	$(BIN)/pytest -q

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: .venv/installed
	rm -rf build/docs
	$(BIN)/sphinx-build -q -W docs build/docs

# The two packages own the same files. The dry run keeps faiss-cpu where there is no faiss-gpu.
faiss-gpu:
	$(BIN)/python -m pip install -q --dry-run faiss-gpu
	$(BIN)/python -m pip uninstall -q -y faiss-cpu faiss-gpu
	$(BIN)/python -m pip install -q faiss-gpu

.venv/installed: setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q torch==2.13.0
	$(BIN)/pip install -q -e ".[dev,docs,omics,experiments]"
	touch $@
