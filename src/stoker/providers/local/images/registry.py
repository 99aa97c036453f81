"""The registered images. One's files are whole before its record is added, and outlast it."""

from __future__ import annotations

import contextlib
import json
import re
import subprocess
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from stoker.plugin import Failure
from stoker.plugin.machine import ImageSummary, Progress
from stoker.providers.local import programs, requirements
from stoker.providers.local.disks import ImageFolder, erase
from stoker.providers.local.images import debian
from stoker.providers.local.model import usage
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.ledger import Ledger, locked
from stoker.providers.local.model.records import Image

_NAME = re.compile(r"[^\x00-\x20\x7f-\x9f]([^\x00-\x1f\x7f-\x9f]{0,253}[^\x00-\x20\x7f-\x9f])?")


class Registry:
    def __init__(self, state_dir: Path, ledger: Ledger) -> None:
        self._state_dir, self._ledger = state_dir, ledger

    def summaries(self) -> list[ImageSummary]:
        records = self._ledger.read()
        return [
            ImageSummary(
                each.name, each.id, each.aliases, each.system, each.size, usage.users(records, each)
            )
            for each in sorted(records.all(Image), key=lambda each: each.name)
        ]

    def add(self, name: str, tarball: Path, aliases: Sequence[str], progress: Progress) -> None:
        with self._making(name, aliases) as image:
            self._unpack(image, tarball, progress)

    def build(
        self,
        name: str,
        packages: Sequence[str],
        aliases: Sequence[str],
        copy: Path | None,
        progress: Progress,
    ) -> None:
        with self._making(name, aliases) as image:
            draft = ImageFolder(self._state_dir, image.id).folder / "root.tar"
            debian.build(copy or draft, packages, progress)
            self._unpack(image, copy or draft, progress)
            draft.unlink(missing_ok=True)

    def set_aliases(self, name: str, aliases: Sequence[str]) -> None:
        _check_names(aliases)
        with self._ledger.change() as records:
            _existing(records, name).aliases = list(aliases)

    def remove(self, name: str) -> None:
        with self._exclusive(), self._ledger.change() as records:
            usage.remove(records, _existing(records, name))

    @contextlib.contextmanager
    def _making(self, name: str, aliases: Sequence[str]) -> Iterator[Image]:
        _check_names([name, *aliases])
        if lacking := requirements.advice_on([requirements.user_ids()]):
            raise Failure(lacking)
        with self._exclusive():
            if any(each.name == name for each in self._ledger.read().all(Image)):
                raise Failure(f'the image "{name}" exists: remove it first, or choose another name')
            image = Image(id=str(uuid.uuid4()), project="", name=name, aliases=list(aliases))
            ImageFolder(self._state_dir, image.id).root.mkdir(parents=True)
            yield image
            with self._ledger.change() as records:
                records.add(image)

    @contextlib.contextmanager
    def _exclusive(self) -> Iterator[None]:
        """One command at a time. Each ends by erasing the files that no record names."""
        self._state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(self._state_dir / "images.lock"):
            try:
                yield
            finally:
                registered = self._ledger.read().by_id
                for folder in self._state_dir.glob("images/*"):
                    if folder.name not in registered:
                        erase(folder)

    def _unpack(self, image: Image, tarball: Path, progress: Progress) -> None:
        root = ImageFolder(self._state_dir, image.id).root
        command, environment = programs.python("stoker.providers.local.images.unpack", str(root))
        said: dict[str, Any] = {}
        with (
            tarball.open("rb") as source,
            subprocess.Popen(
                command, env=environment, cwd="/", stdin=source, stdout=subprocess.PIPE
            ) as unpacker,
        ):
            assert unpacker.stdout is not None
            for line in unpacker.stdout:
                if "share" in (said := json.loads(line)):
                    progress("Unpacking", said["share"])
        if unpacker.returncode:
            raise Failure(f"{tarball}: {said.get('error', 'it could not be unpacked')}")
        image.system, image.size, image.has_agent = said["system"], said["size"], said["has_agent"]


def _check_names(names: Sequence[str]) -> None:
    for name in names:
        if not (_NAME.fullmatch(name) and name.isprintable()):
            raise Failure(
                f"{name[:80]!r} is no name for an image: use 1 to 255 printable characters, "
                "with no space at either end"
            )


def _existing(records: Records, name: str) -> Image:
    images = list(records.all(Image))
    if found := next((each for each in images if name in (each.name, each.id)), None):
        return found
    others = ", ".join(each.name for each in images) or "none is registered"
    raise Failure(f'there is no image "{name}": {"choose from " * bool(images)}{others}')
