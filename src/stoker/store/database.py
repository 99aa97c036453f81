"""Opening the database: its connections, its migrations and its key."""

from __future__ import annotations

import contextlib
import secrets
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from stoker.store import tables
from stoker.store.errors import StoreError
from stoker.store.migrations import migrate
from stoker.store.sealing import Seal, read_key
from stoker.store.transaction import Transaction


class Database:
    def __init__(self, url: str, key_path: Path) -> None:
        self._url = _checked(url)
        self._engine = _engine(self._url, durable=True)
        # SQLite makes a second writer sleep and retry. Waiting on a lock is quicker, and fair.
        self._writer = threading.Lock()
        try:
            with self._connection("BEGIN IMMEDIATE") as connection:
                migrate(connection)
                self._unlock(connection, key_path)
        except sa.exc.DBAPIError as error:
            raise StoreError(f"the database {self._url} cannot be used: {error.orig}") from None

    def _unlock(self, connection: sa.Connection, key_path: Path) -> None:
        """Check the key against the one value that every database has sealed."""
        settings = tables.settings
        sealed = connection.scalar(sa.select(settings.c.sealed).where(settings.c.name == "signing"))
        self._seal = Seal(read_key(key_path, create=sealed is None))
        if sealed is None:
            sealed = self._seal.close(secrets.token_hex(32))
            connection.execute(settings.insert().values(name="signing", sealed=sealed))
        self.signing_key = bytes.fromhex(self._seal.open(sealed))
        """Signs signal tokens. It is not the encryption key, so that URLs can outlive that."""

    @contextlib.contextmanager
    def reading(self) -> Iterator[Transaction]:
        with self._connection("BEGIN") as connection:
            yield Transaction(connection, self._seal)

    @contextlib.contextmanager
    def writing(self) -> Iterator[Transaction]:
        """On disk when the block ends."""
        with self._writer, self._connection("BEGIN IMMEDIATE") as connection:
            transaction = Transaction(connection, self._seal)
            yield transaction
        for action in transaction.after_commit:
            action()

    def queue_engine(self) -> Any:
        """Connections for the dispatcher's own tables.

        Its commits are not synced: if one is lost, a pass is repeated, which does no harm.
        """
        return _engine(self._url, durable=False)

    def close(self) -> None:
        self._engine.dispose()

    @contextlib.contextmanager
    def _connection(self, begin: str) -> Iterator[sa.Connection]:
        with self._engine.begin() as connection:
            connection.exec_driver_sql(begin)
            yield connection


def _checked(url: str) -> sa.URL:
    try:
        parsed = sa.make_url(url)
    except sa.exc.ArgumentError:
        raise StoreError("--db takes a URL such as sqlite:////var/lib/stoker/stoker.db") from None
    if parsed.get_backend_name() != "sqlite":
        raise StoreError(f"{parsed.get_backend_name()} databases are not supported yet: use sqlite")
    if parsed.database in (None, "", ":memory:"):
        raise StoreError("the database must be a file, or a crash would lose every stack")
    with contextlib.suppress(OSError):  # connecting will say what is wrong
        if not (path := Path(parsed.database or "")).exists():
            path.touch(mode=0o600)
    return parsed


def _engine(url: sa.URL, *, durable: bool) -> sa.Engine:
    engine = sa.create_engine(url, pool_size=8, max_overflow=-1, hide_parameters=True)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, record: Any) -> None:
        # Ours begin explicitly, so that reads see one snapshot and writers never need to upgrade.
        connection.isolation_level = None if durable else "IMMEDIATE"
        connection.execute("PRAGMA busy_timeout=30000")
        connection.execute("PRAGMA journal_mode=WAL")
        connection.execute("PRAGMA foreign_keys=ON")
        connection.execute(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")

    return engine
