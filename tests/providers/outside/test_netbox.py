"""Against the NetBox of $NETBOX_URL, or else a stand-in."""

import os

import pynetbox
import pytest

from tests.providers.outside.test_adopting import adopted
from tests.support import netbox as stand_in
from tests.support.addresses import addresses
from tests.support.server import eventually
from tests.support.stack import Stack

CIDR = "198.51.100.0/27"


@pytest.fixture
def netbox(web):
    web.answer = stand_in.NetBox()
    settings = {
        "url": os.environ.get("NETBOX_URL", web.url),
        "token": os.environ.get("NETBOX_TOKEN", stand_in.TOKEN),
    }
    ipam = pynetbox.api(**settings).ipam
    ipam.settings = settings
    ipam.prefixes.create(prefix=CIDR)
    ipam.ip_addresses.create(address="198.51.100.2/27", description="theirs")
    yield ipam
    for table in (ipam.ip_addresses, ipam.ip_ranges, ipam.prefixes):
        for each in list(table.all()):
            each.delete()


def booked(netbox):
    return {int(e.address.split("/")[0].split(".")[3]): e for e in netbox.ip_addresses.all()}


def test_two_stacks_book_around_what_is_there_and_give_back_their_own(netbox, stack, served):
    ends = {"start_address": "198.51.100.4/27", "end_address": "198.51.100.6/27"}
    netbox.ip_ranges.create(**ends, mark_populated=True)
    stacks = [stack, Stack(served.native())]
    for each in stacks:
        each.begin(addresses(4, cidr=CIDR, netbox=netbox.settings))
    given = [int(text.split(".")[3]) for each in stacks for text in each.wait()["addresses"]]
    assert sorted(given) == [1, 3, 7, 8, 9, 10, 11, 12] == sorted(booked(netbox).keys() - {2})
    assert stack.drift() == {}
    for each in stacks:
        each.down()
    assert list(booked(netbox)) == [2]


def test_a_booking_that_is_edited_or_deleted_is_put_back(netbox, stack):
    stack.up(addresses(1, "www.example.org", cidr=CIDR, netbox=netbox.settings))
    booked(netbox)[1].update({"dns_name": "other", "description": "edited"})
    stack.drift()
    eventually(lambda: booked(netbox)[1].dns_name == "www.example.org", pause=0.2)
    stack.becomes("converged")
    booked(netbox)[1].delete()
    stack.drift()
    eventually(lambda: sorted(booked(netbox)) == [1, 2], pause=0.2)
    stack.down()
    assert list(booked(netbox)) == [2]


@pytest.mark.parametrize(
    ("cidr", "change", "said"),
    [
        (CIDR, {"token": "nbt_abcdefghijkl.wrong"}, "NetBox refuses the credentials"),
        ("203.0.113.0/24", {}, "NetBox has 0 prefixes 203.0.113.0/24"),
    ],
)
def test_a_refusal_is_said(netbox, stack, cidr, change, said):
    stack.up(addresses(1, cidr=cidr, netbox=netbox.settings | change), ends="FAILED")
    assert said in stack.show()["reason"] and list(booked(netbox)) == [2]


@pytest.mark.parametrize("body", ["<html>", [1], {"results": 7}])
def test_nonsense_is_said(web, stack, body):
    web.answer = lambda request: (200, body)
    stack.up(addresses(1, cidr=CIDR, netbox={"url": web.url, "token": "t"}), ends="FAILED")
    assert "not one of NetBox's" in stack.show()["reason"]


def test_a_booking_whose_answer_is_lost_is_not_made_twice(web, stack):
    netbox, lost = stand_in.NetBox(), []
    netbox.make(netbox.tables["prefixes"], {"prefix": CIDR}, f"{web.url}/api/ipam/prefixes/")

    def answer(request):
        given = netbox(request)
        lost.append(request.command)
        return (502, "") if request.command == "POST" or len(lost) == 1 else given

    web.answer = answer
    stack.up(addresses(1, cidr=CIDR, netbox={"url": web.url, "token": stand_in.TOKEN}))
    assert len(netbox.tables["ip-addresses"]) == lost.count("POST") == 1


def test_a_booking_that_is_given_another_address_is_no_longer_its_own(netbox, stack):
    stack.up(addresses(1, cidr=CIDR, netbox=netbox.settings))
    booked(netbox)[1].update({"address": "198.51.100.20/27"})
    stack.drift()
    eventually(lambda: 1 in booked(netbox), pause=0.2)
    stack.down()
    assert sorted(booked(netbox)) == [2, 20]


def test_only_an_abandoned_address_that_exists_is_adopted(netbox, served):
    (first := Stack(served.native())).up(addresses(1, cidr=CIDR, netbox=netbox.settings))
    url = f"/stacks/{first.name}/{first.id}"
    data = served.http().get(f"{url}/export").text

    def refused(data, said):
        before = {number: each.description for number, each in booked(netbox).items()}
        stack = adopted(served, data, "FAILED")
        assert said in stack.show()["reason"]
        stack.down()
        assert {number: each.description for number, each in booked(netbox).items()} == before

    refused(data, "still another resource's")
    served.http().delete(f"{url}/abandon")
    first.wait("DELETE_COMPLETE")
    refused(data.replace("198.51.100.1", "198.51.100.2"), "taken in NetBox by someone else")
    second = adopted(served, data, "COMPLETE")
    assert second.wait() == {"addresses": ["198.51.100.1"]}
    second.down()
    assert list(booked(netbox)) == [2]
    refused(data, "NetBox has no address 198.51.100.1 to adopt")
