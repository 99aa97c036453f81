"""Storing a large value once for a root stack, however many of its records hold it.

Such a value is a row of `contents`. In a record's encrypted value its id stands in its place, and
the record's column `content_ids` lists those ids, so finding the unused ones decrypts nothing.
An id is a keyed hash: it tells nothing of the value, and no user's data can pass for one.
A document may outlast its stack, so each project's documents share values as if they were a root.
"""

from __future__ import annotations

import hmac
import json
import uuid
from collections.abc import Callable, Collection
from typing import Any

import sqlalchemy as sa

from stoker.hot.values import Secret
from stoker.store import tables
from stoker.store.encryption import Cipher
from stoker.store.errors import StoreError

LARGE_TEXT = 4096
"""In any record, a text of this many characters is shared."""
_LARGE_FILE = 256
"""A revision's files are shared from this size, whether they came as text or parsed."""
_ID_CHARACTERS = 32
_AT_ONCE = 500
_contents = tables.contents.c
_HOLDERS = [table for table in tables.metadata.sorted_tables if "content_ids" in table.c]


class Contents:
    """One transaction's. It reads and writes each value once."""

    def __init__(self, connection: sa.Connection, cipher: Cipher, signing_key: bytes) -> None:
        self._connection, self._cipher, self._key = connection, cipher, signing_key
        self._ids: dict[tuple[str, str], str] = {}
        self._read: dict[str, Any] = {}
        self._unwritten: dict[str, tuple[str, Any]] = {}

    def share_texts(self, root_id: str, value: Any, ids: set[str]) -> Any:
        """A copy with an id in place of each large text. Those are added to `ids`."""

        def shared(text: str) -> str:
            return self._id_of(root_id, text, ids) if len(text) >= LARGE_TEXT else text

        return _map_texts(value, shared)

    def share_files(self, root_id: str, bundle: dict[str, Any], ids: set[str]) -> dict[str, Any]:
        """The same for the parts of a revision."""

        def shared(part: Any) -> Any:
            size = len(part if type(part) is str else json.dumps(part))
            return self._id_of(root_id, part, ids) if size >= _LARGE_FILE else part

        return bundle | {
            "template": shared(bundle["template"]),
            "files": {name: shared(each) for name, each in bundle["files"].items()},
            "environments": list(map(shared, bundle["environments"])),
            "parameters": {name: shared(each) for name, each in bundle["parameters"].items()},
            "operator": shared(bundle["operator"]),
        }

    def write(self, lock: Callable[[str], None]) -> None:
        """Store what has been shared. The root's lock keeps `forget_unused` away meanwhile."""
        if not self._unwritten:
            return
        unwritten, self._unwritten = self._unwritten, {}
        for root_id in sorted({root_id for root_id, _ in unwritten.values()}):
            lock(root_id)
        for some in _in_parts(unwritten):
            query = sa.select(_contents.id).where(_contents.id.in_(some))
            for key in {*some} - {*self._connection.scalars(query)}:
                root_id, value = unwritten[key]
                row = {"id": key, "root_id": root_id, "sealed": self._cipher.dump(value)}
                self._connection.execute(tables.contents.insert(), row | {"next_check": 0})

    def fill_in(self, value: Any, listed: str) -> Any:
        """A copy with what each of the listed ids stands for."""
        ids = set(listed.split())
        for some in _in_parts(ids - self._read.keys()):
            query = sa.select(_contents.id, _contents.sealed).where(_contents.id.in_(some))
            rows = self._connection.execute(query)
            self._read |= {row.id: self._cipher.load(row.sealed) for row in rows}
        if not ids <= self._read.keys():
            raise StoreError("a record is damaged: a file that it holds is not in the database")
        return _map_texts(value, lambda text: self._read[text] if text in ids else text)

    def _id_of(self, root_id: str, value: Any, ids: set[str]) -> str:
        is_text = type(value) is str
        key = self._ids.get((root_id, value)) if is_text else None
        if key is None:
            data = f"content {root_id} {json.dumps(value)}".encode()
            key = hmac.digest(self._key, data, "sha256").hex()[:_ID_CHARACTERS]
            self._unwritten[key] = root_id, value
            self._ids |= {(root_id, value): key} if is_text else {}
        ids.add(key)
        return key


def owner_of_documents(project: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"the documents of {project}"))


def roots_to_check(connection: sa.Connection, now: float) -> list[str]:
    query = sa.select(_contents.root_id).where(_contents.next_check <= now).distinct()
    return list(connection.scalars(query.limit(_AT_ONCE)))


def forget_unused(connection: sa.Connection, root_id: str, next_check: float) -> None:
    """The caller holds the root's lock."""
    used: set[str] = set()
    for table in _HOLDERS:
        owner = table.c.content_owner if table is tables.documents else table.c.root_id
        where = owner == root_id, table.c.content_ids.is_not(None)
        for listed in connection.scalars(sa.select(table.c.content_ids).where(*where).distinct()):
            used.update(listed.split())
    ours = _contents.root_id == root_id
    for some in _in_parts({*connection.scalars(sa.select(_contents.id).where(ours))} - used):
        connection.execute(tables.contents.delete().where(_contents.id.in_(some)))
    connection.execute(tables.contents.update().where(ours).values(next_check=next_check))


def _in_parts(ids: Collection[str]) -> list[list[str]]:
    every = list(ids)
    return [every[start : start + _AT_ONCE] for start in range(0, len(every), _AT_ONCE)]


def _map_texts(value: Any, change: Callable[[str], Any]) -> Any:
    if type(value) is str:
        return change(value)
    if type(value) is dict:
        return {key: _map_texts(item, change) for key, item in value.items()}
    if type(value) in (list, tuple):
        return [_map_texts(item, change) for item in value]
    return Secret(_map_texts(value.value, change)) if type(value) is Secret else value
