PACKAGES := python3-venv bubblewrap nftables iproute2 util-linux curl haproxy
PYTHON ?= /usr/bin/python3
BIN := .venv/bin
SHARED ?= ../shared
export SHARED

.PHONY: demo test unit lint conformance test-galera test-openstack test-netbox test-chaos bench
.PHONY: compiled packages

demo: .venv/stoker | packages
	@tools/demo $(BIN)/stoker

test: lint compiled .venv/heat-agents .venv/guest
	@tools/system-packages git etcd-server etcd-client knot knot-dnsutils \
		puppet-agent puppet-module-keystone postgresql openssl chromium prometheus
	$(BIN)/pytest -n 3

# The tests that need no server and no system package.
UNIT := tests/hot tests/graph tests/plugin tests/engine/test_policy.py tests/engine/test_batches.py \
	tests/store/test_instance_format.py
unit: compiled
	$(BIN)/pytest -q $(UNIT)

lint: .venv/ready | packages
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

# Heat's own tests and its recorded answers. The public templates are kept outside the project.
conformance: compiled .venv/guest | packages
	@if [ -d "$(SHARED)/corpus" ]; then $(BIN)/pytest conformance; \
	else $(BIN)/pytest conformance/test_against_heat.py && \
	echo "There is no $(SHARED), so the public templates were not tried."; fi

test-galera: .venv/ready | packages
	@tools/system-packages mariadb-server mariadb-backup galera-4 socat
	$(BIN)/pytest tests/examples/galera

# Real OpenStack services on loopback, installed once in $TESTCLOUD_DIR.
test-openstack: compiled | packages
	@tools/system-packages mariadb-server-core mariadb-client-core etcd-server \
		puppet-agent puppet-module-keystone
	tools/test-openstack $(BIN)

test-netbox: .venv/ready | packages
	@tools/system-packages postgresql redis-server
	tools/with-netbox $(BIN)/pytest tests/providers/outside/test_netbox.py

test-chaos: compiled
	@tools/system-packages postgresql
	STOKER_TEST_KILLS=200 STOKER_TEST_ROUNDS=6 STOKER_TEST_TAKEOVER=15 \
		$(BIN)/pytest -n 2 -rP tests/operating/test_chaos.py
	STOKER_TEST_HISTORIES=1000 $(BIN)/pytest -n 2 -q tests/lying/test_any_lie.py

# Each runs though an earlier one has missed its aim. `make bench BENCHMARKS=scale` runs one.
BENCHMARKS := against_opentofu guests scale rollout watching signal abuse growth idle_requests
BENCHMARKS += database_load against_heat
bench: compiled .venv/guest .venv/opentofu
	@missed=; for each in $(BENCHMARKS); do echo "== $$each"; \
	PATH="$$PATH:$(CURDIR)/.venv/opentofu/bin" $(BIN)/python -m benchmarks.$$each || missed="$$missed $$each"; \
	done; [ -z "$$missed" ] || { echo "These missed an aim, or failed:$$missed"; exit 1; }

.venv/opentofu: | $(BIN)/pip
	@if command -v micromamba >/dev/null && ! command -v tofu >/dev/null; then \
	micromamba create -q -y -p $(CURDIR)/$@ -c conda-forge opentofu; fi

# As when it is installed, even where Python is told to keep no bytecode.
compiled: .venv/ready
	@$(BIN)/python -m compileall -q src

packages:
	@tools/system-packages $(PACKAGES)

$(BIN)/pip: | packages
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Stoker needs Python 3.11 or later")'
	$(PYTHON) -m venv .venv

.venv/stoker: pyproject.toml requirements-dev.txt | $(BIN)/pip
	$(BIN)/pip install -q -c requirements-dev.txt -e .
	@touch $@

.venv/ready: pyproject.toml requirements-dev.txt | $(BIN)/pip
	$(BIN)/pip install -q -r requirements-dev.txt -e .
	@touch $@ .venv/stoker

.venv/heat-agents: tools/heat-agents | $(BIN)/pip
	tools/heat-agents $(BIN)/pip $@

.venv/guest: tools/guest-image src/stoker/providers/local/images/debian.py | .venv/ready packages
	@tools/system-packages mmdebstrap apt-utils systemd uidmap slirp4netns openssh-client
	tools/guest-image $(BIN)/stoker $@
	@touch $@
