"""The real networks: a bridge for each, in one namespace, and a namespace for each device.

The bridges have no addresses, so networks may overlap, and only a router joins two of them.
"""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from stoker.providers.local.keeper.firewall import OUTSIDE
from stoker.providers.local.keeper.identity import Identity
from stoker.providers.local.keeper.kernel import MachineError, NetworkNamespace
from stoker.providers.local.keeper.wiring import Device, Link

_EVERY_DEVICE = {
    "ipv4/conf/all/promote_secondaries": "1",
    "ipv4/conf/all/arp_ignore": "1",
    "ipv6/conf/default/accept_dad": "0",
    "ipv6/conf/default/accept_ra": "0",
    "ipv6/conf/default/keep_addr_on_down": "1",
}


@dataclasses.dataclass
class _Made:
    namespace: NetworkNamespace
    links: dict[tuple[str, ...], Link] = dataclasses.field(default_factory=dict)
    outer_names: dict[tuple[str, ...], str] = dataclasses.field(default_factory=dict)
    matches: Device | None = None
    ruleset: str | None = None


class Fabric:
    def __init__(self, identity: Identity) -> None:
        self._identity = identity
        self._switch = NetworkNamespace.new({"ipv6/conf/default/disable_ipv6": "1"})
        self._bridges: dict[str, str] = {}
        self._made: dict[str, _Made] = {}
        self._numbers = itertools.count()
        self._macs: dict[tuple[str, str], str] = {}
        """The last holder of each address on each network."""
        self.errors: dict[str, str] = {}
        """Why each device could not be set up. One device's failure stops no other."""

    def namespace(self, device_id: str | None) -> NetworkNamespace | None:
        made = self._made.get(device_id or "")
        return made.namespace if made else None

    def apply(self, desired: Mapping[str, Device]) -> None:
        networks = {link.network for device in desired.values() for link in device.links}
        self._unplug(desired, networks)
        for network in networks - self._bridges.keys():
            name = f"net{next(self._numbers)}"
            self._switch.ip([f"link add {name} up type bridge mcast_snooping 0"])
            self._bridges[network] = name
        stale = [
            key
            for key in desired
            if key not in self._made or self._made[key].matches != desired[key]
        ]
        with ThreadPoolExecutor(8) as pool:
            outcomes = pool.map(lambda key: self._wire(key, desired[key]), stale)
            self.errors = {key: error for key, error in zip(stale, outcomes, strict=True) if error}
            moved = self._networks_where_addresses_moved(desired)
            list(pool.map(lambda made: _forget_neighbours(made, moved), self._made.values()))

    def _networks_where_addresses_moved(self, desired: Mapping[str, Device]) -> set[str]:
        now = {
            (link.network, address): link.mac
            for device in desired.values()
            for link in device.links
            for address in link.addresses
        }
        moved = {key[0] for key, mac in now.items() if self._macs.get(key, mac) != mac}
        self._macs = {
            key: mac for key, mac in (self._macs | now).items() if key[0] in self._bridges
        }
        return moved

    def _unplug(self, desired: Mapping[str, Device], networks: set[str]) -> None:
        """First, so that an address or a MAC is never in two places."""
        names = [self._bridges.pop(network) for network in self._bridges.keys() - networks]
        for key, made in list(self._made.items()):
            kept = {link.cable for link in desired[key].links} if key in desired else set()
            if key in self.errors:
                kept = set()  # nobody knows how far it got, so start again
            for cable in made.outer_names.keys() - kept:
                names.append(made.outer_names.pop(cable))
                made.links.pop(cable, None)
        if names:
            # Each deletion takes the kernel tens of milliseconds, however many links are in it.
            self._switch.ip([*(f"link set {name} group 1" for name in names), "link del group 1"])
        self._made = {key: made for key, made in self._made.items() if key in desired}

    def _wire(self, key: str, device: Device) -> str | None:
        try:
            if key not in self._made:
                self._made[key] = _Made(self._new_namespace(device))
            made = self._made[key]
            made.matches = None
            if made.ruleset != device.ruleset:
                made.namespace.nft(device.ruleset)
                made.ruleset = device.ruleset
            for link in device.links:
                if made.links.get(link.cable) != link:
                    self._connect(made, link)
            made.matches = device
        except (MachineError, OSError) as error:
            return str(error)
        return None

    def _new_namespace(self, device: Device) -> NetworkNamespace:
        first, count = self._identity.first, self._identity.count
        forwarding = str(int(device.routes_traffic))
        settings = _EVERY_DEVICE | {
            "ipv4/ip_forward": forwarding,
            "ipv6/conf/all/forwarding": forwarding,
            # A server's root has no power over this namespace, but must serve port 80 and ping.
            "ipv4/ip_unprivileged_port_start": "0",
            "ipv4/ping_group_range": f"{first} {first + count - 1}",
        }
        namespace = NetworkNamespace.new(settings)
        namespace.ip(["link set lo up", f"route add local {OUTSIDE} dev lo"])
        return namespace

    def _connect(self, made: _Made, link: Link) -> None:
        before = made.links.get(link.cable)
        if before is None:
            outer = f"port{next(self._numbers)}"
            peer = f"peer name {link.name} address {link.mac} netns {made.namespace.path}"
            bridge = self._bridges[link.network]
            self._switch.ip([f"link add {outer} master {bridge} up type veth {peer}"])
            made.outer_names[link.cable] = outer
        had, device = before.addresses if before else (), f"dev {link.name}"
        commands = [f"address del {each} {device}" for each in had if each not in link.addresses]
        commands += [f"address add {each} {device}" for each in link.addresses if each not in had]
        commands.append(f"link set {link.name} {'up' if link.up else 'down'}")
        if before is not None:
            commands += [f"route flush {device} proto static root {to}" for to in ("0/0", "::/0")]
        if link.up:
            commands += [f"route replace {each} {device} proto static" for each in link.routes]
        made.namespace.ip(commands)
        made.links[link.cable] = link


def _forget_neighbours(made: _Made, networks: set[str]) -> None:
    """Or a replacement is unreachable for half a minute. A gratuitous ARP is sometimes lost."""
    links = [link for link in made.links.values() if link.network in networks]
    made.namespace.ip([f"neighbour flush dev {link.name}" for link in links])
