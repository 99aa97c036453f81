import json

import pytest

from tests.support.addresses import addresses
from tests.support.stack import Stack

THEIRS = ("theirs", "192.0.2.99")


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
