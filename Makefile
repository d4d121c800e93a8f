PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test lint docs install-experiments wheel-newest wheel-lowest faiss-gpu

demo: .venv/has-mvgraph
	$(BIN)/python -m experiments.demo

test: .venv/has-test
	$(BIN)/pytest -q

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: .venv/has-docs
	rm -rf build/docs
	$(BIN)/sphinx-build -q -W docs build/docs

install-experiments: .venv/has-experiments

# These leave .venv alone. TESTS=tests runs all of tests/, and not only the readers' part.
wheel-newest wheel-lowest: wheel-%:
	$(PYTHON) -u .ci/check_wheel.py $* $(TESTS)

# The two packages own the same files. The dry run keeps faiss-cpu where there is no faiss-gpu.
faiss-gpu:
	$(BIN)/python -m pip install -q --dry-run faiss-gpu
	$(BIN)/python -m pip uninstall -q -y faiss-cpu faiss-gpu
	$(BIN)/python -m pip install -q faiss-gpu

# Installing mvgraph brings faiss-cpu back, over the files of faiss-gpu.
KEEP_FAISS_GPU = if $(BIN)/pip show -q faiss-gpu 2>/dev/null; then $(MAKE) faiss-gpu; fi

.venv/has-mvgraph: setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	@$(KEEP_FAISS_GPU)
	touch $@

.venv/has-%: requirements/%.txt .venv/has-mvgraph
	$(BIN)/pip install -q -r $<
	@$(KEEP_FAISS_GPU)
	touch $@

.venv/has-experiments: requirements/test.txt
