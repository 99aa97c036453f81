import socket

import pytest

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
