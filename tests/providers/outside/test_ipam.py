import ipaddress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stoker.providers.ipam.ranges import Range
from tests.support.addresses import addresses
from tests.support.stack import Stack


@pytest.mark.parametrize(
    ("cidr", "first"), [("192.0.2.0/24", "192.0.2.1"), ("2001:db8::/48", "2001:db8::1")]
)
def test_stacks_that_share_a_pool_never_get_one_address_twice(served, cidr, first):
    stacks = [Stack(served.native()) for _ in range(4)]
    for each in stacks:
        each.begin(addresses(10, cidr=cidr, name=cidr))
    given = [address for each in stacks for address in each.wait()["addresses"]]
    assert len(set(given)) == 40 and first in given
    for each in stacks:
        each.down()
    assert Stack(served.native()).up(addresses(1, cidr=cidr, name=cidr))["addresses"] == [first]


def test_an_exhausted_pool_says_so_and_can_grow(stack):
    stack.up(addresses(3, cidr="192.0.2.0/30"), ends="FAILED")
    assert "the pool 192.0.2.0/30 has no free address" in stack.show()["reason"]
    given = stack.up(addresses(3, cidr="192.0.2.0/29", exclude=["192.0.2.3-192.0.2.5"]))
    assert sorted(given["addresses"]) == ["192.0.2.1", "192.0.2.2", "192.0.2.6"]


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 9)), max_size=5))
def test_a_range_gives_each_host_that_is_not_excluded(spans):
    offered = Range("10.0.0.0/27", [f"10.0.0.{at}-10.0.0.{at + more}" for at, more in spans])
    expected = [
        str(host)
        for host in ipaddress.ip_network("10.0.0.0/27").hosts()
        if not any(at <= host.packed[3] <= at + more for at, more in spans)
    ]
    assert list(offered) == expected and offered.free(["10.9.9.9"]) == len(expected)


def test_an_address_with_no_pool_can_be_deleted(stack):
    source = addresses(1, cidr="192.0.2.0/24")
    source["resources"]["pool"] = {"type": "OS::Heat::TestResource"}
    stack.up(source, ends="FAILED")
    assert "must be a Stoker::IPAM::Pool" in stack.show()["reason"]
    stack.down()


def test_an_address_is_kept_if_the_one_to_replace_it_is_taken(stack, served):
    def asking(address):
        source = addresses(1, cidr="192.0.2.0/24", name="asked")
        source["resources"]["all"]["properties"]["resource_def"]["properties"]["address"] = address
        return source

    stack.up(asking("192.0.2.5"))
    (other := Stack(served.native())).up(asking("192.0.2.9"))
    stack.up(asking("192.0.2.9"), ends="FAILED")
    other.up(asking("192.0.2.5"), ends="FAILED")
    assert "192.0.2.5 is taken" in other.show()["reason"]
    other.down()
