"""Reading events."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

import sqlalchemy as sa

from stoker.store import tables
from stoker.store.records import Event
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
    """Events without their properties, in the order of their commit. `after` follows that order."""
    where = [_events.root_id == root_id]
    where += [_events[column].in_(values) for column, values in equal.items()]
    if after is not None:
        where.append(_events.id < after if descending else _events.id > after)
    order = [sa.desc(_events.id) if descending else _events.id]
    return tx.select(Event, *where, order=order, limit=limit, unseal=False)
