"""Neutron's rules about names, addresses and what is in use."""

import ipaddress
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stoker.plugin import Failure, Gone
from stoker.providers.local.model import records, subnets
from tests.providers.local.rig import WEB


def test_what_another_stack_uses_is_refused_by_name(rig):
    net, subnet = rig.network("10.1.0.0/24")
    group = rig.create("SecurityGroup", name="web")
    port = rig.create("Port", network=net.id, security_groups=["web"])
    rig.server("other", name="db", networks=[{"network": net.id}], security_groups=["web"])
    rig.server("other", name="db", networks=[{"port": port.id}])
    for resource in (net, subnet, group, port):
        with pytest.raises(Failure, match='the server "db" of the stack "other"'):
            resource.do("delete")
        assert resource.observe() != Gone()


def test_names_belong_to_a_project_unless_the_network_is_shared(rig):
    net = rig.create("Net", name="lan")
    rig.create("Subnet", network="lan", cidr="10.1.0.0/24")
    assert rig.create("Port", "s", "other", network="lan")["network_id"] != net.id
    assert rig.create("Port", "s", "other", network=net.id)["network_id"] != net.id
    net.update(shared=True)
    assert rig.create("Port", "s", "other", network="lan")["network_id"] == net.id
    intruder = rig.define("Net", "s", "other")
    intruder.ctx.id = net.id
    assert intruder.do("delete").observe() == Gone() != net.observe()


def test_an_ambiguous_name_lists_its_matches(rig):
    ids = [rig.create("Net", name="lan").id for _ in range(2)]
    with pytest.raises(Failure, match=".*".join(ids)):
        rig.create("Port", network="lan")


def test_a_stand_in_lasts_until_its_last_user_goes(rig):
    one, other = (rig.create("Port", stack, network="lan") for stack in ("one", "other"))
    assert rig.notes.count('made the network "lan"') == 1
    one.do("delete")
    assert other.observe().attributes["network"]["name"] == "lan"
    other.do("delete")
    assert rig.cloud.ledger.read().by_id == {}


def test_a_fixed_address_moves_to_a_replacement_port_and_back(rig):
    net, _ = rig.network("10.1.0.0/24")
    wanted = {"network": net.id, "fixed_ips": [{"ip_address": "10.1.0.2"}]}
    old = rig.create("Port", **wanted)
    with pytest.raises(Failure, match=re.escape("10.1.0.2 is in use")):
        rig.create("Port", **wanted)
    old.do("release").do("release")
    assert rig.create("Port", network=net.id)["fixed_ips"][0]["ip_address"] == "10.1.0.3"
    new = rig.create("Port", **wanted)
    mac = old["mac_address"]
    new.do("delete")
    old.do("restore")
    assert (old["fixed_ips"], old["mac_address"]) == (new["fixed_ips"], mac)


@pytest.mark.parametrize("how", ["port", "fixed_ip"])
def test_an_address_moves_to_a_replacement_server_and_back(rig, how):
    net, _ = rig.network("10.1.0.0/24")
    client = rig.server(networks=[{"network": net.id, "fixed_ip": "10.1.0.50"}])
    if how == "port":
        networks = [{"port": rig.create("Port", network=net.id).id}]
    else:
        networks = [{"network": net.id, "fixed_ip": "10.1.0.2"}]
    old = rig.server(name="old", networks=networks, user_data=WEB).serving()
    assert client.get("10.1.0.2", 10) == "old"
    assert old.kind.collides(old.props, old.props)
    old.do("release")
    new = rig.server(name="new", networks=networks, user_data=WEB).serving()
    assert client.get("10.1.0.2", 4) == "new"
    new.do("delete")
    old.do("restore")
    assert client.get("10.1.0.2", 4) == "old"


@pytest.mark.parametrize(
    ("kind", "properties", "message"),
    [
        ("Subnet", {"network": "lan", "cidr": "10.1.0.128/25"}, "overlaps 10.1.0.0/24"),
        ("Subnet", {"network": "lan", "cidr": "127.0.0.0/24"}, "reserved"),
        ("Subnet", {"network": "lan", "cidr": "fd00::/64"}, "set ip_version"),
        ("Subnet", {"network": "lan", "cidr": "10.2.0.0/24", "gateway_ip": "10.3.0.1"}, "gateway"),
        (
            "Subnet",
            {"network": "lan", "cidr": "10.2.0.0/24", "dns_nameservers": ["a\nb"]},
            "not an IP",
        ),
        ("Port", {"network": "lan", "fixed_ips": [{"ip_address": "10.2.0.9"}]}, "any subnet"),
        ("Port", {"network": "lan", "fixed_ips": [{"ip_address": "fd00::1%a b"}]}, "not an IP"),
        ("Port", {"network": "lan", "fixed_ips": [{}] * 254}, "no free address"),
        ("Port", {"network": "lan", "mac_address": "01:00:00:00:00:01"}, "single host"),
        (
            "Port",
            {"network": "lan", "port_security_enabled": False, "security_groups": ["a"]},
            "off",
        ),
        (
            "SecurityGroup",
            {"rules": [{"port_range_min": 1, "port_range_max": 2}]},
            "rules.0: a range",
        ),
        ("SecurityGroup", {"rules": [{"remote_ip_prefix": "::/0"}]}, "ethertype: IPv6"),
        ("FloatingIP", {"floating_network": "public", "port_id": "nope"}, 'no port "nope"'),
        ("KeyPair", {"name": "key", "public_key": "other"}, "already exists"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_trace(rig, kind, properties, message):
    rig.create("Net", name="lan")
    rig.create("Subnet", network="lan", cidr="10.1.0.0/24")
    rig.create("KeyPair", name="key", public_key="ssh-ed25519 AAAA")
    before = set(rig.cloud.ledger.read().by_id)
    with pytest.raises(Failure, match=message):
        rig.create(kind, **properties)
    assert set(rig.cloud.ledger.read().by_id) == before


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(prefix=st.integers(26, 32), choice=st.none() | st.integers(0, 63))
def test_a_subnet_gives_out_each_host_but_its_gateway_exactly_once(prefix, choice):
    hosts = list(ipaddress.ip_network(f"10.0.0.0/{prefix}").hosts())
    gateway = None if choice is None else hosts[choice % len(hosts)]
    subnet = records.Subnet(id="", project="", network="", cidr=f"10.0.0.0/{prefix}")
    subnets.lay_out(subnet, gateway, ())
    taken = []
    while address := subnets.free_address(subnet, taken, ""):
        taken.append(address)
    assert taken == [str(host) for host in hosts if host != gateway]


def test_an_association_is_gone_once_its_floating_ip_leads_to_another_server(rig):
    first, second, outer = rig.server(), rig.server(), rig.create("NovaFloatingIP")
    link = rig.create("NovaAssociation", floating_ip=outer.id, server_id=first.id)
    assert link.observe() != Gone()
    rig.create("NovaAssociation", floating_ip=outer.id, server_id=second.id)
    assert link.observe() == Gone()
