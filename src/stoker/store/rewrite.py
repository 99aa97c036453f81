"""Rewriting a whole database: into another one, or under another key."""

from __future__ import annotations

import contextlib
import sqlite3
from pathlib import Path

import sqlalchemy as sa

from stoker.store import tables
from stoker.store.encryption import Cipher
from stoker.store.errors import StoreError
from stoker.store.transaction import Transaction

_AT_ONCE = 500
_COPIED = [table for table in tables.metadata.sorted_tables if table is not tables.nodes]


def is_backup(path: Path) -> bool:
    try:
        with contextlib.closing(sqlite3.connect(path)) as file:
            whole = file.execute("PRAGMA quick_check").fetchall() == [("ok",)]
            return whole and bool(
                file.execute("SELECT 1 FROM alembic_version, settings").fetchall()
            )
    except sqlite3.Error:
        return False


def is_empty(tx: Transaction) -> bool:
    return not any(
        tx.connection.scalar(sa.select(sa.exists().select_from(table)))
        for table in _COPIED
        if table is not tables.settings
    )


def copy(source: Transaction, target: Transaction) -> None:
    """Copy every record. The target must be empty, and use the same key."""
    target.connection.execute(tables.settings.delete())
    for table in _COPIED:
        rows = source.connection.execute(table.select().execution_options(yield_per=_AT_ONCE))
        for some in rows.mappings().partitions():
            try:
                target.connection.execute(table.insert(), [dict(row) for row in some])
            except sa.exc.DBAPIError as error:
                raise StoreError(f"the {table.name} cannot be copied: {error.orig}") from None
    # A sink's place is an event's number, and that event may have been forgotten.
    places = source.connection.scalar(sa.select(sa.func.max(tables.deliveries.c.after))) or 0
    for table in (tables.events, tables.messages):
        highest = source.connection.scalar(sa.select(sa.func.max(table.c.id))) or 0
        target.backend.count_from(target.connection, table.name, max(highest, places))


def reencrypt(tx: Transaction, old: Cipher, new: Cipher) -> int:
    """Encrypt every record under the new key, and return how many there were."""
    count = 0
    for table in (table for table in _COPIED if "sealed" in table.c):
        (key,) = table.primary_key
        query = sa.select(key, table.c.sealed).where(table.c.sealed.is_not(None))
        query = following = query.order_by(key).limit(_AT_ONCE)
        while rows := tx.connection.execute(following).all():
            fresh = [{"key": row[0], "sealed": new.encrypt(old.decrypt(row[1]))} for row in rows]
            tx.connection.execute(table.update().where(key == sa.bindparam("key")), fresh)
            following, count = query.where(key > rows[-1][0]), count + len(rows)
    return count
