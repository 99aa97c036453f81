import socket

import pytest

from tests.support.outside import Knot
from tests.support.server import eventually
from tests.support.stack import Stack, template

THEIRS = ("theirs", "192.0.2.99")


def records(knot, settings=None, **given):
    zone = {"name": "example.org", **knot.settings, **(settings or {})}
    given = {"zone": {"get_resource": "zone"}, "name": "www", "type": "A", **given}
    resources = {
        "zone": {"type": "Stoker::DNS::Zone", "properties": zone},
        "set": {"type": "Stoker::DNS::RecordSet", "properties": {"records": ["192.0.2.1"]} | given},
    }
    return template(resources, convergence={"drift": "repair"})


def test_records_are_made_changed_repaired_and_deleted(knot, stack):
    stack.up(records(knot, records=["192.0.2.1", "192.0.2.2"]))
    assert knot.dig("www.example.org") == ["192.0.2.1", "192.0.2.2"] and stack.drift() == {}
    stack.up(records(knot, records=["192.0.2.2", "192.0.2.3"], ttl=30))
    assert knot.dig("www.example.org") == ["192.0.2.2", "192.0.2.3"] and stack.drift() == {}
    knot.by_hand("delete www.example.org. A 192.0.2.3")
    stack.drift()
    eventually(lambda: knot.dig("www.example.org") == ["192.0.2.2", "192.0.2.3"])
    knot.by_hand("add www.example.org. 30 A 192.0.2.77")
    stack.down()
    assert knot.addresses() == [THEIRS, ("www", "192.0.2.77")]


@pytest.mark.parametrize("given", [{"records": [THEIRS[1]]}, {"type": "CNAME", "records": ["a"]}])
def test_a_name_that_has_others_records_is_left_alone(knot, stack, given):
    stack.up(records(knot, name="theirs", **given), ends="FAILED")
    assert "did not make" in stack.show()["reason"]
    stack.down()
    assert knot.addresses() == [THEIRS]


def test_another_stack_cannot_take_a_name(knot, stack, served):
    stack.up(records(knot))
    (other := Stack(served.native())).up(records(knot), ends="FAILED")
    other.down()
    assert knot.dig("www.example.org") == ["192.0.2.1"]


def test_text_stays_one_value(knot, stack):
    stack.up(records(knot, type="TXT", records=['a "b"; c\nwww A 192.0.2.5']))
    assert knot.dig("www.example.org", "TXT") == ['"a \\"b\\"; c\\010www A 192.0.2.5"']
    assert stack.drift() == {}


@pytest.mark.parametrize(
    ("settings", "given", "said"),
    [
        ({"tsig": {"name": "stoker", "secret": "d3Jvbmc="}}, {}, "refuses the TSIG key"),
        ({"name": "example.com"}, {}, "check the zone's name"),
        ({}, {"records": ["nowhere"]}, "not the data of a record of the type A"),
        ({}, {"name": "www.example.com."}, "is not in the zone"),
    ],
)
def test_a_refusal_is_said_and_writes_nothing(knot, stack, settings, given, said):
    stack.up(records(knot, settings, **given), ends="FAILED")
    assert said in stack.show()["reason"] and knot.addresses() == [THEIRS]


def test_it_waits_for_a_server_that_is_down(knot, stack):
    knot.stop()
    stack.begin(records(knot))
    eventually(lambda: "does not answer" in str([stack.events(), stack.show()]))
    knot.start()
    stack.wait()
    assert knot.dig("www.example.org") == ["192.0.2.1"]


def test_nonsense_is_said(knot, stack):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        stack.begin(records(knot, {"port": listener.getsockname()[1]}))
        with listener.accept()[0] as client:
            client.sendall(b"\0\5hello")
            stack.wait("FAILED")
    assert "answer is not DNS" in stack.show()["reason"]


OURS = [("link", "192.0.2.8"), THEIRS, ("www", "192.0.2.1")]


def linked(knot, settings=None):
    source = records(knot, settings)
    given = {"source": "s", "target": {"get_resource": "zone"}, "name": "link"}
    source["resources"]["link"] = {
        "type": "Stoker::Relationship::named_in",
        "properties": given | {"source_address": "192.0.2.8"},
    }
    return source


@pytest.fixture
def second(tmp_path):
    with Knot(tmp_path) as running:
        yield running


@pytest.mark.parametrize("first_lives", [True, False])
def test_records_follow_their_zone_to_another_server(knot, second, stack, first_lives):
    stack.up(linked(knot))
    first_lives or knot.stop()
    stack.up(linked(second))
    assert second.addresses() == OURS and stack.drift() == {}
    stack.down()
    assert second.addresses() == [THEIRS]
    assert knot.addresses() == [THEIRS] if first_lives else "are left" in str(stack.events())


@pytest.mark.parametrize("comes_back", [True, False])
def test_the_same_records_on_another_server_are_not_its_own(knot, second, stack, comes_back):
    for name, address in OURS:
        second.by_hand(f"add {name}.example.org. 60 A {address}")
    stack.up(linked(knot))
    stack.up(linked(second), ends="FAILED")
    assert "left alone" in stack.show()["reason"]
    if comes_back:
        stack.up(linked(knot))
        assert knot.addresses() == OURS
    stack.down()
    assert second.addresses() == OURS and knot.addresses() == [THEIRS]


def test_a_server_by_another_name_is_the_same_server(knot, stack):
    stack.up(linked(knot))
    stack.up(linked(knot, {"server": "localhost"}))
    assert knot.addresses() == OURS
    stack.down()
    assert knot.addresses() == [THEIRS]
