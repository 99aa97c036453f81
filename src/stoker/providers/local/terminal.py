"""`stoker exec`: joining a command in a server to this process's standard streams.

The command gets pipes or a new terminal, never our own descriptors. With those a server could
type into the user's terminal, or reopen the user's files.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import select
import signal
import socket
import termios
import threading
import tty
from collections.abc import Iterator, Mapping, Sequence

from stoker.plugin import Failure
from stoker.providers.local import messages
from stoker.providers.local.client import KeeperClient

_CHUNK = 1 << 16


def run(client: KeeperClient, server_id: str, command: Sequence[str]) -> int:
    connection = client.connect()
    if connection is None:
        raise Failure("the server is not running")
    with connection:
        return _run(connection, server_id, command)


def _run(keeper: socket.socket, server_id: str, command: Sequence[str]) -> int:
    interactive = all(map(os.isatty, (0, 1, 2)))
    if interactive:
        feed, far = os.openpty()
        theirs, outputs = [far] * 3, {feed: 1}
    else:
        (stdin, feed), (out, stdout), (err, stderr) = os.pipe(), os.pipe(), os.pipe()
        theirs, outputs = [stdin, stdout, stderr], {out: 1, err: 2}
    request = {
        "verb": "exec",
        "server": server_id,
        "command": list(command),
        "terminal": os.environ.get("TERM", "dumb") if interactive else None,
    }
    keeper.settimeout(None)
    try:
        with _raw(feed) if interactive else contextlib.nullcontext():
            messages.send(keeper, request, theirs)
            for descriptor in set(theirs):
                os.close(descriptor)
            into = os.dup(feed) if interactive else feed
            threading.Thread(target=_feed, args=(into,), daemon=True).start()
            _show(outputs, keeper)
            answer = messages.receive(keeper)[0]
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except ConnectionError:
        raise Failure("the local cloud stopped while the command ran") from None
    finally:
        for descriptor in outputs:
            os.close(descriptor)
    if "error" in answer:
        raise Failure(answer["error"])
    return int(answer["status"])


@contextlib.contextmanager
def _raw(master: int) -> Iterator[None]:
    def copy_size(*_: object) -> None:
        fcntl.ioctl(master, termios.TIOCSWINSZ, fcntl.ioctl(0, termios.TIOCGWINSZ, bytes(8)))

    copy_size()
    saved, handler = termios.tcgetattr(0), signal.signal(signal.SIGWINCH, copy_size)
    tty.setraw(0, termios.TCSADRAIN)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, saved)
        signal.signal(signal.SIGWINCH, handler)


def _feed(into: int) -> None:
    # A background job that reads its terminal is stopped, unless it blocks this signal.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTIN])
    with contextlib.suppress(OSError):
        while data := os.read(0, _CHUNK):
            _write(into, data)
    os.close(into)


def _show(outputs: Mapping[int, int], keeper: socket.socket) -> None:
    """Copy output until the command ends. What it left running may hold the pipes for ever."""
    still_open = set(outputs)
    rounds_left = 64  # after the end: enough for the largest pipe
    while rounds_left:
        ready = select.select([keeper.fileno(), *still_open], [], [])[0]
        if ready == [keeper.fileno()]:
            return
        rounds_left -= keeper.fileno() in ready
        for source in still_open.intersection(ready):
            try:
                data = os.read(source, _CHUNK)
            except OSError:  # how a terminal says that its other end is closed
                data = b""
            _write(outputs[source], data)
            if not data:
                still_open.remove(source)


def _write(descriptor: int, data: bytes) -> None:
    while data:
        select.select([], [descriptor], [])
        data = data[os.write(descriptor, data) :]
