"""Backing up the database, restoring it, and changing its key. Each raises StoreError."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from stoker.engine.actions.runner import abort
from stoker.engine.state.health import Health
from stoker.engine.state.operations import start_operation
from stoker.engine.state.stack import State
from stoker.status import CANCEL, IN_PROGRESS
from stoker.store import keys, nodes, rewrite, stacks
from stoker.store.batch import write_batch
from stoker.store.database import SET_UP, Database
from stoker.store.encryption import Cipher
from stoker.store.errors import StoreError
from stoker.store.records import Operation, Root, Stack
from stoker.store.transaction import Transaction

_RECENT_SECONDS = 15.0


def back_up(url: str, key_path: Path, path: Path) -> int:
    """Write a snapshot of either kind of database as an SQLite file. Returns how many stacks."""
    if path.exists():
        raise StoreError(f"{path} exists, and a backup is never overwritten")
    with (
        contextlib.closing(Database(url, key_path, migrates=False)) as source,
        _scratch(path.parent) as draft,
    ):
        with (
            contextlib.closing(Database.in_file(draft, key_path)) as target,
            source.reading() as snapshot,
            target.writing(None) as tx,
        ):
            rewrite.copy(snapshot, tx)
            count = len(_living(tx))
        draft.rename(path)
        keys.sync_folder(path.parent)
    return count


def restore(url: str, key_path: Path, path: Path, *, pause: bool) -> int:
    """Restore a backup into an empty database. Returns how many stacks it has."""
    with _scratch(None) as draft:
        shutil.copyfile(path, draft)  # an older one is migrated, and the backup must not change
        if not rewrite.is_backup(draft):
            raise StoreError(f"{path} is not a backup, or is damaged")
        with (
            contextlib.closing(Database.in_file(draft, key_path)) as source,
            contextlib.closing(Database(url, key_path)) as target,
            source.reading() as snapshot,
            target.writing(SET_UP) as tx,
        ):
            _check_alone(tx)
            if not rewrite.is_empty(tx):
                raise StoreError(
                    f"the database {target.name} holds stacks, or their history, and a restore "
                    "overwrites nothing: give --db a new one"
                )
            rewrite.copy(snapshot, tx)
            living = _living(tx)
            for stack in living if pause else ():
                _pause(tx, stack.id)
    return len(living)


def rotate_key(url: str, key_path: Path) -> tuple[int, Path]:
    """Returns how many records were encrypted afresh, and where the old key is kept.

    The new key is on disk before the commit, and opening the database takes whichever key fits.
    """
    with contextlib.closing(Database(url, key_path, migrates=False)) as database:
        with database.writing(SET_UP) as tx:
            _check_alone(tx)
            keys.write_new_key(keys.next_key(key_path))
            new = Cipher(keys.read_key(keys.next_key(key_path)))
            count = rewrite.reencrypt(tx, database.cipher, new)
            _check_alone(tx)
        database.cipher = new
        with database.writing(SET_UP):  # a server that is starting would also put it in place
            return count, keys.put_next_in_place(key_path)


def _living(tx: Transaction) -> list[Stack]:
    return stacks.search(tx, stacks.StackQuery(None))


def _pause(tx: Transaction, root_id: str) -> None:
    """Pause a restored stack, since its real resources may have changed after the backup."""
    root, stack = tx.get(Root, root_id), tx.get(Stack, root_id)
    if root is None or stack is None:
        return
    state = State.load(tx, root_id)
    for instance in (each for each in state.unconverged() if each.execution.method):
        abort(state, instance, "the database was restored from a backup")
    write_batch(tx, state.batch)
    root.paused, root.health = True, Health.PAUSED
    tx.update([root])
    operation = tx.get(Operation, root.operation_id)
    if operation and operation.status == IN_PROGRESS:
        start_operation(tx, stack, root, CANCEL, None, announce=False)


def _check_alone(tx: Transaction) -> None:
    beating = tx.backend.shared and any(n.silent_for < _RECENT_SECONDS for n in nodes.every(tx))
    if beating or not tx.backend.alone(tx.connection):
        raise StoreError("a server is using the database: stop each one first (`stoker stop`)")


@contextlib.contextmanager
def _scratch(folder: Path | None) -> Iterator[Path]:
    try:
        with tempfile.TemporaryDirectory(dir=folder, prefix=".stoker-") as made:
            yield Path(made, "backup")
    except OSError as error:
        where = folder or error.filename or tempfile.gettempdir()
        raise StoreError(f"{where} cannot be used: {os.strerror(error.errno or 0)}") from None
