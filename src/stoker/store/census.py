"""Counts over the whole database, for metrics."""

from __future__ import annotations

import time
from typing import NamedTuple

import sqlalchemy as sa

from stoker.store import deliveries, tables
from stoker.store.transaction import Transaction

_roots, _stacks = tables.roots.c, tables.stacks.c


class Work(NamedTuple):
    queued: int
    delay: float
    owed: int


def healths(tx: Transaction) -> dict[str, int]:
    living = _roots.id == _stacks.id, _stacks.deleted_at.is_(None)
    query = sa.select(_roots.health, sa.func.count()).where(*living).group_by(_roots.health)
    return {word: count for word, count in tx.connection.execute(query)}  # noqa: C416


def servers(tx: Transaction) -> int:
    return tx.connection.scalar(sa.select(sa.func.count()).select_from(tables.nodes)) or 0


def work(tx: Transaction) -> Work:
    query = sa.select(sa.func.count(_roots.queued_at), sa.func.min(_roots.next_look))
    (queued, earliest), now = tx.connection.execute(query).one(), time.time()
    return Work(queued, max(0.0, now - (earliest or now)), len(deliveries.waiting(tx)))
