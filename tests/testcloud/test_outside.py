"""Settings in etcd for a real Keystone, and names in Designate."""

import configparser
import importlib.metadata
import os
import subprocess
from datetime import datetime
from pathlib import Path

import httpx

from tests.support.outside import Etcd, free_port
from tests.support.server import CHECKOUT, EXAMPLES, eventually
from tests.support.stack import template
from tests.testcloud.project import entries

KEYSTONE = """
import sys
from testcloud.loopback import confine_to_loopback
from testcloud.server import listen
confine_to_loopback()
port = int(sys.argv.pop())
from keystone.wsgi.api import application
listen(port, application).serve()
"""


def lifetime_at_a_keystone_that_reads(etcd, folder):
    """It is a second one, on the test cloud's database."""
    cloud, port = Path(os.environ["TESTCLOUD"]).parent, free_port()
    (conf := configparser.RawConfigParser()).read(next(cloud.glob("state/**/keystone.conf")))
    conf.remove_option("token", "expiration")
    source = {"driver": "stoker_etcd", "endpoints": etcd.url, "prefix": "/config/keystone"}
    conf.read_dict({"DEFAULT": {"config_source": "etcd"}, "etcd": source})
    with (folder / "keystone.conf").open("w") as file:
        conf.write(file)
    (installed := folder / "stoker-0.dist-info").mkdir()
    for name in ("METADATA", "entry_points.txt"):
        (installed / name).write_text(importlib.metadata.distribution("stoker").read_text(name))
    env = {
        "HOME": folder,
        "OS_KEYSTONE_CONFIG_DIR": folder,
        "PYTHONPATH": f"{folder}:{CHECKOUT}/src:{CHECKOUT}/tools",
    }
    keystone = subprocess.Popen(
        [cloud / "venv/bin/python", "-P", "-c", KEYSTONE, str(port)], env=env
    )
    admin = entries()["admin"]["auth"]
    user = {"name": admin["username"], "password": admin["password"], "domain": {"id": "default"}}
    login = {"auth": {"identity": {"methods": ["password"], "password": {"user": user}}}}

    def issued():
        assert keystone.poll() is None
        try:
            url = f"http://127.0.0.1:{port}/v3/auth/tokens"
            return httpx.post(url, json=login, trust_env=False, timeout=60).json()["token"]
        except httpx.ConnectError:
            return None

    try:
        token = eventually(issued, 120, pause=0.5)
    finally:
        keystone.kill()
        keystone.wait()
    start, end = (datetime.fromisoformat(token[name]) for name in ("issued_at", "expires_at"))
    return (end - start).total_seconds()


def test_keystone_issues_tokens_with_the_templates_lifetime(stack, tmp_path):
    with Etcd(tmp_path) as etcd:
        source = (EXAMPLES / "keystone-settings/keystone.yaml").read_text()
        stack.up(source, parameters={"etcd": etcd.url, "token_expiration": 1234})
        try:
            assert abs(lifetime_at_a_keystone_that_reads(etcd, tmp_path) - 1234) <= 1
        finally:
            stack.down()


def test_a_groups_members_are_named_in_designate(project, stack):
    def source(count):
        return template(f"""
        zone: {{type: OS::Designate::Zone, properties: {{name: {project.name}.org., email: a@example.org}}}}
        servers:
          type: OS::Heat::ResourceGroup
          properties:
            count: {count}
            resource_def:
              type: OS::Nova::Server
              properties: {{image: tiny, flavor: m1.tiny, networks: [{{network: {project.network}}}]}}
          relationships: [named_in: {{target: zone, name: web}}]
        """)

    for count in (2, 1):
        stack.up(source(count))
        servers = project.ask("GET", "compute servers/detail").json()["servers"]
        wanted = {a["addr"] for s in servers for each in s["addresses"].values() for a in each}
        found = project.ask("GET", f"dns zones/{stack.ids()['zone']}/recordsets", type="A").json()
        assert len(wanted) == count and set(found["recordsets"][0]["records"]) == wanted
        assert stack.drift() == {}
