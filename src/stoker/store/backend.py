"""What differs between SQLite and PostgreSQL."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol

import sqlalchemy as sa

from stoker.store.errors import StoreError


class Backend(Protocol):
    url: sa.URL
    shared: bool
    """Whether several servers can use it at once."""
    now: sa.ColumnElement[float]
    """The database's own clock, so that heartbeats do not depend on each machine's clock."""

    def engine(self, *, durable: bool) -> sa.Engine: ...

    def reading(self) -> AbstractContextManager[sa.Connection]:
        """A transaction that sees one snapshot."""

    def writing(self, *, urgent: bool = False) -> AbstractContextManager[sa.Connection]:
        """Open a transaction that writes. An urgent one does not queue for a connection."""

    def lock(self, connection: sa.Connection, subject: str) -> None:
        """Keep out the other writers of a subject until the transaction ends."""

    def insert(
        self, connection: sa.Connection, table: sa.Table, rows: list[dict[str, Any]]
    ) -> None:
        """Insert rows, which all have the same columns."""

    def announce(self, connection: sa.Connection, topic: str) -> None:
        """Send a notification to the other servers when the transaction commits."""

    def listen(self, hear: Callable[[str], None], stopping: threading.Event) -> None:
        """Block, and pass on the other servers' notifications.

        A notification can be lost. It may only cut the delay before work that polling would also
        find.
        """

    def disconnect(self, connection: sa.Connection, process: str) -> None:
        """End another server's sessions, and so free the locks that it holds."""

    def alone(self, connection: sa.Connection) -> bool:
        """Whether no other server has the database open."""

    def count_from(self, connection: sa.Connection, table: str, highest: int) -> None:
        """Make the table number its new rows from above `highest`."""

    def passes(self, error: sa.exc.DBAPIError) -> bool:
        """Whether the error is transient, so that the same transaction could succeed later."""

    def close(self) -> None: ...


def backend_for(url: str | sa.URL, process: str, *, creates: bool) -> Backend:
    try:
        parsed = sa.make_url(url)
    except (sa.exc.ArgumentError, ValueError):
        raise StoreError(
            "--db takes a URL such as sqlite:////var/lib/stoker/stoker.db "
            "or postgresql://stoker@db.example.com/stoker"
        ) from None
    match parsed.get_backend_name():
        case "sqlite":
            from stoker.store.sqlite import Sqlite

            return Sqlite(parsed, creates=creates)
        case "postgresql" | "postgres":
            from stoker.store.postgres import Postgres

            return Postgres(parsed, process)
        case other:
            raise StoreError(f"{other} databases are not supported: use sqlite or postgresql")
