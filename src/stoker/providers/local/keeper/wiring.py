"""From the records, what each device's network namespace should hold. No I/O."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from stoker.providers.local.keeper import firewall
from stoker.providers.local.keeper.egress import Egress
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.records import (
    Balancer,
    Network,
    Port,
    Route,
    Router,
    Server,
    Subnet,
)
from stoker.providers.local.model.subnets import address, block


@dataclass(frozen=True)
class Link:
    """One interface: a veth pair between a device and its network's bridge."""

    port: str
    name: str
    network: str
    mac: str
    up: bool
    addresses: tuple[str, ...]
    """Each with its prefix length."""
    routes: tuple[str, ...]

    @property
    def cable(self) -> tuple[str, ...]:
        """What cannot change without making the pair again."""
        return (self.port, self.name, self.network, self.mac)


@dataclass(frozen=True)
class WayOut:
    source: str
    routed: tuple[str, ...]
    """The ranges that the server's routers lead to, which stay inside the cloud."""


@dataclass(frozen=True)
class Device:
    routes_traffic: bool
    links: tuple[Link, ...]
    ruleset: str
    way_out: WayOut | None = None


def devices(records: Records, egress: Egress | None = None) -> dict[str, Device]:
    plugged: dict[str | None, list[Port]] = defaultdict(list)
    for port in sorted(records.all(Port), key=lambda port: port.slot):
        plugged[port.device].append(port)
    groups = firewall.Groups(records)
    desired = {}
    for server in records.all(Server):
        order = {each["port"]: place for place, each in enumerate(server.interfaces)}
        links = [_link(records, port, order.get(port.id, 0), True) for port in plugged[server.id]]
        live = [port for port, link in zip(plugged[server.id], links, strict=True) if link.up]
        live.sort(key=lambda port: order.get(port.id, 0))
        sources = ((port, ip) for port in live for ip in port.addresses if ":" not in ip)
        if egress and (source := next(sources, None)):
            rules = groups.ruleset(plugged[server.id], (source[0], egress))
            way_out = WayOut(source[1], _routed(records, live, plugged))
            desired[server.id] = Device(False, tuple(links), rules, way_out)
        else:
            desired[server.id] = Device(False, tuple(links), groups.ruleset(plugged[server.id]))
    for router in records.all(Router):
        extra = [[r.destination, r.nexthop] for r in records.where(Route, router=router.id)]
        links = [_link(records, port, 0, router.up, extra) for port in plugged[router.id]]
        uplink = records.get(Port, router.gateway_port) if router.snat else None
        desired[router.id] = Device(True, tuple(links), firewall.router_ruleset(uplink))
    for balancer in records.all(Balancer):
        links = [_link(records, port, port.slot, True) for port in plugged[balancer.id]]
        desired[balancer.id] = Device(False, tuple(links), firewall.router_ruleset(None))
    return desired


def _routed(
    records: Records, ports: Sequence[Port], plugged: Mapping[str | None, Sequence[Port]]
) -> tuple[str, ...]:
    networks = {port.network for port in ports}
    routers = {
        router.id
        for router in records.all(Router)
        if any(port.network in networks for port in plugged[router.id])
    }
    subnets = (each for key in routers for port in plugged[key] for each in port.addresses.values())
    ranges = {records.need(Subnet, subnet).cidr for subnet in subnets}
    ranges |= {route.destination for route in records.all(Route) if route.router in routers}
    ranges.discard("0.0.0.0/0")
    return tuple(sorted(str(block(each)) for each in ranges if ":" not in each))


def _link(
    records: Records, port: Port, place: int, device_up: bool, own: list[list[str]] | None = None
) -> Link:
    """A server's first interface has the best routes. A router has only its `own`."""
    addresses, routes = [], {}
    for ip, subnet_id in port.addresses.items():
        subnet = records.need(Subnet, subnet_id)
        cidr = block(subnet.cidr)
        addresses.append(f"{ip}/{cidr.prefixlen}")
        everywhere = "0.0.0.0/0" if cidr.version == 4 else "::/0"
        default = [[everywhere, subnet.gateway]] if subnet.gateway else []
        for destination, via in default + subnet.routes if own is None else own:
            # As a DHCP client would, skip a route whose next hop is not on the link.
            if address(via) in cidr and via not in port.addresses:
                routes[destination] = f"{destination} via {via} metric {100 + place}"
    up = device_up and port.up and records.need(Network, port.network).up
    name = firewall.interface_name(port)
    return Link(port.id, name, port.network, port.mac, up, tuple(addresses), (*routes.values(),))
