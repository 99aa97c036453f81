"""A nested stack in RegionTwo, whose Neutron is its own."""

import json

import pytest

from stoker.hot.diagnostics import Invalid
from tests.support.stack import template
from tests.testcloud.heat import InHeat
from tests.testcloud.project import Client
from tests.testcloud.test_leaving_heat import imports

INSIDE = """
net: {type: OS::Neutron::Net, properties: {name: inner}}
more:
  type: OS::Heat::ResourceGroup
  properties: {count: 1, resource_def: {type: OS::Neutron::Net, properties: {name: member}}}
"""
MADE = ["inner", "member"]


def resources(region, inside=INSIDE):
    text = json.dumps(template(inside))
    return {
        "own": {"type": "OS::Neutron::Net", "properties": {"name": "outer"}},
        "far": {
            "type": "OS::Heat::Stack",
            "properties": {"template": text, "context": {"region_name": region}},
        },
    }


def source(*arguments):
    return json.dumps(template(resources(*arguments), convergence={"drift": "repair"}))


def second(project):
    return Client(project.entry | {"region_name": "RegionTwo"})


def networks(project):
    listed = (c.list("network networks", project_id=project.id) for c in (project, second(project)))
    return [sorted({each["name"] for each in found} - {"private"}) for found in listed]


def test_it_is_made_repaired_moved_and_deleted_there(engine, cloud):
    engine.up(source("RegionTwo"))
    assert networks(cloud) == [["outer"], MADE]
    second(cloud).do("DELETE", f"network networks/{engine.instance('far.more.0').physical_id}")
    engine.restart()
    engine.runtime.default_cloud = cloud.name
    engine.look()
    assert networks(cloud) == [["outer"], MADE]

    with pytest.raises(Invalid, match="cannot be moved by adding or dropping region_name"):
        engine.begin(source(None))
    assert engine.plan(source("RegionOne"))["far"].action == "replace"
    engine.up(source("RegionOne"))
    assert networks(cloud) == [[*MADE, "outer"], []]
    first = engine.instance("far.net").physical_id
    engine.up(source(None))
    assert engine.instance("far.net").physical_id == first
    engine.up(source("RegionOne"))
    engine.up(source("RegionTwo"))
    assert networks(cloud) == [["outer"], MADE]
    engine.down()
    assert networks(cloud) == [[], []]


def test_names_are_looked_up_there(engine, cloud):
    port = "port: {type: OS::Neutron::Port, properties: {network: %s}}"
    with pytest.raises(Invalid, match='has no network "private"'):
        engine.begin(source("RegionTwo", port % "private"))
    second(cloud).do("POST", "network networks", {"network": {"name": "only-there"}})
    engine.up(source("RegionTwo", port % "only-there"))


@pytest.mark.parametrize(
    ("region", "inside", "says"),
    [
        ("DARKHOLE", INSIDE, 'at region "DARKHOLE"'),
        (
            "RegionTwo",
            "s: {type: OS::Nova::Server, properties: {image: tiny, flavor: m1.tiny}}",
            "in the region RegionTwo",
        ),
    ],
    ids=["region", "service"],
)
def test_what_the_catalog_lacks_is_refused_before_anything_is_made(
    engine, cloud, region, inside, says
):
    with pytest.raises(Exception, match=says):
        engine.begin(source(region, inside))
    assert networks(cloud) == [[], []]


def test_one_that_heat_made_is_imported(server, project, stack):
    heat = InHeat(project, stack.name, template=template(resources("RegionTwo")))
    heat.wait("CREATE_COMPLETE")
    assert networks(project) == [["outer"], MADE]
    report = imports(server, project, stack.name)[stack.name]
    assert report["changes"] == report["drifted"] == report["left_out"] == []
    stack.id = heat.id
    assert stack.plan() == {} == stack.drift()
    stack.down()
    assert networks(project) == [[], []]


def test_nothing_moves_into_it(engine, cloud):
    engine.up(source("RegionTwo"))
    moved = resources("RegionTwo", INSIDE + "own: {type: OS::Neutron::Net}")
    del moved["own"]
    with pytest.raises(Invalid, match="would enter or leave a nested stack that names its region"):
        engine.begin(json.dumps(template(moved, moved=[{"from": "own", "to": "far.own"}])))
