"""Shared polls on the real services, and what they assume of those."""

import datetime
import os
import time

from stoker.engine.service.requests import Options, Requests
from stoker.providers.openstack.keystone import Keystone
from tests.hot.rig import blueprint
from tests.support.server import eventually
from tests.testcloud.project import admin
from tests.testcloud.wire import Wire

PORT = """
resources:
  port: {type: OS::Neutron::Port, properties: {network: private, name: ours}}
"""


def test_ports_are_read_in_full_only_when_one_has_changed(engine, cloud):
    engine.up(PORT)
    engine.look()
    cloud.wire.seen.clear()
    engine.look()
    (listing,) = cloud.wire.matching("/ports")
    assert "fields=revision_number" in listing
    where = f"network ports/{engine.instance('port').physical_id}"
    cloud.do("PUT", where, {"port": {"name": "theirs"}})
    engine.look("drifted")


def test_each_change_to_a_port_raises_its_revision(project):
    port = project.do("POST", "network ports", {"port": {"network_id": project.network}})
    where, revisions = f"network ports/{port['id']}", [port["revision_number"]]
    for change in (
        {"allowed_address_pairs": [{"ip_address": "10.0.0.200"}]},
        {"allowed_address_pairs": []},
        {"security_groups": []},
        {"port_security_enabled": False},
        {"admin_state_up": False},
        {"fixed_ips": []},
    ):
        revisions.append(project.do("PUT", where, {"port": change})["revision_number"])
    for method in ("PUT", "DELETE"):
        project.do(method, f"{where}/tags/one")
        revisions.append(project.get(where)["revision_number"])
    project.do("DELETE", where)
    assert revisions == sorted(set(revisions))


def test_nova_does_not_count_metadata_or_tags_as_a_change(project):
    (image, *_), (flavor, *_) = project.list("image images"), project.list("compute flavors")
    body = {"name": "s", "imageRef": image["id"], "flavorRef": flavor["id"], "networks": "none"}
    where = "compute servers/" + project.do("POST", "compute servers", {"server": body})["id"]
    eventually(lambda: project.get(where)["status"] == "ACTIVE", 120, pause=1)
    time.sleep(2)
    since = {"changes-since": datetime.datetime.now(datetime.UTC).isoformat()}
    project.do("PUT", f"{where}/tags", {"tags": ["one"]})
    after_tags = project.list("compute servers", **since)
    project.do("POST", f"{where}/metadata", {"metadata": {"key": "value"}})
    after_metadata = project.list("compute servers", **since)
    project.do("DELETE", where)
    assert (after_tags, after_metadata) == ([], [])


def test_one_trust_lists_its_users_others_and_has_their_rights(project, monkeypatch):
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", os.environ["TESTCLOUD"])
    keystone = Keystone("stoker")
    tokens = project.token, project.token, project.user("member").token
    held = [keystone.delegate(keystone.identify(token)) for token in tokens]
    first, second, anothers = map(keystone.session, held)
    assert first.rights == second.rights != anothers.rights
    assert first.lasting_trusts() == {held[0]["trust"], held[1]["trust"]}
    admin().do("DELETE", f"identity OS-TRUST/trusts/{held[1]['trust']}")
    assert first.lasting_trusts() == {held[0]["trust"]}
    for each in held[::2]:
        keystone.revoke(each)


def test_stacks_share_their_polls_until_one_loses_its_trust(engine, project, monkeypatch):
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", os.environ["TESTCLOUD"])
    engine.runtime.default_cloud, engine.patience = "stoker", 120
    login = engine.runtime.cloud("stoker").identify(project.token)
    requests, wire = Requests(engine.worker, login), Wire(monkeypatch)
    bundle, ids = blueprint("convergence: {interval: 3}" + PORT).bundle, []
    for name in "abc":
        ids.append(requests.create(project.id, name, bundle, Options()).stack.id)
        engine.id = ids[-1]
        engine.wait()

    def healths():
        return sorted(engine.health for engine.id in ids)

    time.sleep(7)
    wire.seen.clear()
    began = time.monotonic()
    engine.until(lambda: len(wire.matching("/ports")) >= 4)
    assert time.monotonic() - began > 2 * 3  # unshared, one round would have made three
    assert not wire.matching("auth/")
    trusts = admin().list("identity OS-TRUST/trusts", trustor_user_id=login.user)
    admin().do("DELETE", f"identity OS-TRUST/trusts/{trusts[0]['id']}")
    engine.until(lambda: healths() == ["converged", "converged", "failing"])
    for engine.id in ids:
        requests.delete(engine.stack)
        engine.wait()
