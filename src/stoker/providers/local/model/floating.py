"""Floating IPs: which loopback address each is, and where it leads."""

from __future__ import annotations

import ipaddress
import secrets
import socket

from stoker.plugin import Failure
from stoker.providers.local.model import subnets
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.records import FloatingIP, Port, Record

POOL = ipaddress.IPv4Network("127.64.0.0/10")
"""Away from 127.0.0.1, 127.0.0.53 and 127.0.1.1, which machines use."""


def claim(address: str) -> socket.socket | None:
    """Hold an address against every other Stoker on the machine, for as long as this is open."""
    holder = socket.socket(socket.AF_UNIX)
    try:
        holder.bind(f"\0stoker/floating-ip/{address}")
    except OSError:
        holder.close()
        return None
    return holder


def choose_address(records: Records, desired: str | None) -> str:
    """Return the requested address if it is in the pool, or else any free one."""
    ours = {floating.address: floating for floating in records.peek(FloatingIP)}
    if desired and subnets.address(desired) in POOL:
        if desired in ours:
            raise Failure(f"the address {desired} is in use by {ours[desired]}")
        return desired
    # At random, since the claims of a Stoker that is not running cannot be seen.
    for _ in range(100):
        address = POOL[secrets.randbelow(POOL.num_addresses)]
        if address.packed[-1] in (0, 255) or str(address) in ours:
            continue
        if holder := claim(str(address)):
            holder.close()
            return str(address)
    raise Failure("no free floating IP address was found")


def point(floating: FloatingIP, port: Port, fixed: str | None, by: Record) -> None:
    """As in Neutron, the last to ask wins: a replacement takes over before the old one goes."""
    if fixed and fixed not in _ipv4(port):
        raise Failure(f"{port} does not have the IPv4 address {fixed}")
    if not _ipv4(port):
        raise Failure(f"{port} has no IPv4 address for a floating IP to lead to")
    floating.port, floating.fixed_address, floating.pointed_by = port.id, fixed or None, by.id


def unpoint(records: Records, by: Record) -> None:
    for floating in records.where(FloatingIP, pointed_by=by.id):
        floating.port = floating.fixed_address = floating.pointed_by = None


def target(records: Records, floating: FloatingIP) -> tuple[Port, str] | None:
    port = records.get(Port, floating.port)
    if port is not None:
        for address in _ipv4(port):
            if floating.fixed_address in (None, address):
                return port, address
    return None


def _ipv4(port: Port) -> list[str]:
    return [address for address in port.addresses if ":" not in address]
