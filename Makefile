# Kept within what make 3.81, a stock Mac's, understands.

BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

# These reach the shell as variables, never as text in a command, so any character is safe.
override MODEL := $(value MODEL)
override CONFIG := $(value CONFIG)
override ENGINE := $(value ENGINE)
export MODEL CONFIG ENGINE PYTHON

.PHONY: round setup test test-engines test-rest test-slow test-llama-cpp-python test-source-build quick bench lint format docs constraints

round: .venv/installed
	@exec $(BIN)/whybench round $${MODEL:+"$$MODEL"} $${CONFIG:+--config="$$CONFIG"} \
		$${ENGINE:+--engine="$$ENGINE"} $(value ARGS)

setup: .venv/installed

# Real engines run one at a time, and everything else beside them, on the cores that they leave.
test: .venv/installed-dev
	$(MAKE) -j 2 test-engines test-rest

test-engines: .venv/installed-dev
	$(BIN)/pytest -q -m "real and not (engineless or slow or compiled)"

test-rest: lint
	nice -n 8 $(BIN)/pytest -q -m "engineless or not real" -n 2

test-slow: .venv/installed-dev
	$(BIN)/pytest -m "slow or compiled"

# Two parts of test-slow. Each compiles llama.cpp, which needs a C++ compiler and over ten minutes.
test-llama-cpp-python: .venv/installed-dev
	$(BIN)/pytest -m compiled -k llama-cpp-python

test-source-build: .venv/installed-dev
	$(BIN)/pytest -m compiled -k source

quick: lint
	$(BIN)/pytest -m "not real" -n 2 --ignore tests/cli --ignore tests/execute --ignore tests/workflows

# About half an hour, on a machine that is doing nothing else.
bench: .venv/installed-dev
	$(BIN)/python -m benchmarks.harness.cost
	$(BIN)/python -m benchmarks.harness.decode_speed
	$(BIN)/python -m benchmarks.concurrency
	$(BIN)/python -m benchmarks.long_round
	$(BIN)/python -m benchmarks.many_rounds
	$(BIN)/python -m benchmarks.large_suite
	$(BIN)/python -m benchmarks.looping_replies

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: .venv/installed-dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

docs: .venv/installed
	$(BIN)/python -m tests.reference

constraints: .venv/installed
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-annotate \
		--custom-compile-command "make constraints" -o constraints.txt pyproject.toml

.venv/installed: pyproject.toml constraints.txt
	@sh scripts/make-venv.sh
	@echo "Installing whybench into .venv …" >&2
	@$(INSTALL) -e . >&2
	@touch $@

.venv/installed-dev: .venv/installed
	@$(INSTALL) -e '.[dev]' >&2
	@touch $@
