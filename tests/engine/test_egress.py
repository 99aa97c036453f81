"""The policy's own check. No address here is called."""

from ipaddress import ip_network

import pytest

from stoker.engine.runtime.egress import Egress

INSIDE = [
    "127.0.0.1",
    "0.0.0.0",
    "10.1.2.3",
    "100.64.0.1",
    "::1",
    "fd00::1",
    "::ffff:10.1.2.3",
    "64:ff9b::a01:203",
    "2002:a01:203::",
]
NEVER = ["169.254.7.7", "fe80::1", "224.0.0.1", "::ffff:169.254.7.7", "64:ff9b::a9fe:707"]


@pytest.mark.parametrize("address", INSIDE)
def test_strangers_are_kept_from_what_lies_behind_the_server(address):
    assert Egress().refusal(address) is None
    assert "not allowed" in Egress(public_only=True).refusal(address)


def test_the_operator_opens_a_range_and_no_more():
    policy = Egress(public_only=True, allowed=[ip_network("10.1.0.0/16")])
    open_to = [
        a
        for a in ("10.1.2.3", "::ffff:10.1.2.3", "10.2.0.1", "::1", "8.8.8.8")
        if not policy.refusal(a)
    ]
    assert open_to == ["10.1.2.3", "::ffff:10.1.2.3", "8.8.8.8"]


@pytest.mark.parametrize("address", NEVER)
def test_link_local_cannot_be_allowed(address):
    everything = [ip_network("0.0.0.0/0"), ip_network("::/0")]
    assert Egress().refusal(address) and Egress(True, everything).refusal(address)
