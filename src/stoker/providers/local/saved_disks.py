"""Copies of the disks of servers and volumes.

A copy's record is added before its files and removed after them, so every file can be found. A
server is frozen while its disk or its volume is read, so a copy is what a power cut would leave.
"""

from __future__ import annotations

import contextlib
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from stoker.plugin import Failure
from stoker.plugin.machine import SavedDiskSummary
from stoker.providers.local import programs
from stoker.providers.local.client import KeeperClient
from stoker.providers.local.disks import Disk, VolumeFolder, draft_of, erase
from stoker.providers.local.model import usage
from stoker.providers.local.model.ledger import Ledger, locked
from stoker.providers.local.model.records import SavedDisk

Parts = Mapping[str, Path]
"""The folders of one disk, by their names in a copy. Any of them may not exist."""

_LAYERS = ("root", "usr")
"""The upper layers of a server's overlays. Extended attributes in them mark replaced folders."""
_FILES = "files"
_COPY = 'cp -a --preserve=xattr --reflink=auto -T -- "$1" "$2" && sync -f "$2"'
_REFILL = (
    'find "$2" -mindepth 1 -delete && chmod --reference="$1" "$2" && chown --reference="$1" "$2"'
    ' && find "$1" -mindepth 1 -maxdepth 1 -exec mv -t "$2" -- {} + && sync -f "$2"'
)
_MARK = "frozen"


def parts_of_server(disk: Disk) -> Parts:
    return {name: disk.folder / name for name in _LAYERS}


def parts_of_volume(volume: VolumeFolder) -> Parts:
    return {_FILES: volume.folder, **{name: volume.root_disk / name for name in _LAYERS}}


class SavedFolder:
    def __init__(self, state_dir: Path, saved: SavedDisk) -> None:
        self.folder = state_dir / "saved" / saved.id
        self._lock = self.folder / "lock"

    def write(self, parts: Parts) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(self._lock) as lock:
            for name, source in parts.items():
                _copy(source, self.folder / name, lock)

    def size(self) -> int:
        return int(_run('du -sxB1 -- "$1"', [self.folder]).split()[0])

    @contextlib.contextmanager
    def staged(self, parts: Parts) -> Iterator[None]:
        """Copy it beside a disk, and replace that disk once the block has stopped its users.

        So a copy that fails, as for lack of room, leaves the disk as it was.
        """
        drafts = {name: draft_of(target) for name, target in parts.items()}
        with locked(self._lock) as lock:
            try:
                for name, draft in drafts.items():
                    _copy(self.folder / name, draft, lock)
                yield
                for name, target in parts.items():
                    _put_in_place(drafts[name], target, lock, may_be_mounted=name == _FILES)
            finally:
                for draft in drafts.values():
                    erase(draft)

    def erase(self) -> None:
        if self.folder.exists():
            with locked(self._lock):
                erase(self.folder)


def summaries(ledger: Ledger) -> list[SavedDiskSummary]:
    return [
        SavedDiskSummary(
            *(each.id, each.of, each.project, each.stack_name, each.name),
            each.created_at,
            each.final,
            each.size if each.whole else None,
        )
        for each in sorted(ledger.read().all(SavedDisk), key=lambda each: each.created_at)
    ]


def remove(state_dir: Path, ledger: Ledger, saved_id: str) -> None:
    with ledger.change() as records:
        if (saved := records.get(SavedDisk, saved_id)) is None:
            return
        saved.whole = False
    SavedFolder(state_dir, saved).erase()
    with ledger.change() as records:
        usage.remove(records, saved)


@contextlib.contextmanager
def frozen(state_dir: Path, keeper: KeeperClient, server_id: str) -> Iterator[None]:
    """A mark on its disk tells a freeze that a crash has left from a user's suspend."""
    folder = Disk(state_dir, server_id).folder
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked(folder / "freeze.lock"):
        status = keeper.ask("status", id=server_id) or {}
        try:
            if status.get("pid") and not status["suspended"]:
                (folder / _MARK).touch()
                keeper.ask("suspend", server=server_id)
            yield
        finally:
            _thaw(keeper, folder / _MARK)


def thaw_all(state_dir: Path, keeper: KeeperClient) -> None:
    for mark in state_dir.glob(f"servers/*/{_MARK}"):
        _thaw(keeper, mark)


def _thaw(keeper: KeeperClient, mark: Path) -> None:
    if mark.exists():
        keeper.ask("resume", server=mark.parent.name)
        mark.unlink()


def _copy(source: Path, target: Path, lock: int) -> None:
    erase(target)
    if source.exists():
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _run(_COPY, [source, target], lock)


def _put_in_place(draft: Path, target: Path, lock: int, *, may_be_mounted: bool) -> None:
    if may_be_mounted and target.exists():  # a mount follows the folder, and not its name
        _run(_REFILL if draft.exists() else 'find "$2" -mindepth 1 -delete', [draft, target], lock)
        return
    erase(target)
    erase(target.with_name(f"{target.name}.work"))
    if draft.exists():
        _run('mv -T -- "$1" "$2"', [draft, target], lock)


def _run(script: str, paths: Sequence[Path], lock: int | None = None) -> str:
    """It shares the lock, so that if it outlives Stoker, the next try waits for it."""
    shell = ("sh", "-c", script, "sh", *map(str, paths))
    command, environment = programs.python("stoker.providers.local.keeper.as_root", *shell)
    done = subprocess.run(
        command,
        env=environment,
        cwd="/",
        stdin=subprocess.DEVNULL,
        capture_output=True,
        pass_fds=[] if lock is None else [lock],
    )
    if done.returncode:
        raise Failure(
            f"the disk cannot be copied: {done.stderr.decode(errors='replace')[-500:].strip()}"
        )
    return done.stdout.decode(errors="replace")
