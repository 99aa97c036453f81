PACKAGES := python3-venv bubblewrap nftables iproute2 util-linux curl
BIN := .venv/bin

.PHONY: test lint packages

test: lint
	$(BIN)/pytest -n 2

lint: packages .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

packages:
	@tools/system-packages $(PACKAGES)

.venv/ready: pyproject.toml requirements-dev.txt | packages
	test -x $(BIN)/pip || /usr/bin/python3 -m venv .venv
	$(BIN)/pip install -q -r requirements-dev.txt -e .
	touch $@
