"""Making sense of what a cloud says. The types themselves are tested in tests/testcloud."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stoker.plugin.catalog import Catalog, deployable
from stoker.providers.openstack.fields import respelled
from stoker.providers.openstack.refusals import (
    Busy,
    Changing,
    Misrouted,
    NoAnswer,
    Refusal,
    classify,
)
from stoker.providers.openstack.shared_reads import SharedReads
from stoker.providers.openstack.types.security_group import traffic


def test_every_type_of_the_local_cloud_is_made_on_openstack_from_the_same_schema():
    local, real = Catalog.installed("local"), Catalog.installed("any other")
    assert local.names() == real.names()
    assert [n for n in real.names() if not deployable(real.get(n))] == ["OS::Aodh::Alarm"]
    assert all(local.get(name).Properties is real.get(name).Properties for name in real.names())


@pytest.mark.parametrize(
    ("status", "body", "kind", "says"),
    [
        (
            409,
            {"faultstring": "Load Balancer 1 is immutable and cannot be updated."},
            Changing,
            "busy",
        ),
        (409, {"NeutronError": {"type": "OverQuota", "message": "Too many."}}, Refusal, "quota"),
        (
            409,
            {"NeutronError": {"type": "SubnetInUse", "message": "Has ports."}},
            Busy,
            "Has ports.",
        ),
        (409, {"conflictingRequest": {"message": "Key exists."}}, Refusal, "Key exists."),
        (400, {"errors": {"errors": [{"message": "bad ttl"}]}}, Refusal, "bad ttl"),
        (504, "<html><h1>Gateway Timeout</h1></html>", NoAnswer, "not available"),
        (400, "<html><h1>No such</h1>\n image</html>", Refusal, "No such image"),
        (404, "<html><h1>No such</h1>\n image</html>", Misrouted, "No such image"),
        (400, [[[None]]], Refusal, "the status 400"),
    ],
)
def test_an_error_is_told_to_be_passing_or_final(status, body, kind, says):
    error = classify("Service", status, body if type(body) is str else json.dumps(body), "")
    assert type(error) is kind and says in str(error)


@pytest.mark.parametrize(("header", "seconds"), [("7", 7), ("9999", 300), ("Friday", None)])
def test_retry_after_is_heeded_within_reason(header, seconds):
    assert classify("Service", 429, "", header).seconds == seconds


@given(st.ip_addresses(v=6), st.integers(1, 127))
def test_an_address_is_read_in_the_templates_spelling(address, length):
    wanted = {"a": [address.exploded.upper()], "b": f"{address.exploded}/{length}"}
    real = {"a": [str(address)], "b": f"{address}/{length}", "c": "theirs"}
    assert respelled(real, wanted) == wanted | {"c": "theirs"}
    assert respelled(["10.0.0.1"], wanted) == ["10.0.0.1"]


def test_rules_are_the_same_only_if_they_allow_the_same():
    def allows(**rule):
        return traffic({"direction": "ingress", "ethertype": "IPv4", "protocol": "tcp", **rule})

    everything = {"port_range_min": 1, "port_range_max": 65535, "remote_ip_prefix": "0.0.0.0/0"}
    assert allows() == allows(protocol="6", **everything)
    others = [
        {"protocol": "udp"},
        {"port_range_min": 1},
        {"remote_ip_prefix": "0.0.0.0/1"},
        {"remote_group_id": "g"},
    ]
    assert len({allows(), *(allows(**rule) for rule in others)}) == 5


def test_a_read_is_shared_only_by_those_who_asked_before_it_began():
    shared_reads, reads, go = SharedReads(), [], threading.Event()

    def read():
        reads.append(go.wait(10))
        return len(reads)

    with ThreadPoolExecutor(8) as pool:
        answers = [pool.submit(shared_reads.share, "ports", 0, read) for _ in range(20)]
        go.set()
    assert {each.result() for each in answers} == {1}
    assert shared_reads.share("ports", float("inf"), read) == 2
