"""Null, empty and absent properties, with what Heat makes of them. Both clouds must do the same."""

from typing import Any, NamedTuple

from stoker.engine.service.requests import Options
from tests.support.stack import template

ABSENT = object()
NET = {"get_resource": "net"}
POOLS = [{"start": "10.7.0.10", "end": "10.7.0.20"}]
NEARLY_ALL = [{"start": "10.7.0.2", "end": "10.7.0.254"}]
ALL = [{"start": "10.7.0.1", "end": "10.7.0.254"}]
ROUTES = [{"destination": "10.9.0.0/24", "nexthop": "10.7.0.9"}]


class Case(NamedTuple):
    """A property's value in a create and then in an update, and a field of `show` after each."""

    type: str
    name: str
    values: tuple[Any, Any]
    shown: tuple[Any, Any]
    field: str = ""


CASES = [
    Case("Neutron::Subnet", "gateway_ip", (None, ABSENT), (None, None)),
    Case("Neutron::Subnet", "gateway_ip", (None, ""), (ALL, ALL), "allocation_pools"),
    Case("Neutron::Subnet", "gateway_ip", (ABSENT, None), ("10.7.0.1", None)),
    Case("Neutron::Subnet", "gateway_ip", (ABSENT, ""), ("10.7.0.1", None)),
    Case("Neutron::Subnet", "gateway_ip", ("10.7.0.5", None), ("10.7.0.5", None)),
    Case("Neutron::Subnet", "gateway_ip", ("10.7.0.5", ABSENT), ("10.7.0.5", None)),
    Case("Neutron::Subnet", "gateway_ip", (ABSENT, ""), (NEARLY_ALL,) * 2, "allocation_pools"),
    Case("Neutron::Subnet", "allocation_pools", (POOLS, ABSENT), (POOLS, [])),
    Case("Neutron::Subnet", "allocation_pools", (POOLS, []), (POOLS, [])),
    Case("Neutron::Subnet", "allocation_pools", (ABSENT, None), (NEARLY_ALL, [])),
    Case("Neutron::Subnet", "allocation_pools", (None, POOLS), (NEARLY_ALL, POOLS)),
    Case("Neutron::Subnet", "host_routes", (ROUTES, None), (ROUTES, [])),
    Case("Neutron::Subnet", "dns_nameservers", (["10.7.0.9"], None), (["10.7.0.9"], [])),
    Case("Neutron::Subnet", "enable_dhcp", (False, None), (False, True)),
    Case("Neutron::Subnet", "name", ("a", None), ("a", "")),
    Case("Neutron::Net", "name", ("", "a"), ("", "a")),
    Case("Neutron::Net", "port_security_enabled", (None, True), (False, True)),
    Case("Neutron::Net", "port_security_enabled", (ABSENT, None), (True, False)),
    Case("Neutron::Net", "tags", (["a"], None), (["a"], [])),
    Case("Neutron::Port", "security_groups", (None, []), ([], [])),
    Case("Neutron::Port", "port_security_enabled", (None, True), (False, True)),
    Case("Neutron::Port", "name", (None, "a"), ("", "a")),
    Case("Neutron::Router", "name", ("a", ""), ("a", "")),
    Case("Neutron::SecurityGroup", "stateful", (None, True), (False, True)),
    Case("Neutron::SecurityGroup", "description", ("a", ABSENT), ("a", "its own")),
    Case("Neutron::SecurityGroup", "description", (ABSENT, None), ("its own", "")),
    Case("Neutron::SecurityGroupRule", "port_range_min", (None, ABSENT), (0, None)),
    Case("Cinder::Volume", "name", ("a", ABSENT), ("a", "a")),
    Case("Cinder::Volume", "metadata", ({"a": "b"}, None), ({"a": "b"}, {})),
]


def source(step):
    resources = {"net": {"type": "OS::Neutron::Net"}, "sg": {"type": "OS::Neutron::SecurityGroup"}}
    outputs = {}
    for number, case in enumerate(CASES):
        properties = {
            "Neutron::Subnet": {"network": {"get_resource": f"net{number}"}, "cidr": "10.7.0.0/24"},
            "Neutron::Port": {"network": NET},
            "Neutron::SecurityGroupRule": {
                "security_group": {"get_resource": "sg"},
                "protocol": "icmp",
            },
            "Cinder::Volume": {"size": 1},
        }.get(case.type, {})
        if case.type == "Neutron::Subnet":
            resources[f"net{number}"] = {"type": "OS::Neutron::Net"}
        if case.values[step] is not ABSENT:
            properties[case.name] = case.values[step]
        name = _name(number, case)
        resources[name] = {"type": f"OS::{case.type}", "properties": properties}
        resources[name]["description"] = "its own"
        outputs[name] = {"value": {"get_attr": [name, "show", case.field or case.name]}}
    return template(resources, outputs=outputs)


def expected(step):
    return {_name(number, case): case.shown[step] for number, case in enumerate(CASES)}


def _name(number, case):
    return f"{case.name}{number}"


def subnet(more="", **given):
    """One subnet, and perhaps more resources after it."""
    found = template(f"net: {{type: OS::Neutron::Net}}\n{more}")
    properties = {"network": NET, "cidr": "10.7.0.0/24", **given}
    found["resources"]["subnet"] = {"type": "OS::Neutron::Subnet", "properties": properties}
    layout = [{"get_attr": ["subnet", name]} for name in ("gateway_ip", "allocation_pools")]
    return found | {"outputs": {"layout": {"value": layout}}}


def check_that_undoing_keeps_the_layout(engine):
    """Neither a rollback nor going back after a refusal leaves a subnet without its defaults."""
    usual = engine.up(subnet())
    assert usual == {"layout": ["10.7.0.1", NEARLY_ALL]}
    fails = "late: {type: OS::Heat::TestResource, depends_on: subnet, properties: {fail: true}}"
    given = {"gateway_ip": "10.7.0.5", "allocation_pools": POOLS}
    engine.up(subnet(fails, **given), options=Options(rollback=True), ends="ROLLBACK_COMPLETE")
    assert engine.look() == usual
    refused = subnet(gateway_ip="10.7.0.15", allocation_pools=POOLS)
    engine.up(refused, options=Options(rollback=False), ends="UPDATE_FAILED")
    assert engine.up(subnet()) == usual
    assert engine.up(subnet(**given)) == {"layout": ["10.7.0.5", POOLS]}
    assert engine.up(subnet()) == {"layout": [None, []]}
    assert engine.up(subnet(gateway_ip="auto")) == {"layout": ["10.7.0.1", []]}


def check_that_rewriting_networks_swaps_no_addresses(engine, **server):
    def with_networks(*networks):
        found = subnet(allocation_pools=POOLS)
        found["resources"]["server"] = {
            "type": "OS::Nova::Server",
            "depends_on": "subnet",
            "properties": {**server, "networks": list(networks)},
        }
        return found | {"outputs": {"it": {"value": {"get_attr": ["server", "addresses", NET]}}}}

    on_net, on_subnet = {"network": NET}, {"subnet": {"get_resource": "subnet"}}
    first = engine.up(with_networks(on_net, on_net | {"fixed_ip": "10.7.0.33"}, on_subnet))["it"]
    assert len(first) == 3 and first[1]["addr"] == "10.7.0.33"
    assert first[0]["subnets"][0]["cidr"] == "10.7.0.0/24"
    assert first[0]["network"]["id"] == engine.instance("net").physical_id
    assert engine.up(with_networks(on_subnet, on_net, on_net | on_subnet))["it"] == first
    assert engine.look()["it"] == first
