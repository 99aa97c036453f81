"""A cgroup for each server, which bounds its memory and processes, and which its systemd needs.

They lie below the keeper's own cgroup, in each hierarchy that it may write to: that of version 2,
and on older machines the version 1 hierarchies of the two controllers. A server's limits are on
the folder above its processes, where it cannot see them.
"""

from __future__ import annotations

import contextlib
import os
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from stoker.providers.local.keeper.identity import Identity
from stoker.providers.local.keeper.kernel import MachineError

MOST_PROCESSES = 4096
_UNIFIED = ""
_CONTROLLERS = ("memory", "pids")
_DELEGATED_FILES = ("", "cgroup.procs", "cgroup.subtree_control", "cgroup.threads")
_JOIN = 'while [ "$1" != -- ]; do { echo 0 >"$1"; } 2>/dev/null; shift; done; shift; exec "$@"'
_CLEAN_UP = """
read _
for _ in $(seq 100); do
    [ -d "$1" ] || exit
    find "$1" -depth -type d -delete || sleep 0.1
done
"""


def default_memory() -> int:
    """A quarter of the machine's, in MB, and never less than a small cloud server has."""
    return max(512, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 22)


class Cgroups:
    """Make it before /sys is hidden. However the keeper ends, a small process removes them all."""

    def __init__(self) -> None:
        self._folders: dict[str, Path] = {}
        self._cleaners: list[subprocess.Popen[bytes]] = []
        self.controllers: set[str] = set()
        for hierarchy, own in own_cgroups():
            with contextlib.suppress(OSError):
                self._claim(hierarchy, own)

    @property
    def can_run_systemd(self) -> bool:
        return _UNIFIED in self._folders

    def make(self, name: str, megabytes: int) -> Cgroup:
        cgroup = Cgroup({key: folder / name for key, folder in self._folders.items()})
        for folder in cgroup.folders.values():
            folder.mkdir()
            size = megabytes << 20
            limits = {
                "pids.max": MOST_PROCESSES,
                "memory.max": size,
                "memory.swap.max": 0,
                "memory.limit_in_bytes": size,
                "memory.memsw.limit_in_bytes": size,
            }
            for file, limit in limits.items():
                if (folder / file).exists():
                    (folder / file).write_text(str(limit))
            _pass_controllers_down(folder)
            for leaf in ("init", "exec"):
                (folder / leaf).mkdir()
        return cgroup

    def _claim(self, hierarchy: str, path: Path) -> None:
        if not os.access(path / "cgroup.procs", os.W_OK):
            return
        own = Path(f"/proc/{os.getpid()}/fd/{os.open(path, os.O_PATH)}")
        folder = own / f"stoker-{os.getpid()}-{time.time_ns():x}"
        folder.mkdir()
        if hierarchy == _UNIFIED:
            with contextlib.suppress(OSError):  # others are in the keeper's cgroup
                _move_into_leaf(own, folder / "keeper")
                _pass_controllers_down(own)
            self.controllers |= _pass_controllers_down(folder)
        else:
            self.controllers.add(hierarchy)
        self._folders[hierarchy] = folder
        command = ["sh", "-c", _CLEAN_UP, "sh", folder.name]
        self._cleaners.append(
            subprocess.Popen(command, cwd=own, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
        )


class Cgroup:
    """One server's."""

    def __init__(self, folders: dict[str, Path]) -> None:
        self.folders = folders

    def admit(self, pid: int) -> None:
        for folder in self.folders.values():
            (folder / "init/cgroup.procs").write_text(str(pid))

    def delegate(self, identity: Identity) -> None:
        for name in _DELEGATED_FILES:
            identity.give(self.folders[_UNIFIED] / "init" / name)

    def joining(self, command: Sequence[str]) -> list[str]:
        """The command, changed to run within the server's limits."""
        files = (str(folder / "exec/cgroup.procs") for folder in self.folders.values())
        return ["sh", "-c", _JOIN, "sh", *files, "--", *command]

    def freeze(self, frozen: bool) -> None:
        folder = self.folders[_UNIFIED]
        (folder / "cgroup.freeze").write_text(str(int(frozen)))
        deadline = time.monotonic() + 30
        while f"frozen {frozen:d}" not in (folder / "cgroup.events").read_text():
            if time.monotonic() > deadline:
                raise MachineError("the server's processes did not stop within 30 s")
            time.sleep(0.01)

    def remove(self) -> None:
        """One that a process has yet to leave is removed when the keeper ends."""
        for folder in self.folders.values():
            for path, _, _ in os.walk(folder, topdown=False):
                with contextlib.suppress(OSError):
                    Path(path).rmdir()


def own_cgroups() -> Iterator[tuple[str, Path]]:
    memberships = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().split("\n"))
    own = {name: each[2] for each in memberships if len(each) == 3 for name in each[1].split(",")}
    for line in Path("/proc/self/mountinfo").read_text().splitlines():
        _, _, _, root, point, *_, kind, _, options = line.split(" ")
        names = {"cgroup2": [_UNIFIED], "cgroup": options.split(",")}.get(kind, [])
        for name in own.keys() & names & {_UNIFIED, *_CONTROLLERS}:
            if Path(own[name]).is_relative_to(root):
                yield name, Path(point, Path(own.pop(name)).relative_to(root))


def _move_into_leaf(own: Path, leaf: Path) -> None:
    """A cgroup of version 2 passes controllers down only while it holds no process."""
    inside = {int(pid) for pid in (own / "cgroup.procs").read_text().split()}
    if inside <= {os.getpid(), os.getppid()}:
        leaf.mkdir()
        for pid in inside:
            (leaf / "cgroup.procs").write_text(str(pid))


def _pass_controllers_down(folder: Path) -> set[str]:
    listing = folder / "cgroup.controllers"
    listed = listing.read_text().split() if listing.exists() else ()
    present = set(_CONTROLLERS).intersection(listed)
    if present:
        (folder / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in present))
    return present
