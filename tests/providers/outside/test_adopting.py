import json

import pytest

from tests.support.addresses import addresses
from tests.support.stack import Stack, template

THEIRS = ("theirs", "192.0.2.99")
BOOKED = """
pool: {type: Stoker::IPAM::Pool, properties: {cidr: 192.0.2.0/24, name: shared}}
address: {type: Stoker::IPAM::Address, properties: {pool: {get_resource: pool}}}
"""


@pytest.fixture
def site(knot, stoker):
    (folder := stoker.folder / "operator").mkdir()
    connections = {"dns": knot.settings | {"open": True}}
    (folder / "site.yaml").write_text(json.dumps({"connections": connections}))
    return stoker.serve("--environment-dir", folder)


def abandoned(site):
    source, zone = addresses(1, cidr="192.0.2.0/24", name="shared"), {"get_resource": "zone"}
    for name, (kind, properties) in {
        "zone": ("DNS::Zone", {"name": "example.org", "connection": "dns"}),
        "set": (
            "DNS::RecordSet",
            {"zone": zone, "name": "a1", "type": "A", "records": [THEIRS[1]]},
        ),
        "link": (
            "Relationship::named_in",
            {"source": "s", "target": zone, "name": "b1", "source_address": "192.0.2.8"},
        ),
    }.items():
        source["resources"][name] = {"type": f"Stoker::{kind}", "properties": properties}
    (stack := Stack(site.native())).up(source)
    return site.http().delete(f"/stacks/{stack.name}/{stack.id}/abandon").text


def adopted(site, data, ends):
    stack = Stack(site.native())
    body = {"stack_name": stack.name, "adopt_stack_data": data, "disable_rollback": True}
    stack.id = site.http().post("/stacks", json=body).json()["stack"]["id"]
    stack.wait(ends)
    return stack


def test_what_is_abandoned_is_adopted_and_then_deleted(knot, site):
    stack = adopted(site, abandoned(site), "COMPLETE")
    assert stack.wait() == {"addresses": ["192.0.2.1"]} and stack.drift() == {}
    stack.down()
    assert knot.addresses() == [THEIRS]
    again = Stack(site.native()).up(addresses(1, cidr="192.0.2.0/24", name="shared"))
    assert again == {"addresses": ["192.0.2.1"]}


@pytest.mark.parametrize("name", ["a1", "b1"])
def test_adopting_takes_no_name_of_others(knot, site, name):
    stack = adopted(site, abandoned(site).replace(f'"{name}"', '"theirs"'), "FAILED")
    assert "left alone" in stack.show()["reason"]
    stack.down()
    assert knot.dig("theirs.example.org") == [THEIRS[1]]


def test_what_is_owned_outside_stays_owned_through_a_move_and_passes_over(knot, site):
    def records(name, moved=(), **keys):
        source = template(BOOKED, moved=moved, outputs={"it": {"value": address}})
        zone = {"name": "example.org", "connection": "dns"}
        own = {"zone": {"get_resource": "zone"}, "name": "a1", "type": "A", "records": [THEIRS[1]]}
        source["resources"] |= {
            "zone": {"type": "Stoker::DNS::Zone", "properties": zone},
            name: {"type": "Stoker::DNS::RecordSet", "properties": own},
        }
        for each, written in source["resources"].items():
            written |= {key: value(each) for key, value in keys.items()}
        return source

    address = {"get_attr": ["address", "address"]}
    first, second = Stack(site.native()), Stack(site.native())
    first.up(records("set"))
    first.up(records("www", [{"from": "set", "to": "www"}], deletion_policy=lambda _: "Retain"))
    assert first.drift() == {}
    assert second.up(records("www", adopt=first.ids().get)) == {"it": "192.0.2.1"}
    first.down()
    assert knot.dig("a1.example.org") == [THEIRS[1]] and second.drift() == {}
    second.down()
    assert knot.addresses() == [THEIRS]
