"""Floating IPs: listeners on the machine's loopback, each joined to a port inside a server.

Nobody can listen on 65,535 ports for each address. So the ports that a rule names are opened at
once, and those of a wide rule while the server is listening on them.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import socket
from dataclasses import dataclass, field
from typing import TypeAlias

from stoker.providers.local.keeper import firewall, relay, socket_tables
from stoker.providers.local.keeper.fabric import Fabric
from stoker.providers.local.keeper.kernel import NetworkNamespace
from stoker.providers.local.model import floating
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.records import FloatingIP

_Service: TypeAlias = tuple[str, int]
"""A protocol and a port number, inside the server."""

_PROTOCOLS = {"tcp": firewall.TCP, "udp": firewall.UDP}
_KINDS = {"tcp": socket.SOCK_STREAM, "udp": socket.SOCK_DGRAM}
_NARROW = 32
_MOST_SERVICES = 512
_OFFSETS = (0, 8000, 10000, 20000, 30000)
_CONNECT_SECONDS = 10


@dataclass
class _Forwarder:
    """One floating IP."""

    address: str
    claim: socket.socket | None = None
    port_id: str | None = None
    fixed: str = ""
    namespace: NetworkNamespace | None = None
    allowed: dict[str, list[range]] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    _open: dict[_Service, tuple[asyncio.Task[None], socket.socket]] = field(default_factory=dict)
    _outer: dict[_Service, int] = field(default_factory=dict)

    @property
    def ports(self) -> dict[str, int]:
        """The machine's port for each of the server's, as "80" or "53/udp"."""
        return {_label(service): outer for service, outer in sorted(self._outer.copy().items())}

    async def refresh(self) -> None:
        desired = self._desired() if self.claim else []
        for service in self._open.keys() - set(desired):
            del self._outer[service]
            await relay.close(*self._open.pop(service))
        for service in desired:
            if service not in self._open:
                self._listen(service, desired)

    def _desired(self) -> list[_Service]:
        services: list[_Service] = []
        for name, spans in self.allowed.items():
            services += [(name, port) for span in spans if len(span) <= _NARROW for port in span]
        for name, spans in self.allowed.items():
            wide = [span for span in spans if len(span) > _NARROW]
            if wide and self.namespace:
                already = {port for protocol, port in self._open if protocol == name}
                found = self.namespace.call(functools.partial(socket_tables.served, name, already))
                services += [(name, port) for port in found if any(port in span for span in wide)]
        return list(dict.fromkeys(services))[:_MOST_SERVICES]

    def _listen(self, service: _Service, desired: list[_Service]) -> None:
        name, port = service
        others = [port + offset for offset in _OFFSETS[1:] if (name, port + offset) not in desired]
        refusal = ""
        for outer in (port, *(other for other in others if other < 65536), 0):
            try:
                listener = relay.listen(self.address, outer, _KINDS[name])
            except OSError as error:
                is_low = isinstance(error, PermissionError)
                refusal = refusal or ("only root may use it" if is_low else "the machine uses it")
                continue
            dial = functools.partial(self._dial, service)
            if name == "tcp":
                serving = relay.serve_stream(listener, dial)
            else:
                serving = relay.serve_datagrams(listener, dial, lambda: (self.fixed, port))
            self._open[service] = (asyncio.create_task(serving), listener)
            self._outer[service] = listener.getsockname()[1]
            if refusal:
                moved = f"{self.address}:{self._outer[service]}"
                self.notices = [
                    *self.notices[-9:],
                    f"port {_label(service)} is at {moved}, as {refusal}",
                ]
            return

    async def _dial(self, service: _Service) -> socket.socket:
        name, port = service
        if self.namespace is None:
            raise ConnectionRefusedError
        inner = self.namespace.call(lambda: socket.socket(socket.AF_INET, _KINDS[name]))
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(inner.close)
            inner.setblocking(False)
            inner.bind((firewall.OUTSIDE, 0))  # so that it meets the security groups as a stranger
            if name == "tcp":
                inner.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                async with asyncio.timeout(_CONNECT_SECONDS):
                    await asyncio.get_running_loop().sock_connect(inner, (self.fixed, port))
            on_failure.pop_all()
        return inner


class Forwarding:
    def __init__(self) -> None:
        self.by_id: dict[str, _Forwarder] = {}
        self._lock = asyncio.Lock()

    async def apply(self, records: Records, fabric: Fabric, live_ports: set[str]) -> None:
        groups = firewall.Groups(records)
        async with self._lock:
            for key in [key for key in self.by_id if records.get(FloatingIP, key) is None]:
                gone = self.by_id.pop(key)
                claim, gone.claim = gone.claim, None
                await gone.refresh()
                if claim is not None:
                    claim.close()
            for record in records.all(FloatingIP):
                forwarder = self.by_id.setdefault(record.id, _Forwarder(record.address))
                forwarder.claim = forwarder.claim or floating.claim(record.address)
                port, forwarder.fixed = floating.target(records, record) or (None, "")
                forwarder.port_id = record.port
                live = port is not None and port.id in live_ports
                forwarder.namespace = fabric.namespace(port.device) if port and live else None
                forwarder.allowed = {
                    name: groups.open_to_outside(port, number) if port else []
                    for name, number in _PROTOCOLS.items()
                }
        await self.refresh()

    async def refresh(self) -> None:
        async with self._lock:
            for forwarder in self.by_id.values():
                await forwarder.refresh()


def _label(service: _Service) -> str:
    name, port = service
    return str(port) if name == "tcp" else f"{port}/{name}"
