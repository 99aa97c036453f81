"""OS::Neutron::Subnet."""

from __future__ import annotations

import contextlib
import ipaddress
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from stoker.plugin import (
    AllowedValues,
    Attribute,
    CustomConstraint,
    Problem,
    Range,
    ResourceType,
    Schema,
    Sibling,
    Siblings,
    prop,
)
from stoker.providers.schemas.conflicts import at_most_one, exactly_one
from stoker.providers.schemas.ordering import entries, meaning, named
from stoker.providers.schemas.references import an_id

_ADDRESS = [CustomConstraint("ip_addr")]
_CIDR = [CustomConstraint("net_cidr")]
_IPV6_MODES = [AllowedValues(["dhcpv6-stateful", "dhcpv6-stateless", "slaac"])]

NO_GATEWAY = ("", "~")
"""The values of `gateway_ip` that ask for none."""


class AllocationPool(Schema):
    start: str = prop("The first address.", constraints=_ADDRESS)
    end: str = prop("The last address.", constraints=_ADDRESS)


class HostRoute(Schema):
    destination: str = prop("The network to reach.", constraints=_CIDR)
    nexthop: str = prop("The address to send through.", constraints=_ADDRESS)


class SubnetProperties(Schema):
    network: str = an_id(
        "The network that it is on.", "neutron.network", replaces=True, formerly=["network_id"]
    )
    subnetpool: str | None = an_id(
        "The pool to take a range from, in place of cidr.", "neutron.subnetpool", replaces=True
    )
    prefixlen: int | None = prop(
        "The prefix length to ask of the pool.", replaces=True, constraints=[Range(0)]
    )
    cidr: str | None = prop("Its range of addresses.", replaces=True, constraints=_CIDR)
    value_specs: dict[str, Any] = prop("More fields for the request to Neutron.", default={})
    name: str | None = prop("The subnet's name.", null_is_empty=True)
    ip_version: int = prop("4 or 6.", default=4, replaces=True, constraints=[AllowedValues([4, 6])])
    dns_nameservers: list[Any] = prop("The name servers that its hosts use.", default=[])
    gateway_ip: str | None = prop(
        "The gateway: by default the first address, and none if empty.", null_is_empty=True
    )
    enable_dhcp: bool = prop("Whether DHCP is served.", default=True)
    allocation_pools: list[AllocationPool] | None = prop(
        "The ranges that ports draw from.", null_is_empty=True
    )
    tenant_id: str | None = prop("The project that owns it.", replaces=True)
    host_routes: list[HostRoute] | None = prop("More routes for its hosts.")
    ipv6_ra_mode: str | None = prop(
        "What its routers advertise.", replaces=True, constraints=_IPV6_MODES
    )
    ipv6_address_mode: str | None = prop(
        "How its hosts get IPv6 addresses.", replaces=True, constraints=_IPV6_MODES
    )
    segment: str | None = an_id("The network segment that it is on.", "neutron.segment")
    tags: list[str] | None = prop("Its tags.")


class Subnet(ResourceType):
    """A range of IP addresses on a network."""

    Properties = SubnetProperties
    carries_traffic = True
    attributes: ClassVar[Mapping[str, Attribute]] = {
        "name": Attribute("Its name.", "string"),
        "network_id": Attribute("The id of its network.", "string"),
        "tenant_id": Attribute("The project that owns it.", "string"),
        "allocation_pools": Attribute("The ranges that ports draw from.", "list"),
        "gateway_ip": Attribute("The gateway's address.", "string"),
        "host_routes": Attribute("More routes for its hosts.", "list"),
        "ip_version": Attribute("4 or 6.", "string"),
        "cidr": Attribute("Its range of addresses.", "string"),
        "dns_nameservers": Attribute("The name servers that its hosts use.", "list"),
        "enable_dhcp": Attribute("Whether DHCP is served.", "string"),
        "show": Attribute("The subnet, as the cloud describes it.", "map"),
    }

    def check(self, props: SubnetProperties) -> Iterable[Problem]:
        yield from exactly_one(props, "subnetpool", "cidr")
        if props.has("prefixlen") and props.prefixlen:
            yield from at_most_one(props, "cidr", "prefixlen")
        modes = [name for name in ("ipv6_ra_mode", "ipv6_address_mode") if props.has(name)]
        if modes and props.ip_version == 4:
            yield Problem(modes[0], f"{modes[0]} is only for IPv6", "add ip_version: 6")
        if len(modes) == 2 and props.ipv6_ra_mode != props.ipv6_address_mode:
            yield Problem(modes[1], "ipv6_ra_mode and ipv6_address_mode must be the same")
        if props.gateway_ip is not None and props.gateway_ip not in (*NO_GATEWAY, "auto"):
            try:
                ipaddress.ip_address(props.gateway_ip)
            except ValueError:
                yield Problem("gateway_ip", "gateway_ip is not an IP address")

    def claims(self, props: SubnetProperties) -> Iterable[str]:
        return [f"subnet on {props.network}"] if props.has("cidr") else ()

    def collides(self, props: SubnetProperties, old: SubnetProperties) -> bool:
        if not (props.has("cidr") and old.has("cidr")) or props.network != old.network:
            return False
        new, before = (ipaddress.ip_network(str(p.cidr), strict=False) for p in (props, old))
        return new.overlaps(before)

    def is_occupied_by(self, attributes: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
        """By a port, or by a server with a port of its own."""
        network, by_network = attributes.get("network_id"), other.get("addresses")
        if network and other.get("network_id") == network:
            held = entries(other.get("fixed_ips"), "ip_address")
        else:
            held = entries(by_network.get(network), "addr") if type(by_network) is dict else []
        with contextlib.suppress(ValueError):
            block = ipaddress.ip_network(str(attributes.get("cidr")), strict=False)
            return any(ipaddress.ip_address(each) in block for each in held)
        return False

    def implicit_dependencies(self, me: Sibling, siblings: Siblings) -> Iterable[str]:
        return named("OS::Neutron::Net", meaning(me, "network"), siblings)
