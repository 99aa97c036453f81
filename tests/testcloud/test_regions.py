"""A stack stays in its region and its project, whatever clouds.yaml comes to say."""

import json
import uuid

import pytest

from stoker.store import documents
from tests.testcloud.project import Project, admin
from tests.testcloud.wire import answer, rewritten

NETS = """
convergence: {drift: repair}
resources:
  net: {type: OS::Neutron::Net, properties: {name: ours}}
  more:
    type: OS::Heat::ResourceGroup
    properties: {count: 1, resource_def: {type: OS::Neutron::Net, properties: {name: more}}}
"""


@pytest.fixture
def second(cloud):
    """A region in Keystone's catalog, whose Neutron has only the networks in `has`."""
    name = f"Two-{uuid.uuid4().hex[:8]}"
    admin().do("POST", "identity regions", {"region": {"id": name}})
    (service,) = admin().list("identity services", type="network")
    (own,) = admin().list(
        "identity endpoints", service_id=service["id"], interface="public", region_id="RegionOne"
    )
    endpoint = {"service_id": service["id"], "interface": "public", "region_id": name}
    made = admin().do(
        "POST", "identity endpoints", {"endpoint": endpoint | {"url": f"{own['url']}/second"}}
    )

    def neutron(request, _):
        key = request.path_url.partition("?")[0].rpartition("/")[2]
        if key in cloud.has:
            return answer(request, 200, {"network": {"id": key}})
        if key == "networks" and request.method == "GET":
            return answer(request, 200, {"networks": []})
        error = {"type": "NetworkNotFound", "message": f"Network {key} could not be found."}
        return answer(request, 404, {"NeutronError": error})

    def listed_first(body):
        for each in body["token"]["catalog"]:
            each["endpoints"].sort(key=lambda endpoint: endpoint["region_id"] != name)

    cloud.has = set()
    cloud.wire.on("POST .*auth/tokens", lambda _, send: rewritten(send(), listed_first))
    cloud.wire.on(" /second/", neutron)
    yield name
    admin().do("DELETE", f"identity endpoints/{made['id']}")
    admin().do("DELETE", f"identity regions/{name}")


def configure(engine, cloud, tmp_path, **changes):
    entry = {key: value for key, value in (cloud.entry | changes).items() if value}
    (tmp_path / "clouds.yaml").write_text(json.dumps({"clouds": {cloud.name: entry}}))
    engine.restart()
    engine.runtime.default_cloud = cloud.name


def as_stored_by_an_older_release(engine):
    with engine.database.writing(engine.id) as tx:
        documents.forget_of_root(tx, engine.id)


def names(cloud):
    found = cloud.list("network networks", project_id=cloud.id)
    return sorted(each["name"] for each in found if each["name"] != "private")


@pytest.mark.parametrize("how", ["named", "unnamed at first", "never named", "older stack"])
def test_a_stack_keeps_its_region(engine, cloud, request, tmp_path, how):
    if how in ("unnamed at first", "never named"):
        configure(engine, cloud, tmp_path, region_name=None)
    engine.up(NETS)
    first = engine.instance("net").physical_id
    second = request.getfixturevalue("second")
    if how == "older stack":
        as_stored_by_an_older_release(engine)
    configure(engine, cloud, tmp_path, region_name=None if how == "never named" else second)
    engine.look()
    assert engine.instance("net").physical_id == first
    engine.scale("more", 2)
    assert names(cloud) == ["more", "more", "ours"]

    cloud.do("DELETE", f"network networks/{first}")
    engine.look()
    engine.until(lambda: names(cloud) == ["more", "more", "ours"])
    engine.up(NETS + "  port: {type: OS::Neutron::Port, properties: {network: private}}")
    engine.down()
    asked = cloud.wire.matching(" /second/")
    assert all(line.startswith("GET") for line in asked) and bool(asked) == (how == "older stack")


def test_an_older_stack_is_left_alone_until_every_region_has_answered(engine, cloud, second):
    engine.up(NETS)
    first = engine.instance("net").physical_id
    as_stored_by_an_older_release(engine)
    cloud.do("DELETE", f"network networks/{first}")
    cloud.wire.seen.clear()
    cloud.wire.rules.insert(0, (" /second/", lambda request, _: answer(request, 503)))
    engine.look("failing")
    assert cloud.wire.writes == []

    del cloud.wire.rules[0]
    cloud.has.add(first)
    engine.up(NETS + "  new: {type: OS::Neutron::Net}", ends="UPDATE_FAILED")
    assert f"has resources in the regions RegionOne and {second}" in engine.stack.reason
    assert cloud.wire.writes == []

    cloud.has.clear()
    engine.up(NETS)
    engine.look()
    engine.until(lambda: names(cloud) == ["more", "ours"])


def test_nothing_new_is_made_in_another_project(engine, cloud, tmp_path):
    engine.up(NETS)
    other = Project()
    configure(engine, cloud, tmp_path, auth=other.entry["auth"])
    engine.up(NETS + "  new: {type: OS::Neutron::Net}", ends="UPDATE_FAILED")
    assert f"was made in {cloud.id}" in engine.stack.reason
    assert other.list("network networks", project_id=other.id) == []
    configure(engine, cloud, tmp_path)


def test_a_misspelt_region_is_not_kept(engine, cloud, tmp_path):
    configure(engine, cloud, tmp_path, region_name="RegionOen")
    engine.up(NETS, ends="CREATE_FAILED")
    assert 'no region "RegionOen": choose from RegionOne' in engine.stack.reason
    configure(engine, cloud, tmp_path)
    engine.up(NETS)
    assert names(cloud) == ["more", "ours"]
