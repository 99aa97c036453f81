"""The records on disk: one file, replaced whole, so that a crash leaves the old or the new."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from stoker.plugin import Failure
from stoker.providers.local.model.records import (
    KINDS,
    Gateway,
    HostName,
    Image,
    ImageUse,
    Records,
    Route,
    SavedDisk,
)

_FORMAT = 1
_LATER_KINDS = (Image, ImageUse, Gateway, Route, HostName, SavedDisk)
"""A keeper outlives an upgrade, and fails on a kind that it does not know. It skips other keys."""


@contextlib.contextmanager
def locked(path: Path) -> Iterator[int]:
    """Exclude other threads and other processes."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield descriptor
    finally:
        # A child that is between fork and exec shares the lock, so closing is not enough.
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


class Ledger:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._path = folder / "records.json"
        self._cached = (b"", Records())

    def read(self) -> Records:
        """The records, not to be changed. It is the same object until the file changes."""
        text, cached = self._text(), self._cached
        if text != cached[0]:
            cached = self._cached = (text, self._parse(text))
        return cached[1]

    @contextlib.contextmanager
    def change(self) -> Iterator[Records]:
        """Records to change, which are stored unless the block raises."""
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(self._folder / "records.lock"):
            before = self._text()
            records = self._parse(before)
            yield records
            after = _dump(records)
            if after != before:
                self._write(after)

    def _text(self) -> bytes:
        try:
            return self._path.read_bytes()
        except FileNotFoundError:
            return b""

    def _parse(self, text: bytes) -> Records:
        if not text:
            return Records()
        try:
            stored = json.loads(text)
            if stored["format"] != _FORMAT:
                raise Failure(f"{self._path} was written by a newer Stoker")
            listed = stored["records"] + stored.get("later_records", [])
            by_id = {fields["id"]: KINDS[kind](**fields) for kind, fields in listed}
            signals = stored["signal_socket"], stored["signal_addresses"]
            return Records(by_id, *signals, stored.get("settings", {}))
        except (ValueError, LookupError, TypeError) as error:
            raise Failure(f"{self._path} cannot be read: {error}") from error

    def _write(self, text: bytes) -> None:
        draft = self._path.with_suffix(".new")
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._path)
        folder = os.open(self._folder, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _dump(records: Records) -> bytes:
    stored: dict[str, Any] = {
        "format": _FORMAT,
        "signal_socket": records.signal_socket,
        "signal_addresses": records.signal_addresses if records.by_id else [],
        "settings": records.settings,
        "records": [],
        "later_records": [],
    }
    for record in records.by_id.values():
        key = "later_records" if isinstance(record, _LATER_KINDS) else "records"
        stored[key].append([type(record).__name__, vars(record)])
    return json.dumps(stored).encode()
