"""Reading events."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

import sqlalchemy as sa

from stoker.status import IN_PROGRESS
from stoker.store import tables
from stoker.store.records import Event, Operation
from stoker.store.transaction import Transaction

_events = tables.events.c


def search(
    tx: Transaction,
    root_id: str,
    equal: Mapping[str, Collection[Any]] = {},
    *,
    after: int | None = None,
    descending: bool = False,
    limit: int | None = None,
) -> list[Event]:
    """Return events without their properties, in the order of commit, which `after` follows."""
    where = [_events.root_id == root_id]
    where += [_events[column].in_(values) for column, values in equal.items()]
    if after is not None:
        where.append(_events.id < after if descending else _events.id > after)
    order = [sa.desc(_events.id) if descending else _events.id]
    return tx.select(Event, *where, order=order, limit=limit, decrypt=False)


def last_number(tx: Transaction, root_id: str) -> int:
    query = sa.select(sa.func.max(_events.id)).where(_events.root_id == root_id)
    return tx.connection.scalar(query) or 0


def between(tx: Transaction, root_id: str, start: float, end: float, most: int) -> list[Event]:
    """Return the events between two times. If there are more than `most`, return the last."""
    where = _events.root_id == root_id, _events.time.between(start, end)
    return tx.select(Event, *where, order=[sa.desc(_events.id)], limit=most, decrypt=False)[::-1]


def end_of(tx: Transaction, operation: Operation, before: float) -> float | None:
    """Return the time of the first event that says the root stack is no longer in progress."""
    root = operation.root_id
    own = _events.root_id == root, _events.stack_id == root, _events.shown_id == root
    over = _events.status != IN_PROGRESS, _events.time.between(operation.started_at, before)
    found: float | None = tx.connection.scalar(
        sa.select(sa.func.min(_events.time)).where(*own, *over)
    )
    return found
