"""The records on disk, which Stoker and the keeper both read, and Stoker changes."""

from __future__ import annotations

import contextlib
import fcntl
import os
import threading
from collections.abc import Iterator
from pathlib import Path

from stoker.providers.local.model import records_database, records_file
from stoker.providers.local.model.collection import Draft, Records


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
        self._file, self._database = folder / "records.json", folder / "records.db"
        self._in_file = (b"", Records())
        self._in_database = records_database.Snapshot("", 0, Records())
        self._reading = threading.Lock()

    def read(self) -> Records:
        """The records, not to be changed. It is the same object until they change."""
        text = self._text()
        with self._reading:
            if text == records_file.MOVED or (not text and self._database.exists()):
                self._in_database = records_database.read(self._database, self._in_database)
                return self._in_database.records
            if text != self._in_file[0]:
                self._in_file = text, records_file.parse(self._file, text) if text else Records()
            return self._in_file[1]

    @contextlib.contextmanager
    def change(self) -> Iterator[Records]:
        """Records to change, which are stored unless the block raises."""
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(self._folder / "records.lock"):
            text = self._text()
            if text != records_file.MOVED and not self._has_keeper():
                records_database.create(self._database, self.read())
                records_file.write(self._file, text := records_file.MOVED)
            draft = Draft(self.read())
            yield draft
            if text == records_file.MOVED:
                records_database.write(self._database, self._in_database.version, draft)
            elif (after := records_file.dump(draft)) != text:
                records_file.write(self._file, after)

    def _text(self) -> bytes:
        try:
            return self._file.read_bytes()
        except FileNotFoundError:
            return b""

    def _has_keeper(self) -> bool:
        """One of this release moves the records before it takes its lock."""
        try:
            with (self._folder / "keeper.lock").open("rb") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                fcntl.flock(lock, fcntl.LOCK_UN)
        except OSError as error:
            return not isinstance(error, FileNotFoundError)
        return False
