"""One transaction, and the mapping between records and rows."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa

from stoker.store import records, tables
from stoker.store.sealing import Seal

R = TypeVar("R")

_TABLES: dict[type, sa.Table] = {
    records.Delivery: tables.deliveries,
    records.Document: tables.documents,
    records.Event: tables.events,
    records.Instance: tables.instances,
    records.Message: tables.messages,
    records.Operation: tables.operations,
    records.Revision: tables.revisions,
    records.Root: tables.roots,
    records.Stack: tables.stacks,
}
_CHUNK = 1000


class _Layout(NamedTuple):
    table: sa.Table
    columns: tuple[str, ...]
    sealed: dict[str, Any]
    """The other fields, with their defaults. A field that has its default is not written."""
    update: sa.Update


def _layout(kind: type) -> _Layout:
    table = _TABLES[kind]
    sealed = {
        field.name: field.default_factory() if callable(field.default_factory) else field.default
        for field in dataclasses.fields(kind)
        if field.name not in table.c
    }
    columns = tuple(column.name for column in table.c if column.name != "sealed")
    return _Layout(table, columns, sealed, table.update().where(table.c.id == sa.bindparam("key")))


_LAYOUTS = {kind: _layout(kind) for kind in _TABLES}


class Transaction:
    def __init__(self, connection: sa.Connection, seal: Seal) -> None:
        self.connection, self._seal = connection, seal
        self.after_commit: list[Callable[[], None]] = []

    def get(self, kind: type[R], key: str | int) -> R | None:
        found = self.select(kind, _TABLES[kind].c.id == key)
        return found[0] if found else None

    def select(
        self,
        kind: type[R],
        *where: Any,
        order: Iterable[Any] = (),
        limit: int | None = None,
        unseal: bool = True,
    ) -> list[R]:
        """Without `unseal`, the records have only their columns, and must not be written back."""
        table, columns, sealed, _ = _LAYOUTS[kind]
        unseal = unseal and bool(sealed)
        names = (*columns, "sealed") if unseal else columns
        query = sa.select(*(table.c[name] for name in names)).where(*where).order_by(*order)
        found = []
        for row in self.connection.execute(query.limit(limit)):
            rest = self._seal.open(row[-1]) if unseal and row[-1] is not None else {}
            found.append(kind(**dict(zip(columns, row, strict=False)), **rest))
        return found

    def insert(self, items: Collection[Any]) -> None:
        """The records must be of one kind."""
        for kind, rows in self._rows(items):
            if rows[0]["id"] is None:
                rows = [{k: v for k, v in row.items() if k != "id"} for row in rows]
            self.connection.execute(_TABLES[kind].insert(), rows)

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
            table = _TABLES[kind]
            statement = table.delete().where(table.c.id == sa.bindparam("key"))
            self.connection.execute(statement, [{"key": key} for key in keys])

    def _rows(self, items: Collection[Any]) -> Iterable[tuple[type, list[dict[str, Any]]]]:
        pending = list(items)
        for start in range(0, len(pending), _CHUNK):
            kind = type(pending[0])
            layout = _LAYOUTS[kind]
            yield kind, [self._row(layout, vars(item)) for item in pending[start : start + _CHUNK]]

    def _row(self, layout: _Layout, fields: dict[str, Any]) -> dict[str, Any]:
        row = {name: fields[name] for name in layout.columns}
        if layout.sealed:
            rest = {k: fields[k] for k, default in layout.sealed.items() if fields[k] != default}
            row["sealed"] = (
                self._seal.close(rest) if rest or not layout.table.c.sealed.nullable else None
            )
        return row
