"""From the records, what each device's network namespace should hold. No I/O."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from stoker.providers.local.keeper import firewall
from stoker.providers.local.model.records import (
    Balancer,
    Network,
    Port,
    Records,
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
class Device:
    routes_traffic: bool
    links: tuple[Link, ...]
    ruleset: str


def devices(records: Records) -> dict[str, Device]:
    plugged: dict[str | None, list[Port]] = defaultdict(list)
    for port in sorted(records.all(Port), key=lambda port: port.slot):
        plugged[port.device].append(port)
    groups = firewall.Groups(records)
    wanted = {}
    for server in records.all(Server):
        order = {each["port"]: place for place, each in enumerate(server.interfaces)}
        links = [_link(records, port, order.get(port.id, 0), True) for port in plugged[server.id]]
        wanted[server.id] = Device(False, tuple(links), groups.ruleset(plugged[server.id]))
    for router in records.all(Router):
        links = [_link(records, port, None, router.up) for port in plugged[router.id]]
        uplink = records.get(Port, router.gateway_port) if router.snat else None
        wanted[router.id] = Device(True, tuple(links), firewall.router_ruleset(uplink))
    for balancer in records.all(Balancer):
        links = [_link(records, port, port.slot, True) for port in plugged[balancer.id]]
        wanted[balancer.id] = Device(False, tuple(links), firewall.router_ruleset(None))
    return wanted


def _link(records: Records, port: Port, place: int | None, device_up: bool) -> Link:
    """A server's first interface has the best routes. A router, with no `place`, has none."""
    addresses, routes = [], {}
    for ip, subnet_id in port.addresses.items():
        subnet = records.need(Subnet, subnet_id)
        cidr = block(subnet.cidr)
        addresses.append(f"{ip}/{cidr.prefixlen}")
        everywhere = "0.0.0.0/0" if cidr.version == 4 else "::/0"
        default = [[everywhere, subnet.gateway]] if subnet.gateway else []
        for destination, via in default + subnet.routes:
            # As a DHCP client would, skip a route whose next hop is not on the link.
            if place is not None and address(via) in cidr and via not in port.addresses:
                routes[destination] = f"{destination} via {via} metric {100 + place}"
    up = device_up and port.up and records.need(Network, port.network).up
    name = firewall.interface_name(port)
    return Link(port.id, name, port.network, port.mac, up, tuple(addresses), (*routes.values(),))
