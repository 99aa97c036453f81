"""What both sorts of running server share: its processes, its log, and how its boot went."""

from __future__ import annotations

import abc
import contextlib
import os
import select
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from stoker.providers.local.disks import Disk
from stoker.providers.local.keeper import kernel
from stoker.providers.local.keeper.cgroups import Cgroup
from stoker.providers.local.keeper.identity import SCRATCH, Identity
from stoker.providers.local.keeper.volumes import Mounts
from stoker.providers.local.programs import SYSTEM_PATH

ENVIRONMENT = {
    "PATH": SYSTEM_PATH,
    "HOME": "/root",
    "USER": "root",
    "LOGNAME": "root",
    "LANG": "C.UTF-8",
}

ROOT = SCRATCH / "root"
"""Where a server's file system is put together, in a mount namespace for that server."""

_MOST_FAILURES = 5


@dataclass(frozen=True, kw_only=True)
class Hardware:
    """What the keeper gives a server."""

    hostname: str
    identity: Identity
    network: kernel.NetworkNamespace
    disk: Disk
    root_disk: Path
    """The folder that holds what it writes: its own, or that of the volume that it boots from."""
    new_cgroup: Callable[[], Cgroup]
    volumes: Callable[[], Mapping[str, tuple[Path, str]]] = dict
    on_report: Callable[[Guest], None] = lambda guest: None
    """Is called when its boot has failed, and when it has ended."""


class Guest(abc.ABC):
    """It is watched by a thread. It reports on its boot by lines in the pipe /run/stoker/report."""

    def __init__(self, hardware: Hardware) -> None:
        self.hardware = hardware
        self.identity, self.network = hardware.identity, hardware.network
        self.namespaces: dict[str, kernel.Namespace] = {}
        self.cgroup = Cgroup({})
        self.pid = 0
        """Of its process 1, as the machine numbers it."""
        self.suspended = False
        self.mounts = Mounts(self.identity)
        self.boot_failures: list[str] = []
        self.step_failed = False
        """A script failed as a whole, and not only a package that it asked for."""
        self.boot_ended = False
        self._seed = SCRATCH / f"seed-{hardware.disk.folder.name}"
        self._ended = threading.Event()
        self._process: int | None = None
        self._lock = threading.RLock()
        self._stopping = False

    @property
    def running(self) -> bool:
        return self.pid != 0 and not self._ended.is_set()

    @abc.abstractmethod
    def boot(self) -> None: ...

    @abc.abstractmethod
    def suspend(self, desired: bool) -> None: ...

    @abc.abstractmethod
    def shut_down(self) -> None:
        """Ask it to stop in good order, and do not wait. It may be asked again."""

    def seed(self, files: Mapping[str, bytes]) -> None:
        """Put files in the server's /run/stoker."""
        self._seed.mkdir(exist_ok=True)
        for name, content in files.items():
            # By renaming, which follows no link that the server may have put in its way.
            draft = self._seed.with_name(f"draft-{threading.get_ident()}")
            draft.write_bytes(content)
            draft.chmod(0o755)
            draft.replace(self._seed / name)

    def stop(self) -> None:
        """End every process of the server, and wait until they are gone."""
        self._ask_to_stop(signal.SIGKILL)
        if self.pid and not self._ended.wait(60):
            raise kernel.MachineError("the server's processes did not end within 60 s")
        self.cgroup.remove()
        shutil.rmtree(self._seed, ignore_errors=True)

    def _ask_to_stop(self, number: int) -> None:
        with self._lock, contextlib.suppress(ProcessLookupError):
            self._stopping = True
            if self._process is not None:
                signal.pidfd_send_signal(self._process, number)

    def _prepare(self) -> int:
        """Before each boot. Gives our end of the pipe for its reports."""
        for folder in (self.hardware.disk.folder, self.hardware.root_disk):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.cgroup.remove()
        self.cgroup = self.hardware.new_cgroup()
        self.boot_failures, self.step_failed, self.boot_ended = [], False, False
        draft = self._seed.with_name(f"pipe-{threading.get_ident()}")
        os.mkfifo(draft, 0o600)
        self.identity.give(draft)
        reports = os.open(draft, os.O_RDWR | os.O_NONBLOCK)
        draft.replace(self._seed / "report")
        return reports

    def _hold(self, pid: int, users: kernel.Namespace) -> None:
        """Take hold of its process 1, which waits, and give it its volumes."""
        self._process = os.pidfd_open(pid)
        held = {n: kernel.Namespace(f"/proc/{pid}/ns/{n}") for n in ("mnt", "pid", "uts", "ipc")}
        held["user"] = users
        # Mount before `self.mounts` is set, or a poll during a reboot would find volumes missing.
        mounts = Mounts(self.identity)
        mounts.apply(held, self.hardware.volumes())
        self.mounts, self.namespaces, self.pid = mounts, held, pid
        mounts.apply(held, self.hardware.volumes())  # with any that was attached meanwhile

    def _follow(self, parent: subprocess.Popen[bytes], output: int, reports: int) -> int:
        """Keep the log until the parent of its process 1 ends, and give that one's status."""
        ended, events = os.pidfd_open(parent.pid), select.poll()
        for source in (output, reports, ended):
            events.register(source, select.POLLIN)
        while (ready := dict(events.poll()).keys()) != {ended}:
            if output in ready and (data := os.read(output, 1 << 16)):
                with contextlib.suppress(OSError):  # a full disk must not block the server
                    self.hardware.disk.append_log(data)
            elif output in ready:
                events.unregister(output)
            if reports in ready:
                self._take_reports(os.read(reports, 1 << 16))
            time.sleep(0.005)  # nor may a flood of output take the keeper's time
        with self._lock:
            for descriptor in (output, reports, ended, self._process):
                if descriptor is not None:
                    os.close(descriptor)
            self._process, self.namespaces = None, {}  # they would keep its file system mounted
        return parent.wait()

    def _take_reports(self, data: bytes) -> None:
        before = len(self.boot_failures), self.boot_ended
        for line in data.decode(errors="replace").splitlines():
            word, _, text = line.partition(" ")
            if word in ("failed", "lacks") and len(self.boot_failures) < _MOST_FAILURES:
                self.boot_failures.append("".join(filter(str.isprintable, text[:500])))
            self.step_failed |= word == "failed"
            self.boot_ended |= word == "finished"
        if before != (len(self.boot_failures), self.boot_ended):
            self.hardware.on_report(self)


def mount_overlay(
    identity: Identity, name: str, lower: str, target: Path, *, setuid: bool = False
) -> None:
    """What is written goes to `name` in the working folder, which only this thread may have.

    Relative paths keep any comma or colon in the state folder's name out of the mount options.
    """
    for folder in (Path(name), Path(f"{name}.work"), ROOT):
        folder.mkdir(exist_ok=True)
    identity.give(name)
    options = f"lowerdir={lower},upperdir={name},workdir={name}.work"
    options += "" if identity.privileged else ",userxattr"
    flags = kernel.NO_DEVICES | (0 if setuid else kernel.NO_SETUID)
    kernel.mount("overlay", target, options, flags)
