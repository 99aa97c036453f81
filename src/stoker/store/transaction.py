"""One transaction, and the mapping between records and rows."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa

from stoker.instance import Instance
from stoker.status import Action, Status
from stoker.store import records, tables
from stoker.store.backend import Backend
from stoker.store.contents import LARGE_TEXT, Contents, owner_of_documents
from stoker.store.encryption import Cipher
from stoker.store.instance_format import decode, encode

R = TypeVar("R")

_TABLES: dict[type, sa.Table] = {
    records.Delivery: tables.deliveries,
    records.Document: tables.documents,
    records.Event: tables.events,
    Instance: tables.instances,
    records.Message: tables.messages,
    records.Operation: tables.operations,
    records.Revision: tables.revisions,
    records.Root: tables.roots,
    records.Stack: tables.stacks,
}
_CHUNK = 1000
_NO_FIELDS = ("content_ids", "content_owner", "sealed")
_WITH_STATUS = {records.Event, Instance, records.Operation, records.Revision, records.Stack}
_WORDS = {word.value: word for word in (*Action, *Status)}


class _Layout(NamedTuple):
    table: sa.Table
    columns: tuple[str, ...]
    encrypted: dict[str, Any]
    """The encrypted fields, with their defaults. A field that has its default is not written."""
    shares: bool
    """Its large values are in `contents`."""
    whole: sa.Select[Any]
    plain: sa.Select[Any]
    get: sa.Select[Any]
    update: sa.Update
    delete: sa.Delete


def _layout(kind: type) -> _Layout:
    table = _TABLES[kind]
    encrypted = {
        field.name: field.default_factory() if callable(field.default_factory) else field.default
        for field in dataclasses.fields(kind)
        if field.name not in table.c
    }
    hidden = [table.c[name] for name in ("content_ids", "sealed") if name in table.c]
    columns = tuple(column.name for column in table.c if column.name not in _NO_FIELDS)
    plain = sa.select(*(table.c[name] for name in columns))
    whole = plain.add_columns(*hidden) if encrypted else plain
    by_key = table.c.id == sa.bindparam("key")
    writes = table.update().where(by_key), table.delete().where(by_key)
    shares = "content_ids" in table.c
    return _Layout(table, columns, encrypted, shares, whole, plain, whole.where(by_key), *writes)


_LAYOUTS = {kind: _layout(kind) for kind in _TABLES}


def selecting(kind: type, *, decrypt: bool = True) -> sa.Select[Any]:
    return _LAYOUTS[kind].whole if decrypt else _LAYOUTS[kind].plain


@functools.cache
def _having(
    table: sa.Table,
    names: tuple[str, ...],
    nulls: tuple[str, ...],
    order: tuple[str, ...],
    decrypt: bool,
) -> sa.Select[Any]:
    columns, kind = table.c, next(kind for kind, its in _TABLES.items() if its is table)
    where = [columns[n].is_(None) if n in nulls else columns[n] == sa.bindparam(n) for n in names]
    return selecting(kind, decrypt=decrypt).where(*where).order_by(*(columns[n] for n in order))


class Transaction:
    def __init__(
        self, connection: sa.Connection, cipher: Cipher, backend: Backend, signing_key: bytes
    ) -> None:
        self._contents = Contents(connection, cipher, signing_key)
        self.connection, self._cipher, self.backend = connection, cipher, backend
        self.topics: dict[str, None] = {}
        self._locked: set[str] = set()

    def lock(self, subject: str) -> None:
        if subject not in self._locked:
            self.backend.lock(self.connection, subject)
            self._locked.add(subject)

    def announce(self, topic: str, *, everywhere: bool = True) -> None:
        """Send a notification to `Database.hear` if this transaction commits."""
        if everywhere and topic not in self.topics:
            self.backend.announce(self.connection, topic)
        self.topics[topic] = None

    def get(self, kind: type[R], key: str | int) -> R | None:
        found = self.fetch(kind, _LAYOUTS[kind].get, {"key": key})
        return found[0] if found else None

    def select(
        self,
        kind: type[R],
        *where: Any,
        order: Iterable[Any] = (),
        limit: int | None = None,
        decrypt: bool = True,
    ) -> list[R]:
        """Without `decrypt`, the records have only their columns, and must not be written back."""
        query = selecting(kind, decrypt=decrypt).where(*where).order_by(*order)
        return self.fetch(kind, query if limit is None else query.limit(limit))

    def having(
        self, kind: type[R], /, *order: str, decrypt: bool = True, **equal: str | None
    ) -> list[R]:
        """Return the records whose columns have these values."""
        nulls = tuple(name for name, value in equal.items() if value is None)
        return self.fetch(kind, _having(_TABLES[kind], tuple(equal), nulls, order, decrypt), equal)

    def fetch(
        self, kind: type[R], query: sa.Executable, values: Mapping[str, Any] | None = None
    ) -> list[R]:
        """Run a query from `selecting`. A query that is built once costs far less to run."""
        columns, found = _LAYOUTS[kind].columns, []
        for row in self.connection.execute(query, values).all():
            fields = dict(zip(columns, row, strict=False))
            if len(row) > len(columns) and row[-1] is not None:
                value = self._cipher.load(row[-1])
                if len(row) > len(columns) + 1 and row[-2]:
                    value = self._contents.fill_in(value, row[-2])
                fields |= decode(value, fields["reason"]) if kind is Instance else value
            if kind in _WITH_STATUS:
                fields |= {"action": _WORDS[fields["action"]], "status": _WORDS[fields["status"]]}
            found.append(kind(**fields))
        return found

    def insert(self, items: Collection[Any]) -> None:
        """Insert records, which must all be of one kind."""
        for kind, rows in self._rows(items):
            for row in rows if rows[0]["id"] is None else ():
                del row["id"]
            self.backend.insert(self.connection, _TABLES[kind], rows)

    def insert_numbered(self, item: Any) -> int:
        """Insert a record whose id the database chooses, and return that."""
        ((kind, (row,)),) = self._rows([item])
        del row["id"]
        table = _TABLES[kind]
        return int(self.connection.execute(table.insert().returning(table.c.id), row).scalar_one())

    def update(self, items: Collection[Any]) -> None:
        for kind, rows in self._rows(items):
            for row in rows:
                row["key"] = row.pop("id")
            self.connection.execute(_LAYOUTS[kind].update, rows)

    def delete(self, kind: type, keys: Collection[str | int]) -> None:
        if keys:
            self.connection.execute(_LAYOUTS[kind].delete, [{"key": key} for key in keys])

    def _rows(self, items: Collection[Any]) -> Iterable[tuple[type, list[dict[str, Any]]]]:
        pending = list(items)
        for start in range(0, len(pending), _CHUNK):
            kind = type(pending[0])
            layout = _LAYOUTS[kind]
            rows = [self._row(layout, vars(item)) for item in pending[start : start + _CHUNK]]
            self._contents.write(self.lock)
            yield kind, rows

    def _row(self, layout: _Layout, fields: dict[str, Any]) -> dict[str, Any]:
        row = {name: fields[name] for name in layout.columns}
        if layout.encrypted:
            rest = {k: fields[k] for k, default in layout.encrypted.items() if fields[k] != default}
            rest = encode(rest) if layout.table is tables.instances else rest
            row |= self._sealed(layout, row, rest)
        return row

    def _sealed(self, layout: _Layout, row: dict[str, Any], rest: dict[str, Any]) -> dict[str, Any]:
        """The columns that hold a record's encrypted fields. Only a large one is searched."""
        ids: set[str] = set()
        owner = row.get("root_id", "")
        if layout.table is tables.revisions:
            rest["bundle"] = self._contents.share_files(owner, rest["bundle"], ids)
        sealed = self._cipher.dump(rest) if rest or not layout.table.c.sealed.nullable else None
        if not layout.shares:
            return {"sealed": sealed}
        if sealed and len(sealed) > LARGE_TEXT and not ids:
            owner = owner or owner_of_documents(row["project"])
            rest = self._contents.share_texts(owner, rest, ids)
            sealed = self._cipher.dump(rest) if ids else sealed
        columns = {"sealed": sealed, "content_ids": " ".join(sorted(ids)) or None}
        if layout.table is tables.documents:
            columns["content_owner"] = owner if ids else None
        return columns
