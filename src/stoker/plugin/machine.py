"""What the command line asks of a cloud that runs on this machine. It is not public."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from stoker.plugin.cloud import Cloud

Progress: TypeAlias = Callable[[str, float | None], None]
"""Is told what is being done, and what share of it is over, if that is known."""


@dataclass(frozen=True)
class ImageSummary:
    name: str
    id: str
    aliases: Sequence[str]
    system: str
    """What its own os-release calls it."""
    size: int
    """In bytes, unpacked."""
    used_by: Sequence[str]


@dataclass(frozen=True)
class SavedDiskSummary:
    id: str
    of: str
    """It is the disk of a "server" or of a "volume"."""
    project: str
    stack: str
    resource: str
    created_at: float
    final: bool
    """`deletion_policy: Snapshot` saved it. Any other is part of a stack's snapshot."""
    size: int | None
    """In bytes. None while it is not whole."""


class MachineCloud(Cloud):
    """Each method runs in the command's own process, without `start`, and may raise Failure."""

    def images(self) -> Sequence[ImageSummary]:
        raise NotImplementedError

    def add_image(
        self, name: str, tarball: Path, aliases: Sequence[str], progress: Progress
    ) -> None:
        raise NotImplementedError

    def build_image(
        self,
        name: str,
        packages: Sequence[str],
        aliases: Sequence[str],
        copy: Path | None,
        progress: Progress,
    ) -> None:
        """Debian, with these packages too. Its tarball is kept at `copy`, if that is given."""
        raise NotImplementedError

    def set_aliases(self, name: str, aliases: Sequence[str]) -> None:
        raise NotImplementedError

    def remove_image(self, name: str) -> None:
        raise NotImplementedError

    def saved_disks(self) -> Sequence[SavedDiskSummary]:
        raise NotImplementedError

    def remove_saved_disk(self, saved_id: str) -> None:
        raise NotImplementedError

    def ssh(
        self, server_id: str, command: Sequence[str], user: str | None, key: Path | None
    ) -> int:
        """Log in, on this process's standard streams, and give the status of ssh."""
        raise NotImplementedError
