"""Reading events."""

from __future__ import annotations

import collections
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from stoker.status import IN_PROGRESS
from stoker.store import tables
from stoker.store.records import Event, Operation
from stoker.store.transaction import Transaction

_events = tables.events.c
_BY_CODE_POINT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")  # as SQLite sorts
_SORT_KEYS: dict[str, Any] = {"time": _events.time, "type": sa.cast(_events.type, _BY_CODE_POINT)}
_FOLLOWING = (
    sa.select(*_events["id", "time", "stack_id", "name", "type", "shown_id"])
    .add_columns(*_events["action", "status", "reason"])
    .where(_events.root_id == sa.bindparam("root"), _events.id > sa.bindparam("after"))
    .order_by(_events.id)
    .limit(sa.bindparam("most"))
)
_Followed: Any = collections.namedtuple("_Followed", _FOLLOWING.selected_columns.keys())  # type: ignore[misc]


def search(
    tx: Transaction,
    root_id: str,
    equal: Mapping[str, Collection[Any]] = {},
    *,
    after: int | None = None,
    descending: bool = False,
    limit: int | None = None,
    sort: Sequence[str] = (),
) -> list[Event]:
    """Return events without their properties, sorted by `sort` and then in order of commit.

    `after` is the id of the event that ended the last page.
    """
    where = [_events.root_id == root_id]
    where += [_events[column].in_(values) for column, values in equal.items()]
    keys = [*(_SORT_KEYS[column] for column in sort), _events.id]
    last = tx.get(Event, after) if sort and after is not None else None
    if after is not None and (not sort or (last and last.root_id == root_id)):
        values = [*(getattr(last, column) for column in sort), after]
        own, marker = sa.tuple_(*keys), sa.tuple_(*map(sa.literal, values))
        where.append(own < marker if descending else own > marker)
    order = [sa.desc(key) if descending else key for key in keys]
    return tx.select(Event, *where, order=order, limit=limit, decrypt=False)


def rows_after(tx: Transaction, root_id: str, after: int, limit: int) -> Sequence[Any]:
    """As `search`, but tuples in place of records, which cost a client that follows far less."""
    found = tx.connection.execute(_FOLLOWING, {"root": root_id, "after": after, "most": limit})
    return list(map(_Followed._make, found.all()))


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
