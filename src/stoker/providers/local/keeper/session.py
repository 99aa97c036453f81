"""One command, run in a server for `stoker exec`."""

from __future__ import annotations

import contextlib
import os
import select
import shutil
import signal
import socket
import subprocess
from collections.abc import Sequence

from stoker.providers.local.keeper.guest import ENVIRONMENT, Guest
from stoker.providers.local.keeper.kernel import MachineError

_OPTIONS = {"user": "user", "mnt": "mount", "pid": "pid", "uts": "uts", "ipc": "ipc"}


def run(
    guest: Guest,
    command: Sequence[str],
    terminal: str | None,
    streams: Sequence[int],
    client: socket.socket,
) -> int:
    """The command's status, as a shell would give it. It is ended if the client goes away."""
    namespaces = guest.namespaces
    if not guest.running or guest.suspended:
        raise MachineError(f"the server is {'suspended' if guest.running else 'not running'}")
    if not namespaces:
        raise MachineError("the server is rebooting")
    for stream in streams:
        guest.identity.lend(stream)
    whole = [
        shutil.which("nsenter") or "nsenter",
        *(f"--{option}={namespaces[name].path}" for name, option in _OPTIONS.items()),
        *guest.identity.as_server_root,
        "--",
        *(("setsid", "--ctty") if terminal else ()),
        *("sh", "-c", 'cd 2>/dev/null; exec "$@"', "stoker", *command),
    ]
    child = guest.network.call(
        lambda: subprocess.Popen(
            guest.cgroup.joining(whole),
            env=ENVIRONMENT | ({"TERM": terminal} if terminal else {}),
            stdin=streams[0],
            stdout=streams[1],
            stderr=streams[2],
            start_new_session=True,
        )
    )
    ended = os.pidfd_open(child.pid)
    events = select.poll()
    events.register(ended, select.POLLIN)
    events.register(client, select.POLLIN)
    while not (ready := dict(events.poll(500))):
        # nsenter stops when its child does. Left so, it would keep the server from ending.
        signal.pidfd_send_signal(ended, signal.SIGCONT)
    if ended not in ready:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)  # not reaped yet, so the number is still ours
    os.close(ended)
    status = child.wait()
    return status if status >= 0 else 128 - status
