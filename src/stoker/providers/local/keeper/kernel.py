"""The system calls that Python 3.11 lacks, and namespaces held by a descriptor."""

from __future__ import annotations

import ctypes
import os
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import TypeVar

NEW_MOUNTS, NEW_USERS, NEW_NETWORK = 0x0002_0000, 0x1000_0000, 0x4000_0000
READ_ONLY, NO_SETUID, NO_DEVICES, NO_EXEC = 0x1, 0x2, 0x4, 0x8
_RECURSIVE_SLAVE = 0x4000 | 0x80000
_OWN_ROOT, _LAZILY_NO_LINKS = 0x200, 0x2 | 0x8
_OPEN_TREE, _MOVE_MOUNT = 428, 429  # the same on every architecture but Alpha and MIPS
_HERE, _A_COPY, _BY_DESCRIPTOR = -100, 0x1, 0x4

_libc = ctypes.CDLL(None, use_errno=True)

T = TypeVar("T")


class MachineError(Exception):
    """The machine refused something. The message is for the user."""


def _checked(result: int, what: str) -> None:
    if result != 0:
        raise MachineError(f"cannot {what}: {os.strerror(ctypes.get_errno())}")


def unshare(kind: int) -> None:
    """Move this thread to a new namespace. Mounts made after NEW_MOUNTS reach nobody else."""
    _checked(_libc.unshare(kind), "make a namespace")
    if kind == NEW_MOUNTS:
        flags = ctypes.c_ulong(_RECURSIVE_SLAVE)
        _checked(_libc.mount(None, b"/", None, flags, None), "make mounts private")


def mount(kind: str, target: Path, options: str, flags: int = NO_SETUID | NO_DEVICES) -> None:
    name, bits = kind.encode(), ctypes.c_ulong(flags)
    _checked(_libc.mount(name, bytes(target), name, bits, options.encode()), f"mount {kind}")


def sync_file_system(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        _checked(_libc.syncfs(descriptor), "write to the disk")
    finally:
        os.close(descriptor)


def mount_in(namespace: Namespace, folder: str, path: str) -> None:
    """Show one of our folders at a path of another mount namespace, where it is out of sight."""
    tree = _libc.syscall(_OPEN_TREE, _HERE, os.fsencode(folder), _A_COPY | os.O_CLOEXEC)
    _checked(min(tree, 0), "open the volume")

    def attach() -> None:
        _enter_mounts(namespace)
        moved = _libc.syscall(_MOVE_MOUNT, tree, b"", _HERE, path.encode(), _BY_DESCRIPTOR)
        _checked(moved, f"mount at {path}")

    try:
        in_a_thread(attach)
    finally:
        os.close(tree)


def unmount_in(namespace: Namespace, path: str) -> None:
    """The server may have unmounted it already, so a failure is none."""

    def detach() -> None:
        _enter_mounts(namespace)
        _libc.umount2(path.encode(), _LAZILY_NO_LINKS)

    in_a_thread(detach)


def _enter_mounts(namespace: Namespace) -> None:
    _checked(_libc.unshare(_OWN_ROOT), "give a thread its own root")
    _checked(_libc.setns(namespace.fileno(), NEW_MOUNTS), "enter a server's mounts")


def in_a_thread(work: Callable[[], T]) -> T:
    """Do work that changes its thread's namespaces."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome.result()


class Namespace:
    """Kept alive for as long as this object is. Its descriptor is never closed under a user."""

    def __init__(self, path: str) -> None:
        self._file = Path(path).open("rb", buffering=0)  # noqa: SIM115

    def fileno(self) -> int:
        return self._file.fileno()

    @property
    def path(self) -> str:
        """How the keeper's children name it."""
        return f"/proc/{os.getpid()}/fd/{self.fileno()}"


class NetworkNamespace(Namespace):
    @classmethod
    def new(cls, settings: Mapping[str, str]) -> NetworkNamespace:
        """`settings` are paths under /proc/sys/net. Those that the kernel lacks are skipped."""

        def make() -> NetworkNamespace:
            unshare(NEW_NETWORK)
            for name, value in settings.items():
                if (path := Path("/proc/sys/net", name)).exists():
                    path.write_text(value)
            return cls("/proc/thread-self/ns/net")

        return in_a_thread(make)

    def enter(self) -> None:
        _checked(_libc.setns(self.fileno(), NEW_NETWORK), "enter a network namespace")

    def call(self, work: Callable[[], T]) -> T:
        def inside() -> T:
            self.enter()
            return work()

        return in_a_thread(inside)

    def ip(self, commands: Sequence[str]) -> None:
        if commands:
            self._run(["ip", "-batch", "-"], "\n".join(commands) + "\n")

    def nft(self, ruleset: str) -> None:
        self._run(["nft", "-f", "-"], ruleset)

    def _run(self, command: list[str], script: str) -> None:
        done = self.call(
            lambda: subprocess.run(command, input=script, capture_output=True, text=True)
        )
        if done.returncode:
            raise MachineError(f"{command[0]} failed: {' '.join(done.stderr.split())[:500]}")
