"""Each server's name server, which the keeper runs on the server's own loopback.

It answers for the server itself and for the project's `named_in` names. It passes other questions
to the subnet's name servers, from inside the server's firewall, and then, if there is a way out, to
the machine's.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import socket
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from stoker.providers.local.keeper import firewall, relay
from stoker.providers.local.keeper.fabric import Fabric
from stoker.providers.local.keeper.kernel import NetworkNamespace
from stoker.providers.local.model import names
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.records import Server

if TYPE_CHECKING:
    from dns.message import Message

_TTL = 5
_AT_ONCE = 64
_NEAR_SECONDS, _FAR_SECONDS = 1.0, 5.0


@dataclass
class _Resolver:
    namespace: NetworkNamespace
    server_id: str
    records: Records
    tasks: set[asyncio.Task[None]] = field(default_factory=set)
    listeners: list[tuple[asyncio.Task[None], socket.socket]] = field(default_factory=list)

    def listen(self) -> None:
        for kind, serve in (
            (socket.SOCK_DGRAM, self._serve_datagrams),
            (socket.SOCK_STREAM, self._serve_stream),
        ):
            opening = functools.partial(relay.listen, names.RESOLVER, firewall.RESOLVER_PORT, kind)
            listener = self.namespace.call(opening)
            self.listeners.append((asyncio.create_task(serve(listener)), listener))

    async def _serve_datagrams(self, listener: socket.socket) -> None:
        async def reply(data: bytes, sender: Any) -> None:
            listener.sendto(await self._answer(data, socket.SOCK_DGRAM), sender)

        while True:
            with contextlib.suppress(OSError):
                received = await asyncio.get_running_loop().sock_recvfrom(listener, 4096)
                self._spawn(functools.partial(reply, *received))
            await asyncio.sleep(0)

    async def _serve_stream(self, listener: socket.socket) -> None:
        async def reply(connection: socket.socket) -> None:
            reader, writer = await asyncio.open_connection(sock=connection)
            with contextlib.closing(writer):
                while size := int.from_bytes(await reader.readexactly(2)):
                    answer = await self._answer(await reader.readexactly(size), socket.SOCK_STREAM)
                    writer.write(len(answer).to_bytes(2) + answer)
                    await writer.drain()

        while True:
            with contextlib.suppress(OSError):
                connection, _ = await asyncio.get_running_loop().sock_accept(listener)
                self._spawn(functools.partial(reply, connection))
            await asyncio.sleep(0.001)

    def _spawn(self, work: Any) -> None:
        """A question that is malformed, slow, or one too many, gets no answer."""
        from dns.exception import DNSException

        async def bounded() -> None:
            with contextlib.suppress(OSError, EOFError, DNSException):
                async with asyncio.timeout(30):
                    await work()

        if len(self.tasks) < _AT_ONCE:
            self.tasks.add(task := asyncio.create_task(bounded()))
            task.add_done_callback(self.tasks.discard)

    async def _answer(self, data: bytes, kind: socket.SocketKind) -> bytes:
        from dns import exception, message, rcode, rdatatype, rrset

        query = message.from_wire(data)
        response = message.make_response(query, recursion_available=True)
        server = self.records.get(Server, self.server_id)
        if server is None or len(query.question) != 1:
            raise exception.FormError
        asked = query.question[0]
        known = names.addresses(self.records, server, asked.name.to_text())
        wants = {rdatatype.A: False, rdatatype.AAAA: True}.get(asked.rdtype)
        if known and wants is not None:
            if found := [each for each in known if (":" in each) == wants]:
                response.answer = [rrset.from_text(asked.name, _TTL, "IN", asked.rdtype, *found)]
        else:
            for address, near in self._upstreams(server):
                with contextlib.suppress(OSError, EOFError, exception.DNSException):
                    said = await self._ask(query, address, near, kind)
                    if said.rcode() not in (rcode.REFUSED, rcode.SERVFAIL):
                        return _on_the_wire(said, query, kind)
            response.set_rcode(rcode.NOERROR if known else rcode.SERVFAIL)
        return _on_the_wire(response, query, kind)

    def _upstreams(self, server: Server) -> Iterator[tuple[str, bool]]:
        from dns import resolver

        yield from ((each, True) for each in names.name_servers(self.records, server)[:2])
        if self.records.settings.get("local_egress"):
            with contextlib.suppress(resolver.NoResolverConfiguration, ValueError):
                yield from ((str(each), False) for each in resolver.Resolver().nameservers[:3])

    async def _ask(
        self, query: Message, address: str, near: bool, kind: socket.SocketKind
    ) -> Message:
        from dns import message

        loop, data = asyncio.get_running_loop(), query.to_wire()
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        opening = functools.partial(socket.socket, family, kind | socket.SOCK_NONBLOCK)
        with self.namespace.call(opening) if near else opening() as upstream:
            async with asyncio.timeout(_NEAR_SECONDS if near else _FAR_SECONDS):
                await loop.sock_connect(upstream, (address, 53))
                if kind == socket.SOCK_DGRAM:
                    await loop.sock_sendall(upstream, data)
                    data = await loop.sock_recv(upstream, 1 << 16)
                else:
                    reader, writer = await asyncio.open_connection(sock=upstream)
                    with contextlib.closing(writer):
                        writer.write(len(data).to_bytes(2) + data)
                        data = await reader.readexactly(int.from_bytes(await reader.readexactly(2)))
        return message.from_wire(data)


def _on_the_wire(response: Message, query: Message, kind: socket.SocketKind) -> bytes:
    room = max(512, query.payload) if kind == socket.SOCK_DGRAM else 65535
    return response.to_wire(max_size=room, prefer_truncation=True)


class Resolvers:
    def __init__(self) -> None:
        self._open: dict[str, _Resolver] = {}

    async def apply(self, records: Records, fabric: Fabric) -> None:
        desired = {server.id for server in records.all(Server)}
        for key in self._open.keys() - desired:
            for listener in self._open.pop(key).listeners:
                await relay.close(*listener)
        for key in desired - self._open.keys():
            if namespace := fabric.namespace(key):
                self._open[key] = _Resolver(namespace, key, records)
                self._open[key].listen()
        for resolver in self._open.values():
            resolver.records = records
