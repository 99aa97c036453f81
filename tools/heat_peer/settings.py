"""Heat's configuration, and the token that its stub identity service gives."""

from __future__ import annotations

import os
import shutil
from typing import Any

HOST = "127.0.0.1"
PROJECT = "demo"
MARIADBD = shutil.which("mariadbd", path=os.environ.get("PATH", "") + ":/usr/sbin")
DB = os.environ.get("HEAT_PEER_DB", "mariadb" if MARIADBD else "sqlite")
CONF = """\
[DEFAULT]
host = heat-peer
log_file = {run}/heat.log
default_log_levels = heat=WARN,oslo_messaging=WARN,stevedore=WARN,alembic=WARN
transport_url = fake:/
executor_thread_pool_size = {threads}
rpc_response_timeout = 600
convergence_engine = true
keystone_backend = \
heat.engine.clients.os.keystone.fake_keystoneclient.FakeKeystoneClient
deferred_auth_method = password
auth_encryption_key = heat-peer-test-fixture-not-a-key
plugin_dirs = {run}/plugins
environment_dir = {etc}/environment.d
template_dir = {etc}/templates
heat_metadata_server_url = http://{host}:{port}
heat_waitcondition_server_url = http://{host}:{port}/v1/waitcondition
max_resources_per_stack = -1
max_stacks_per_tenant = -1
max_template_size = 16777216
max_json_body_size = 33554432
enable_stack_abandon = true
enable_stack_adopt = true
hidden_stack_tags = hidden
[database]
connection = {db}
max_pool_size = 64
max_overflow = 1000
[paste_deploy]
api_paste_config = {run}/api-paste.ini
flavor = noauth
[noauth]
token_response = {run}/token.json
[clients_keystone]
auth_uri = http://{host}:{identity}/v3
[oslo_messaging_notifications]
driver = noop
[oslo_concurrency]
lock_path = {run}
[yaql]
limit_iterators = 10000
memory_quota = 10000000
"""


def token(port: int) -> dict[str, Any]:
    """A Keystone v3 token whose catalog holds only this Heat and the stub."""
    domain = {"id": "default", "name": "Default"}
    urls = {
        "orchestration": f"http://{HOST}:{port}/v1/{PROJECT}",
        "identity": f"http://{HOST}:{port + 1}/v3",
    }
    catalog = [
        {
            "id": kind,
            "type": kind,
            "name": kind,
            "endpoints": [
                {"id": i, "interface": i, "url": url, "region": "RegionOne",
                 "region_id": "RegionOne"}
                for i in ("public", "internal", "admin")
            ],
        }
        for kind, url in urls.items()
    ]  # fmt: skip
    return {
        "token": {
            "methods": ["password"],
            "issued_at": "2020-01-01T00:00:00.000000Z",
            "expires_at": "2099-01-01T00:00:00.000000Z",
            "user": {"id": "admin", "name": "admin", "domain": domain},
            "project": {"id": PROJECT, "name": PROJECT, "domain": domain},
            "roles": [{"id": r, "name": r} for r in ("admin", "member", "reader")],
            "catalog": catalog,
        }
    }
