PYTHON ?= python3
BIN := .venv/bin
# torch is gigabytes, so it comes only where NVIDIA's driver sees a GPU.
EXTRAS ?= opensearch$(shell nvidia-smi -L >/dev/null 2>&1 && echo ,gpu)

# The tests start many interpreters, and each would compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo programs test quick gpu lint servers servers-stop smoke

install: .venv/installed

demo: install
	$(BIN)/moodwire demo

programs:
	$(PYTHON) tests/servers/programs.py

# The tests of the cluster and the page mostly wait, so it takes six processes to fill two cores.
# tests/conftest.py groups and orders the tests.
test: .venv/installed-dev programs
	$(BIN)/pytest -n 6 --dist loadgroup --no-loadscope-reorder --durations 10

# The tests that need no server, browser or network, apart from the slow ones.
quick: .venv/installed-dev
	$(BIN)/pytest -n 3 --dist loadgroup -m quick

gpu: .venv/installed-dev
	$(BIN)/pytest tests/model/test_scorer.py tests/model/test_engines.py
	$(BIN)/python -m benchmarks.model $(DATA)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

servers: install
	$(BIN)/python -m tests.servers start

servers-stop:
	$(PYTHON) -m tests.servers stop

smoke: .env
	sh tests/compose_smoke.sh

.env:
	umask 077; for name in ELASTIC_PASSWORD KIBANA_PASSWORD KIBANA_KEY WORKER_PASSWORD MOODWIRE_TOKEN; do \
	  echo "$$name=$$($(PYTHON) -c 'import secrets; print("k" + secrets.token_hex(20))')"; done > $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e ".[$(EXTRAS)]"
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile -c constraints.txt -e ".[dev]"
	touch $@ .venv/installed
