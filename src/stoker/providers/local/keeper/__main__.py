"""Start the keeper for the state folder in the first argument."""

from __future__ import annotations

import fcntl
import os
import resource
import socket
import sys
from pathlib import Path

from stoker.providers.local import messages
from stoker.providers.local.keeper import identity
from stoker.providers.local.keeper.cgroups import Cgroups
from stoker.providers.local.keeper.machine import Machine
from stoker.providers.local.keeper.service import Keeper
from stoker.providers.local.model.ledger import Ledger


def main(state_dir: Path) -> None:
    # The caller waits for the first process only, so the keeper is nobody's child to reap.
    waiting, listening = os.pipe()
    if os.fork():
        os.close(listening)
        os.read(waiting, 1)
        return
    os.close(waiting)
    with Ledger(state_dir).change():
        pass  # which moves them to SQLite, if an older keeper had kept them from that
    lock = os.open(state_dir / "keeper.lock", os.O_RDWR | os.O_CREAT, 0o600)
    fcntl.flock(lock, fcntl.LOCK_EX)  # the last keeper may still be leaving
    os.umask(0o022)
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 65536), hard))
    ourselves, cgroups = identity.become_root(), Cgroups()
    identity.make_scratch()
    keeper = Keeper(state_dir, Machine(state_dir, ourselves, cgroups))
    listener = socket.socket(socket.AF_UNIX)
    (state_dir / messages.SOCKET).unlink(missing_ok=True)
    with messages.short_path(state_dir / messages.SOCKET) as path:
        listener.bind(path)
    (state_dir / messages.SOCKET).chmod(0o600)
    listener.listen(1024)
    os.close(listening)
    keeper.serve(listener, lock)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
