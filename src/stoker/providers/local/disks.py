"""The folders of servers, with the files that they write and their boot logs, and of volumes."""

from __future__ import annotations

import contextlib
import json
import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from stoker.plugin import Failure
from stoker.providers.local import programs

LOG_BYTES = 256 * 1024
"""The size at which a log starts a new file. One older file is kept."""

_ID = re.compile(r"[0-9a-f-]{36}")
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Disk:
    def __init__(self, state_dir: Path, server_id: str) -> None:
        if not _ID.fullmatch(server_id):
            raise Failure(f'"{server_id}" is not the id of a server on the local cloud')
        self.folder = state_dir / "servers" / server_id
        self._log = self.folder / "boot.log"
        self._older_log = self.folder / "boot.log.1"
        self._origin = self.folder / "origin.json"

    def origin(self) -> dict[str, str] | None:
        """What it was made from, or None if the release that made it kept no record of that."""
        try:
            return dict(json.loads(self._origin.read_bytes()))
        except FileNotFoundError:
            return None if self.folder.exists() else {}

    def set_origin(self, origin: Mapping[str, str]) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = self._origin.with_suffix(".new")
        with draft.open("w") as file:
            json.dump(origin, file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._origin)

    def append_log(self, data: bytes) -> None:
        with self._log.open("ab") as file:
            file.write(data)
            full = file.tell() >= LOG_BYTES
        if full:
            self._log.replace(self._older_log)

    def log(self) -> str:
        """Return the end of what the server printed, with no terminal control codes."""
        data = b""
        for path in (self._older_log, self._log):
            with contextlib.suppress(FileNotFoundError):
                data += path.read_bytes()
        if len(data) > LOG_BYTES:  # lines stay whole, since a secret that is cut cannot be masked
            data = data[-LOG_BYTES:].split(b"\n", 1)[-1] or data[-LOG_BYTES:]
        return _ESCAPES.sub("", data.decode(errors="replace"))

    def erase(self) -> None:
        """The server must have stopped."""
        erase(self.folder)


class VolumeFolder:
    def __init__(self, state_dir: Path, volume_id: str) -> None:
        self.folder = state_dir / "volumes" / volume_id
        self.root_disk = self.folder.with_suffix(".root")
        """Where the servers that boot from it keep what they write."""

    def erase(self) -> None:
        erase(self.root_disk)
        erase(draft_of(self.folder))
        erase(self.folder)


class ImageFolder:
    def __init__(self, state_dir: Path, image_id: str) -> None:
        self.folder = state_dir / "images" / image_id
        self.root = self.folder / "root"


def draft_of(folder: Path) -> Path:
    """Where a restore puts what will replace this folder."""
    return folder.with_name(f"{folder.name}.restoring")


def erase(folder: Path) -> None:
    """Unlike rmtree, this takes any depth, any mode, and the files of a server's other users."""
    if not folder.exists():
        return
    remove = ["rm", "-rf", "--one-file-system", "--", str(folder)]
    as_root, environment = programs.python("stoker.providers.local.keeper.as_root", *remove)
    for command in (remove, as_root):
        done = subprocess.run(command, capture_output=True, env=environment, cwd="/")
        if done.returncode == 0:
            return
    raise Failure(f"cannot remove {folder}: {done.stderr.decode(errors='replace')[-500:]}")


def ids_on_disk(state_dir: Path) -> list[str]:
    return [path.name for path in state_dir.glob("servers/*") if _ID.fullmatch(path.name)]
