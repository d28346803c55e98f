PYTHON ?= python3
VERSION := $(shell cat .python-version)
BIN := .venv/bin
READY := .venv/ready

.PHONY: book test test-long lint benchmark lock

book: $(READY)
	$(BIN)/assaybook build

test: $(READY)
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist loadfile --durations 10

test-long: $(READY)
	$(BIN)/python -m pytest -q -m slow --durations 0 --durations-min 30 tests

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

benchmark: $(READY)
	$(BIN)/python -m pytest -q -m benchmark tests/benchmarks

# Pin what is installed in .venv.
lock:
	$(BIN)/python -m pip list --format freeze --exclude-editable --exclude pip | sed 's/+cpu$$//' > requirements.lock

$(READY): .venv/pyvenv.cfg pyproject.toml requirements.lock
	$(BIN)/python -m pip install -q -c requirements.lock -e ".[dev,cluster,models,recipes]"
	touch $@

# An older Python, such as Debian's own, installs uv, which finds or downloads the one that we need.
.venv/pyvenv.cfg: .python-version
	if $(PYTHON) -c 'import sys; sys.exit(sys.version_info < tuple(map(int, "$(VERSION)".split("."))))'; then \
		$(PYTHON) -m venv --clear .venv; \
	else \
		$(PYTHON) -m venv .venv-uv && .venv-uv/bin/python -m pip install -q uv && \
		.venv-uv/bin/uv venv --clear --python $(VERSION) .venv && $(BIN)/python -m ensurepip && rm -r .venv-uv; \
	fi
