"""What the kernel says of the sockets in this thread's network namespace."""

from __future__ import annotations

import contextlib
import ipaddress
import struct
from collections.abc import Collection, Iterator
from pathlib import Path

from stoker.providers.local.model.subnets import Address

_FIRST_EPHEMERAL = 32768
_ESTABLISHED, _CONNECTING, _TIME_WAIT, _LISTEN = "01", "02", "06", "0A"

End = tuple[Address, int]


def served(protocol: str, already: set[int]) -> list[int]:
    """The ports that are served, other than to the loopback alone.

    One that is `already` forwarded stays until its last connection ends.
    """
    found = set()
    for (host, port), _, state in _sockets(protocol):
        # A client's UDP socket looks like a server's, but for its port.
        waiting = state == _LISTEN or (protocol == "udp" and port < _FIRST_EPHEMERAL)
        if not host.is_loopback and (waiting or (port in already and state != _TIME_WAIT)):
            found.add(port)
    return sorted(found)


def connections_to(address: str, port: int) -> int:
    far = ipaddress.ip_address(address), port
    return sum(
        to == far and state in (_ESTABLISHED, _CONNECTING) for _, to, state in _sockets("tcp")
    )


def connections_at(address: str, ports: Collection[int]) -> int:
    ends = {(ipaddress.ip_address(address), port) for port in ports}
    return sum(near in ends and state == _ESTABLISHED for near, _, state in _sockets("tcp"))


def _sockets(protocol: str) -> Iterator[tuple[End, End, str]]:
    for table in (protocol, f"{protocol}6"):
        with contextlib.suppress(FileNotFoundError):
            for line in Path("/proc/thread-self/net", table).read_text().splitlines()[1:]:
                _, near, far, state, *_ = line.split()
                yield _end(near), _end(far), state


def _end(text: str) -> End:
    """An address is written as 32-bit numbers, each in the machine's own byte order."""
    host, _, port = text.partition(":")
    words = [int(host[start : start + 8], 16) for start in range(0, len(host), 8)]
    return ipaddress.ip_address(struct.pack(f"={len(words)}I", *words)), int(port, 16)
