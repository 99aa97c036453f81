"""A listener on each server's own loopback, which leads to Stoker's socket for signals."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import socket
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from stoker.providers.local import messages
from stoker.providers.local.keeper import relay
from stoker.providers.local.keeper.fabric import Fabric
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.records import Server

_HOLD_SECONDS = 300
"""How long a signal waits for a Stoker that is not running."""


class Signals:
    def __init__(self, before_each: Callable[[], Awaitable[None]]) -> None:
        self._before_each = before_each
        self._path = Path()
        self._open: dict[tuple[str, str, int], tuple[asyncio.Task[None], socket.socket]] = {}

    async def apply(self, records: Records, fabric: Fabric) -> None:
        self._path = Path(records.signal_socket)
        desired = {
            (server.id, host, port)
            for server in records.all(Server)
            for host, port in records.signal_addresses
        }
        for key in self._open.keys() - desired:
            await relay.close(*self._open.pop(key))
        for key in desired - self._open.keys():
            server_id, host, port = key
            # Stoker may have moved to a port that a running server has taken for itself.
            with contextlib.suppress(OSError):
                if namespace := fabric.namespace(server_id):
                    listener = namespace.call(functools.partial(relay.listen, host, port))
                    task = asyncio.create_task(relay.serve_stream(listener, self._dial))
                    self._open[key] = (task, listener)

    async def notify(self, path: str) -> None:
        """Ask Stoker to observe a server. It also polls, so a lost request does no harm."""
        request = f"POST {path} HTTP/1.1\r\nHost: stoker\r\nConnection: close\r\n\r\n"
        with contextlib.suppress(OSError), await self._dial() as stoker:
            await asyncio.get_running_loop().sock_sendall(stoker, request.encode())
            await asyncio.get_running_loop().sock_recv(stoker, 4096)

    async def _dial(self) -> socket.socket:
        await self._before_each()
        deadline = time.monotonic() + _HOLD_SECONDS
        while True:
            stoker = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
            try:
                with messages.short_path(self._path) as path:
                    stoker.connect(path)
            except OSError:
                stoker.close()
                if time.monotonic() > deadline:
                    raise
                await asyncio.sleep(0.2)
            else:
                return stoker
