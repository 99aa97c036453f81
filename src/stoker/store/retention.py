"""Deleting old records. Each call deletes only a few, so that no other writer waits long."""

from __future__ import annotations

import sqlalchemy as sa

from stoker.status import IN_PROGRESS
from stoker.store import tables
from stoker.store.transaction import Transaction

_AT_ONCE = 2000
_events, _stacks, _operations = tables.events.c, tables.stacks.c, tables.operations.c


def forget_events(tx: Transaction, before: float) -> bool:
    """Delete some old events, and return whether there may be more."""
    oldest = sa.select(_events.id).order_by(_events.id).limit(_AT_ONCE)
    statement = tables.events.delete().where(_events.id.in_(oldest), _events.time < before)
    return tx.connection.execute(statement).rowcount == _AT_ONCE


def forget_operations(tx: Transaction, before: float) -> None:
    last = sa.select(tables.roots.c.operation_id)
    over = _operations.started_at < before, _operations.status != IN_PROGRESS
    tx.connection.execute(tables.operations.delete().where(*over, _operations.id.not_in(last)))


def forget_nested_stacks(tx: Transaction, before: float) -> None:
    """Delete nested stacks' records once no event needs them for its path."""
    told = sa.exists().where(
        _events.root_id == _stacks.root_id, _events.time <= _stacks.deleted_at + 1
    )
    where = _stacks.parent_id.is_not(None), _stacks.deleted_at < before, ~told
    tx.connection.execute(tables.stacks.delete().where(*where))


def deleted_roots(tx: Transaction, before: float, only: str | None = None) -> list[str]:
    """Return the deleted root stacks with no pending delivery and nothing left to delete."""
    needed = [
        sa.exists().where(table.c.root_id == _stacks.id)
        for table in (tables.deliveries, tables.instances)
    ]
    where = [_stacks.parent_id.is_(None), _stacks.deleted_at < before, ~sa.or_(*needed)]
    where += [] if only is None else [_stacks.id == only]
    return list(tx.connection.scalars(sa.select(_stacks.id).where(*where).limit(_AT_ONCE)))
