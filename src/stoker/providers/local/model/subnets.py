"""Ranges of addresses: what a subnet may be, and which of its addresses is free."""

from __future__ import annotations

import ipaddress
import itertools
from collections.abc import Collection, Sequence
from typing import TypeAlias

from stoker.plugin import Failure
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.edit import Edit
from stoker.providers.local.model.records import Network, Note, Subnet

Address: TypeAlias = ipaddress.IPv4Address | ipaddress.IPv6Address
Block: TypeAlias = ipaddress.IPv4Network | ipaddress.IPv6Network

_SPARE = {4: "10.128.0.0/9", 6: "fd53:746f::/32"}
_USUAL_PREFIX = {4: 20, 6: 64}
_RESERVED = ("0.0.0.0/8", "127.0.0.0/8", "224.0.0.0/3", "::/127", "fe80::/10", "ff00::/8")


def address(text: object) -> Address:
    # Python takes any text after a % as an IPv6 scope, and addresses go into commands.
    if isinstance(text, str) and "%" not in text:
        try:
            return ipaddress.ip_address(text)
        except ValueError:
            pass
    raise Failure(f'"{text}" is not an IP address')


def block(text: str) -> Block:
    if "%" not in text:
        try:
            return ipaddress.ip_network(text, strict=False)
        except ValueError:
            pass
    raise Failure(f'"{text}" is not a range of IP addresses')


def usable(cidr: Block) -> tuple[Address, Address]:
    """The first and last addresses that a host may have."""
    if cidr.num_addresses <= 2:
        return cidr[0], cidr[-1]
    return cidr[1], cidr[-2 if cidr.version == 4 else -1]


def holds(cidr: Block, desired: Address) -> bool:
    first, last = usable(cidr)
    return desired.version == cidr.version and int(first) <= int(desired) <= int(last)


def check_range(records: Records, network: Network, cidr: Block) -> None:
    for reserved in map(block, _RESERVED):
        if cidr.overlaps(reserved):
            raise Failure(f"a subnet cannot be {cidr}, which overlaps the reserved {reserved}")
    for other in records.all(Subnet):
        if other.network == network.id and cidr.overlaps(block(other.cidr)):
            raise Failure(f"{cidr} overlaps {other.cidr}, {other}, on the same network")


def spare_range(records: Records, version: int, prefix: int | None = None) -> Block:
    """A range that no subnet has, so that any router can take it."""
    whole, prefix = block(_SPARE[version]), prefix or _USUAL_PREFIX[version]
    if not whole.prefixlen <= prefix <= whole.max_prefixlen:
        raise Failure(f"prefixlen must be from {whole.prefixlen} to {whole.max_prefixlen}")
    # Ranges need only differ within one network, so the first will do if none is free.
    return _free_range(records, whole, prefix) or block(f"{whole[0]}/{prefix}")


def range_from(records: Records, pool: Note, version: int, prefix: int | None) -> Block:
    """With Neutron's defaults for what the subnet pool leaves out."""
    shortest = pool.details["min_prefixlen"] or {4: 8, 6: 64}[version]
    longest = pool.details["max_prefixlen"] or {4: 32, 6: 128}[version]
    prefix = prefix or pool.details["default_prefixlen"] or shortest
    if not shortest <= prefix <= longest:
        raise Failure(f'the subnet pool "{pool.name}" gives prefixes from {shortest} to {longest}')
    for whole in map(block, pool.details["prefixes"]):
        fits = whole.version == version and whole.prefixlen <= prefix <= whole.max_prefixlen
        if fits and (found := _free_range(records, whole, prefix, pool.project)):
            return found
    raise Failure(f'the subnet pool "{pool.name}" has no free IPv{version} range of /{prefix}')


def _free_range(records: Records, whole: Block, prefix: int, project: str = "") -> Block | None:
    taken = [block(each.cidr) for each in records.all(Subnet) if project in ("", each.project)]
    size = 1 << (whole.max_prefixlen - prefix)
    offset = 0
    while offset < whole.num_addresses:
        candidate = block(f"{whole[offset]}/{prefix}")
        ends = [int(other[-1]) for other in taken if candidate.overlaps(other)]
        if not ends:
            return candidate
        offset = ((max(ends) - int(whole[0])) // size + 1) * size
    return None


def lay_out(subnet: Subnet, gateway: Address | None, pools: Sequence[Sequence[str]]) -> None:
    """Set the gateway and the pools. With none given, the pools are all but the gateway."""
    cidr = block(subnet.cidr)
    if gateway is not None and not holds(cidr, gateway):
        raise Failure(f"the gateway {gateway} is not a host's address in {cidr}")
    spans = sorted(_span(cidr, start, end) for start, end in pools)
    for (_, end), (start, _) in itertools.pairwise(spans):
        if start <= end:
            raise Failure("the allocation pools overlap")
    if gateway is not None and any(start <= int(gateway) <= end for start, end in spans):
        raise Failure(f"the gateway {gateway} is inside an allocation pool")
    if not spans:
        first, last = map(int, usable(cidr))
        cut = last + 1 if gateway is None else int(gateway)
        spans = [(start, end) for start, end in ((first, cut - 1), (cut + 1, last)) if start <= end]
    subnet.gateway = None if gateway is None else str(gateway)
    subnet.pools = [[str(type(cidr[0])(number)) for number in span] for span in spans]


def _span(cidr: Block, start: str, end: str) -> tuple[int, int]:
    first, last = address(start), address(end)
    if not (holds(cidr, first) and holds(cidr, last) and int(first) <= int(last)):
        raise Failure(f"the allocation pool {start} to {end} is not a range of hosts in {cidr}")
    return int(first), int(last)


def free_address(subnet: Subnet, taken: Collection[str], mac: str) -> str | None:
    if subnet.slaac:
        octets = bytes.fromhex(mac.replace(":", ""))
        eui64 = bytes([octets[0] ^ 2]) + octets[1:3] + b"\xff\xfe" + octets[3:]
        return str(block(subnet.cidr)[int.from_bytes(eui64)])
    for start, end in subnet.pools:
        first = address(start)
        for step in range(int(address(end)) - int(first) + 1):
            if str(first + step) not in taken:
                return str(first + step)
    return None


def stand_in_subnet(edit: Edit, network: Network, name: str, around: Address | None) -> Subnet:
    """A subnet that no template defines, with room for the address `around`."""
    if around is None:
        cidr = spare_range(edit.records, 4)
    else:
        cidr = block(f"{around}/{24 if around.version == 4 else 64}")
    check_range(edit.records, network, cidr)
    subnet = Subnet(**edit.stand_in(name), network=network.id, cidr=str(cidr))
    first, last = usable(cidr)
    lay_out(subnet, last if around == first else first, ())
    edit.notes.append(f"made {subnet} ({cidr}), which did not exist")
    return edit.records.add(subnet)


def subnet_named(
    edit: Edit, reference: str, network: Network | None, around: Address | None = None
) -> Subnet:
    """The subnet that a template refers to. One that does not exist is made where possible."""
    subnet = edit.look_up(Subnet, reference)
    if subnet is None:
        if network is not None and not network.automatic:
            raise Failure(f'{network} has no subnet "{reference}"')
        return stand_in_subnet(edit, network or edit.default_network(), reference, around)
    if network is not None and subnet.network != network.id:
        raise Failure(f"{subnet} is not on {network}")
    return subnet
