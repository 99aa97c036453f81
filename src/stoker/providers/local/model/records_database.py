"""`records.db`: a row for each record, so that a change writes only what it has changed.

Each change raises a version, and a reader fetches the rows that are newer than what it has. The
list of removed ids is emptied now and then. That starts a new epoch, in which all is read again.
"""

from __future__ import annotations

import contextlib
import json
import sqlite3
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from stoker.plugin import Failure
from stoker.providers.local.model.collection import Draft, Records
from stoker.providers.local.model.records import KINDS, Record

_TABLES = """
CREATE TABLE state (epoch TEXT, version INTEGER, header TEXT);
CREATE TABLE records (
    position INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, version INTEGER, record TEXT
);
CREATE INDEX records_by_version ON records (version);
CREATE TABLE removed (version INTEGER, id TEXT, PRIMARY KEY (version, id));
"""
_PUT = """
INSERT INTO records (id, version, record) VALUES (?, ?, ?)
ON CONFLICT (id) DO UPDATE SET version = excluded.version, record = excluded.record
"""
_NEWER = "SELECT position, record FROM records INDEXED BY records_by_version WHERE version > ?"
_MOST_REMOVED = 5000
_WAIT_SECONDS = 120


class Snapshot(NamedTuple):
    epoch: str
    version: int
    records: Records


def create(path: Path, records: Records) -> None:
    """Replace any that an interrupted migration has left."""
    draft = path.with_suffix(".draft")
    for old in (draft, Path(f"{draft}-journal"), Path(f"{path}-journal")):
        old.unlink(missing_ok=True)
    draft.touch(0o600)
    with _connected(draft) as database:
        database.executescript(f"BEGIN; {_TABLES}")
        state = uuid.uuid4().hex, json.dumps(records.header)
        database.execute("INSERT INTO state VALUES (?, 1, ?)", state)
        _put(database, 1, records.by_id.values())
    draft.replace(path)


def read(path: Path, known: Snapshot) -> Snapshot:
    with _connected(path) as database:
        database.execute("BEGIN")
        epoch, version, header = database.execute("SELECT * FROM state").fetchone()
        if (epoch, version) == (known.epoch, known.version):
            return known
        if epoch != known.epoch or version < known.version:
            known = Snapshot(epoch, 0, Records())
        since = [known.version]
        removed = database.execute("SELECT id FROM removed WHERE version > ?", since).fetchall()
        rows = sorted(database.execute(_NEWER, since))
        changed = ((position, _record(text)) for position, text in rows)
        records = known.records.with_changes((key for (key,) in removed), changed)
        vars(records).update(json.loads(header))
    return Snapshot(epoch, version, records)


def write(path: Path, version: int, draft: Draft) -> None:
    """The caller keeps other writers away, from when it read `version`."""
    removed, changed = draft.changes()
    if not (removed or changed or draft.header != draft.before.header):
        return
    version += 1
    with _connected(path) as database:
        database.execute("BEGIN IMMEDIATE")
        database.executemany("DELETE FROM records WHERE id = ?", ([key] for key in removed))
        database.executemany("INSERT INTO removed VALUES (?, ?)", ((version, k) for k in removed))
        _put(database, version, changed)
        state = version, json.dumps(draft.header)
        database.execute("UPDATE state SET version = ?, header = ?", state)
        (count,) = database.execute("SELECT max(rowid) FROM removed").fetchone()
        if (count or 0) > _MOST_REMOVED:
            database.execute("DELETE FROM removed")
            database.execute("UPDATE state SET epoch = ?", [uuid.uuid4().hex])


def _put(database: sqlite3.Connection, version: int, records: Iterable[Record]) -> None:
    rows = ((each.id, version, json.dumps([type(each).__name__, vars(each)])) for each in records)
    database.executemany(_PUT, rows)


def _record(text: str) -> Record:
    kind, fields = json.loads(text)
    return KINDS[kind](**fields)


@contextlib.contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    """A missing file is an error, and never an empty cloud, whose disks would be erased."""
    try:
        uri = f"{path.absolute().as_uri()}?mode=rw"
        database = sqlite3.connect(uri, _WAIT_SECONDS, isolation_level=None, uri=True)
        with contextlib.closing(database), database:
            database.execute("PRAGMA synchronous = EXTRA")
            database.execute("PRAGMA secure_delete = ON")
            yield database
    except (sqlite3.Error, ValueError, LookupError, TypeError) as error:
        raise Failure(f"{path} cannot be used: {error}") from error
