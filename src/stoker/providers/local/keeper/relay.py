"""Carrying bytes between sockets in different network namespaces, on the keeper's event loop."""

from __future__ import annotations

import asyncio
import contextlib
import socket
import struct
from collections.abc import Awaitable, Callable
from typing import Any, TypeAlias

Dial: TypeAlias = Callable[[], Awaitable[socket.socket]]
"""Opens the far end, as a non-blocking socket, or raises OSError."""

_CONNECTIONS = 1024
"""At once, for each listener. More wait their turn."""
_UDP_IDLE_SECONDS = 60


async def serve_stream(listener: socket.socket, dial: Dial) -> None:
    """Until cancelled, join each connection to a new one. The caller closes the listener."""
    loop, room = asyncio.get_running_loop(), asyncio.Semaphore(_CONNECTIONS)

    async def join(near: socket.socket) -> None:
        with near:
            try:
                with await dial() as far:
                    async with asyncio.TaskGroup() as both:
                        both.create_task(_pump(near, far))
                        both.create_task(_pump(far, near))
            except* OSError:  # reset it, so that the client does not see a clean end
                near.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            finally:
                room.release()

    async with asyncio.TaskGroup() as connections:
        while await room.acquire():
            try:
                near, _ = await loop.sock_accept(listener)
            except OSError:
                room.release()
                await asyncio.sleep(0.1)
            else:
                connections.create_task(join(near))


async def serve_datagrams(
    listener: socket.socket, dial: Dial, destination: Callable[[], tuple[str, int]]
) -> None:
    """Until cancelled, give each sender a socket of its own at the far end.

    Those are not connected: a service bound to all addresses may reply from another.
    """
    loop = asyncio.get_running_loop()
    flows: dict[Any, socket.socket] = {}

    async def carry_replies(sender: Any) -> None:
        with flows[sender] as far, contextlib.suppress(OSError):
            while True:
                async with asyncio.timeout(_UDP_IDLE_SECONDS):
                    data = await loop.sock_recv(far, 1 << 16)
                listener.sendto(data, sender)
        del flows[sender]

    async with asyncio.TaskGroup() as replies:
        while True:
            with contextlib.suppress(OSError):  # a datagram may be lost
                data, sender = await loop.sock_recvfrom(listener, 1 << 16)
                if sender not in flows and len(flows) < _CONNECTIONS:
                    flows[sender] = await dial()
                    replies.create_task(carry_replies(sender))
                if sender in flows:
                    flows[sender].sendto(data, destination())
            await asyncio.sleep(0)


async def close(task: asyncio.Task[None], listener: socket.socket) -> None:
    task.cancel()
    await asyncio.wait([task])
    listener.close()


def listen(host: str, port: int, kind: socket.SocketKind = socket.SOCK_STREAM) -> socket.socket:
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, kind)
    try:
        if kind == socket.SOCK_STREAM:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        listener.bind((host, port))
        if kind == socket.SOCK_STREAM:
            listener.listen(512)
        listener.setblocking(False)
    except OSError:
        listener.close()
        raise
    return listener


async def _pump(source: socket.socket, sink: socket.socket) -> None:
    loop = asyncio.get_running_loop()
    while data := await loop.sock_recv(source, 1 << 16):
        await loop.sock_sendall(sink, data)
        await asyncio.sleep(0)  # neither call yields while it has data, and others must run
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
