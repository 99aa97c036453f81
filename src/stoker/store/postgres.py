"""PostgreSQL: any number of servers. Writers of one subject take turns by an advisory lock."""

from __future__ import annotations

import contextlib
import hashlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

import psycopg
import sqlalchemy as sa

_CONNECTIONS = 10
_CHANNEL = "stoker"
_DEFAULTS = {
    # A database that is cut off must be an error soon, and not a wait for TCP to give up.
    "connect_timeout": "5",
    "tcp_user_timeout": "5000",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "client_encoding": "utf8",
}
_LOCK = sa.text("SELECT pg_advisory_xact_lock(:key)")
_NOTIFY = sa.text(f"SELECT pg_notify('{_CHANNEL}', :topic)")
_DISCONNECT = sa.text(
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
    " WHERE application_name = :name AND usename = current_user"
)
_OTHERS = sa.text(
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
    " AND application_name LIKE 'stoker %' AND application_name <> :name"
)
_TOO_LARGE = "54"
"""The class of errors for a value beyond PostgreSQL's limits. The driver calls them transient."""


class Postgres:
    shared = True
    now: sa.ColumnElement[float] = sa.literal_column(
        "extract(epoch from clock_timestamp())::float8", sa.Double[float]()
    )

    def __init__(self, url: sa.URL, process: str) -> None:
        query = {**_DEFAULTS, **url.query, "application_name": _name(process)}
        self.url, self._process = url, process
        self._url = url.set(drivername="postgresql+psycopg", query=query)
        self._engine = self.engine(durable=True)
        self._readers = self._engine.execution_options(isolation_level="REPEATABLE READ")
        self._places, self._thread = threading.Semaphore(_CONNECTIONS), threading.local()

    def engine(self, *, durable: bool) -> sa.Engine:
        engine = sa.create_engine(
            self._url,
            isolation_level="READ COMMITTED",  # so that a writer sees what it waited for
            pool_size=_CONNECTIONS + 2 if durable else 4,
            max_overflow=-1 if durable else 2,
            pool_pre_ping=True,
            hide_parameters=True,
        )

        @sa.event.listens_for(engine, "connect")
        def configure(connection: psycopg.Connection, record: object) -> None:
            connection.execute("SET lock_timeout = '30s'")
            if not durable:
                connection.execute("SET synchronous_commit = off")
            connection.commit()

        return engine

    @contextlib.contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with self._place(), self._readers.begin() as connection:
            yield connection

    @contextlib.contextmanager
    def writing(self, *, urgent: bool = False) -> Iterator[sa.Connection]:
        with self._place(urgent), self._engine.begin() as connection:
            yield connection

    @contextlib.contextmanager
    def _place(self, urgent: bool = False) -> Iterator[None]:
        """A thread that has a connection never waits for a second, which could deadlock."""
        if urgent or getattr(self._thread, "placed", False):
            yield
            return
        with self._places:
            self._thread.placed = True
            try:
                yield
            finally:
                self._thread.placed = False

    def lock(self, connection: sa.Connection, subject: str) -> None:
        digest = hashlib.blake2b(subject.encode(errors="replace"), digest_size=8).digest()
        connection.execute(_LOCK, {"key": int.from_bytes(digest, signed=True)})

    def insert(
        self, connection: sa.Connection, table: sa.Table, rows: list[dict[str, Any]]
    ) -> None:
        connection.execute(table.insert(), rows)

    def announce(self, connection: sa.Connection, topic: str) -> None:
        connection.execute(_NOTIFY, {"topic": f"{self._process} {topic}"})

    def listen(self, hear: Callable[[str], None], stopping: threading.Event) -> None:
        _, settings = self._engine.dialect.create_connect_args(self._url)
        while not stopping.is_set():
            with (
                contextlib.suppress(psycopg.Error),
                psycopg.connect(**settings, autocommit=True) as connection,
            ):
                connection.execute(f"LISTEN {_CHANNEL}")
                while not stopping.is_set():
                    for notice in connection.notifies(timeout=0.5):
                        sender, _, topic = notice.payload.partition(" ")
                        if sender != self._process:
                            hear(topic)
            stopping.wait(0.5)

    def disconnect(self, connection: sa.Connection, process: str) -> None:
        connection.execute(_DISCONNECT, {"name": _name(process)})

    def alone(self, connection: sa.Connection) -> bool:
        connection.execute(sa.select(sa.func.pg_stat_clear_snapshot()))
        return not connection.scalar(_OTHERS, {"name": _name(self._process)})

    def count_from(self, connection: sa.Connection, table: str, highest: int) -> None:
        sequence = sa.func.pg_get_serial_sequence(table, "id")
        connection.execute(sa.select(sa.func.setval(sequence, highest + 1, False)))

    def passes(self, error: sa.exc.DBAPIError) -> bool:
        cause = error.orig
        if (getattr(cause, "sqlstate", None) or "").startswith(_TOO_LARGE):
            return False
        return error.connection_invalidated or isinstance(
            cause, psycopg.OperationalError | psycopg.errors.ReadOnlySqlTransaction
        )

    def close(self) -> None:
        self._engine.dispose()


def _name(process: str) -> str:
    return f"stoker {process}"
