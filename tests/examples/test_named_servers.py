"""An operator's environment, with a template that knows nothing of it."""

import shutil
import sqlite3
from contextlib import closing

import pytest
import yaml

from tests.support.outside import Knot
from tests.support.server import EXAMPLES

WEB = EXAMPLES / "web" / "web.yaml"


@pytest.fixture
def knot(tmp_path_factory):
    with Knot(tmp_path_factory.mktemp("knot")) as running:
        yield running


@pytest.fixture
def site(knot, stoker):
    folder = shutil.copytree(EXAMPLES / "named-servers/operator", stoker.folder / "operator")
    environment = yaml.safe_load((folder / "site.yaml").read_text())
    environment["connections"]["site_dns"] = knot.settings
    (folder / "site.yaml").write_text(yaml.safe_dump(environment))
    return folder


def leases(stoker):
    with closing(sqlite3.connect(stoker.home / "stoker.db")) as database:
        rows = database.execute("select value from leases where pool like 'pool/%'").fetchall()
    return sorted(value for (value,) in rows)


def living(stoker):
    """Each server's own idea of its name and address."""
    found = []
    for each in stoker.json("show", "web")["resources"]:
        if each["resource"].count(".") == 2 and each["resource"].endswith(".server"):
            ask = "hostname; hostname -I"
            said = stoker.run("exec", "web", each["resource"], "--", "sh", "-c", ask).stdout
            found.append(tuple(said.split()[:2]))
    return sorted(found)


def test_records_and_leases_match_the_living_servers(knot, site, stoker):
    def agree(count):
        servers = living(stoker)
        assert len(servers) == count
        assert knot.addresses() == sorted([("theirs", "192.0.2.99"), *servers])
        assert leases(stoker) == sorted(address for _, address in servers)
        assert knot.dig(f"{servers[0][0]}.example.org") == [servers[0][1]]

    stoker.serve("--environment-dir", site)
    stoker.run("up", "web", WEB, "-p", "count=2")
    agree(2)
    stoker.run("scale", "web", "servers", "4")
    agree(4)
    before = stoker.ids("web", "OS::Nova::Server")
    stack = f"/stacks/web/{stoker.json('show', 'web')['id']}"
    group = stoker.http().get(f"{stack}/resources/servers").json()["resource"]["links"][-1]["href"]
    assert stoker.http().patch(f"{group}/resources/0", json={"mark_unhealthy": True}).is_success
    stoker.run("up", "web", WEB, "-p", "count=4", "--yes")
    assert stoker.ids("web", "OS::Nova::Server").items() - before.items()
    agree(4)
    stoker.run("scale", "web", "servers", "1")
    agree(1)
    assert knot.SECRET not in stoker.run("events", "web").stdout + stoker.log()
    stoker.run("down", "web")
    assert (knot.addresses(), leases(stoker)) == ([("theirs", "192.0.2.99")], [])


def test_mapping_a_wrapper_later_replaces_no_server(knot, site, stoker):
    environment = yaml.safe_load((site / "site.yaml").read_text())
    del environment["resource_registry"]["OS::Neutron::Port"], environment["locked"]
    (site / "site.yaml").write_text(yaml.safe_dump(environment))
    stoker.serve().run("up", "web", WEB, "-p", "count=1")
    before = set(stoker.ids("web", "OS::Nova::Server").values())
    stoker.kill()
    stoker.serve("--environment-dir", site).run("up", "web", WEB, "-p", "count=1")
    assert set(stoker.ids("web", "OS::Nova::Server").values()) == before
    assert living(stoker)[0] in knot.addresses()
    stoker.kill()
    stoker.serve().run("up", "web", WEB, "-p", "count=1", "--yes", status=None)
    assert set(stoker.ids("web", "OS::Nova::Server").values()) == before


def test_a_user_can_neither_undo_a_locked_mapping_nor_use_a_connection(site, stoker):
    stoker.serve("--environment-dir", site)
    (stoker.folder / "env.yaml").write_text("resource_registry: {OS::Nova::Server: OS::Heat::None}")
    assert "locked" in stoker.run("up", "web", WEB, "-e", "env.yaml", status=1).stderr
    zone = "{type: Stoker::DNS::Zone, properties: {name: example.org, connection: site_dns}}"
    refused = stoker.run("up", "z", stoker.write("z.yaml", f"resources: {{z: {zone}}}"), status=1)
    assert "site_dns" in refused.stderr and stoker.json("list") == []
