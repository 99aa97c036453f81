"""MAC addresses, which have several spellings."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from stoker.plugin import CustomConstraint, Problem

A_MAC = CustomConstraint("mac_addr")
_NOBODYS = ("00:00:00:00:00:00", "ff:ff:ff:ff:ff:ff")


def as_neutron_writes(text: str) -> str:
    """In lower case, with colons. The text must have passed `A_MAC`."""
    groups = re.split(r"[:.-]", text)
    return bytes.fromhex("".join(group.zfill(2) for group in groups)).hex(":")


def names_one_host(text: str) -> bool:
    """Linux gives an interface neither a multicast address nor one of zeros."""
    octets = bytes.fromhex(as_neutron_writes(text).replace(":", ""))
    return any(octets) and not octets[0] & 1


def check_mac(value: Any, path: str) -> Iterator[Problem]:
    """What Neutron would refuse."""
    if value is None:
        return
    if fault := A_MAC.violation(value, value):
        yield Problem(path, fault)
    elif as_neutron_writes(value) in _NOBODYS:
        yield Problem(path, f'"{value}" cannot be the MAC address of a port')
