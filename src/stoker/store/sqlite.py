"""SQLite: one server, and one writer at a time."""

from __future__ import annotations

import contextlib
import fcntl
import functools
import operator
import sqlite3
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TextIO

import sqlalchemy as sa

from stoker.store.errors import StoreError

_PASSING = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_BUSY", "SQLITE_CANTOPEN", "SQLITE_READONLY")


class Sqlite:
    shared = False
    now: sa.ColumnElement[float] = sa.literal_column(
        "((julianday('now') - 2440587.5) * 86400)", sa.Double[float]()
    )

    def __init__(self, url: sa.URL, *, creates: bool) -> None:
        if url.database in (None, "", ":memory:"):
            raise StoreError("the database must be a file, or a crash would lose every stack")
        with contextlib.suppress(OSError):  # connecting will say what is wrong
            if not (path := Path(url.database or "")).exists():
                if not creates:
                    raise StoreError(f"there is no database at {path}")
                path.touch(mode=0o600)
        self.url = url
        self._engine = self.engine(durable=True)
        # SQLite makes a second writer sleep and retry. Waiting on a lock is quicker, and fair.
        self._writer = threading.Lock()
        self._held: TextIO | None = None

    def engine(self, *, durable: bool) -> sa.Engine:
        engine = sa.create_engine(self.url, pool_size=8, max_overflow=-1, hide_parameters=True)

        @sa.event.listens_for(engine, "connect")
        def configure(connection: Any, record: Any) -> None:
            # Ours begin explicitly, so reads see one snapshot and writers never need to upgrade.
            connection.isolation_level = None if durable else "IMMEDIATE"
            connection.execute("PRAGMA busy_timeout=30000")
            connection.execute("PRAGMA journal_mode=WAL")
            connection.execute("PRAGMA foreign_keys=ON")
            connection.execute(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")

        return engine

    @contextlib.contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with self._engine.begin() as connection:
            _driver(connection).execute("BEGIN")
            yield connection

    @contextlib.contextmanager
    def writing(self, *, urgent: bool = False) -> Iterator[sa.Connection]:
        with self._writer, self._engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def lock(self, connection: sa.Connection, subject: str) -> None:
        """Do nothing, since SQLite has one writer at a time."""

    def insert(
        self, connection: sa.Connection, table: sa.Table, rows: list[dict[str, Any]]
    ) -> None:
        """SQLAlchemy takes longer to prepare each row than SQLite does to write it."""
        columns = tuple(rows[0])
        if statement := _plain_insert(table, columns):
            connection.exec_driver_sql(statement, list(map(operator.itemgetter(*columns), rows)))
        else:
            connection.execute(table.insert(), rows)

    def announce(self, connection: sa.Connection, topic: str) -> None:
        """Do nothing, since there is no other server."""

    def listen(self, hear: Callable[[str], None], stopping: threading.Event) -> None:
        """Do nothing, since there is no other server."""

    def disconnect(self, connection: sa.Connection, process: str) -> None:
        """Do nothing, since an earlier server's locks ended with it."""

    def alone(self, connection: sa.Connection) -> bool:
        """If this returns True, no other server can open the database until it is closed."""
        if self._held is None:
            self._held = Path(f"{self.url.database}.lock").open("a")  # noqa: SIM115
        try:
            fcntl.flock(self._held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def count_from(self, connection: sa.Connection, table: str, highest: int) -> None:
        connection.exec_driver_sql("DELETE FROM sqlite_sequence WHERE name = ?", (table,))
        connection.exec_driver_sql("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, highest))

    def passes(self, error: sa.exc.DBAPIError) -> bool:
        cause = error.orig
        return isinstance(cause, sqlite3.Error) and getattr(
            cause, "sqlite_errorname", ""
        ).startswith(_PASSING)

    def close(self) -> None:
        self._engine.dispose()
        if self._held:
            self._held.close()


@functools.cache
def _plain_insert(table: sa.Table, columns: tuple[str, ...]) -> str | None:
    """None if a column holds JSON, which the driver does not take as it is."""
    if any(isinstance(column.type, sa.JSON) for column in table.c):
        return None
    names, values = ", ".join(f'"{name}"' for name in columns), ", ".join("?" * len(columns))
    return f'INSERT INTO "{table.name}" ({names}) VALUES ({values})'


def _driver(connection: sa.Connection) -> Any:
    return connection.connection.driver_connection
