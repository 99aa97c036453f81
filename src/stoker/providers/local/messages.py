"""Talk with the keeper: over a Unix socket, one line of JSON each way, and any descriptors."""

from __future__ import annotations

import contextlib
import json
import os
import socket
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

SOCKET = "keeper.socket"
VERSION = 2
"""A keeper outlives an upgrade. One that gives no version knows no images and no way out."""


def admin_socket(state_dir: Path, balancer_id: str) -> Path:
    """Where a load balancer's HAProxy takes commands."""
    return state_dir / "balancers" / f"{balancer_id}.socket"


@contextlib.contextmanager
def short_path(path: Path) -> Iterator[str]:
    """Another name for a socket's path, which may be longer than the 108 bytes allowed."""
    folder = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


def send(connection: socket.socket, message: Any, descriptors: Sequence[int] = ()) -> None:
    data = json.dumps(message).encode() + b"\n"
    sent = socket.send_fds(connection, [data[:1]], descriptors) if descriptors else 0
    connection.sendall(data[sent:])


def receive(connection: socket.socket) -> tuple[Any, list[int]]:
    """Raises ConnectionError if the other end closes first."""
    chunks, descriptors = [b""], []
    while not chunks[-1].endswith(b"\n"):
        data, passed, _, _ = socket.recv_fds(connection, 1 << 16, 3)
        if not data:
            raise ConnectionResetError("the connection was closed")
        chunks.append(data)
        descriptors += passed
    return json.loads(b"".join(chunks)), descriptors
