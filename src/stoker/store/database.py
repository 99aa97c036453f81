"""Opening the database, with its migrations and its key, and transactions on it."""

from __future__ import annotations

import contextlib
import secrets
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import sqlalchemy as sa

from stoker.store import keys, tables
from stoker.store.backend import backend_for
from stoker.store.encryption import Cipher
from stoker.store.errors import Outage, StoreError
from stoker.store.migrations import check_format, migrate
from stoker.store.transaction import Transaction

SET_UP = "set-up"
"""The lock that guards migrations, the key and the list of servers."""
_SIGNING = sa.select(tables.settings.c.sealed).where(tables.settings.c.name == "signing")


class Database:
    def __init__(self, url: str | sa.URL, key_path: Path, *, migrates: bool = True) -> None:
        """Without `migrates`, the database must already exist in this release's format."""
        self.process = secrets.token_hex(6)
        self.backend = backend_for(url, self.process, creates=migrates)
        self.name = str(self.backend.url.set(query={}))  # a password may be there too
        self.hear: Callable[[str], None] = lambda topic: None
        """This is called with each notification of any server, once it is committed."""
        try:
            with self.backend.writing() as connection:
                self.backend.lock(connection, SET_UP)
                migrate(connection) if migrates else check_format(connection)
                self._unlock(connection, key_path)
        except (sa.exc.DBAPIError, StoreError) as error:
            self.close()
            raise error if isinstance(error, StoreError) else self._outage(error) from None

    @classmethod
    def in_file(cls, path: Path, key_path: Path) -> Database:
        return cls(sa.URL.create("sqlite", database=str(path)), key_path)

    def _unlock(self, connection: sa.Connection, key_path: Path) -> None:
        """Check the key against the one encrypted value that every database has."""
        settings, encrypted = tables.settings, connection.scalar(_SIGNING)
        if encrypted is None:
            encrypted = Cipher(keys.first_key(key_path)).dump(secrets.token_hex(32))
            connection.execute(settings.insert().values(name="signing", sealed=encrypted))
        self.cipher = keys.cipher_for(encrypted, key_path)
        self.signing_key = bytes.fromhex(self.cipher.load(encrypted))
        """This signs signal tokens.

        It differs from the encryption key, so URLs outlive a rotation.
        """

    def _check_key(self, connection: sa.Connection) -> None:
        """A server that was cut off may have missed a rotation of the key, and must not write."""
        if not connection.info.get("key fits"):
            try:
                self.cipher.load(connection.execute(_SIGNING).scalar_one())
            except StoreError:
                cause = "its key has been changed: give this server the new one, and restart it"
                raise Outage(f"the database {self.name} cannot be used: {cause}", cause) from None
            connection.info["key fits"] = True

    @contextlib.contextmanager
    def reading(self) -> Iterator[Transaction]:
        try:
            with self.backend.reading() as connection:
                self._check_key(connection)
                yield Transaction(connection, self.cipher, self.backend, self.signing_key)
        except sa.exc.DBAPIError as error:
            raise self._outage(error) if self.backend.passes(error) else error from None

    @contextlib.contextmanager
    def writing(self, subject: str | None, *, urgent: bool = False) -> Iterator[Transaction]:
        """Open a transaction that is on disk when the block ends.

        Writers of one subject, such as a root stack, take turns. With a subject of None, each
        statement must be safe beside any other writer.
        """
        try:
            with self.backend.writing(urgent=urgent) as connection:
                self._check_key(connection)
                transaction = Transaction(connection, self.cipher, self.backend, self.signing_key)
                if subject is not None:
                    transaction.lock(subject)
                yield transaction
        except sa.exc.DBAPIError as error:
            raise self._outage(error) if self.backend.passes(error) else error from None
        for topic in transaction.topics:
            self.hear(topic)

    def listen(self, stopping: threading.Event) -> None:
        """Block, and pass the other servers' notifications to `hear`."""
        self.backend.listen(self.hear, stopping)

    def close(self) -> None:
        self.backend.close()

    def _outage(self, error: sa.exc.DBAPIError) -> Outage:
        cause = " ".join(str(error.orig).split()) or type(error.orig).__name__
        return Outage(f"the database {self.name} cannot be used: {cause}", cause)
