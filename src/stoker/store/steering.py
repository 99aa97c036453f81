"""Steering passes: the queued flag, the epoch that fences them, their due times and their inbox."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from stoker.store import tables
from stoker.store.errors import Fenced
from stoker.store.records import (
    IN_PROGRESS,
    Delivery,
    Document,
    Event,
    Instance,
    Message,
    Root,
    Stack,
)
from stoker.store.transaction import Transaction

_roots, _messages, _operations = tables.roots.c, tables.messages.c, tables.operations.c


@dataclass
class Batch:
    """What a pass has changed since its last commit."""

    new: dict[Any, None] = field(default_factory=dict)
    changed: dict[Any, None] = field(default_factory=dict)
    removed: list[str] = field(default_factory=list)
    """Ids of instances."""
    events: list[Event] = field(default_factory=list)
    documents: dict[str, Document | None] = field(default_factory=dict)
    deliveries: dict[str, Delivery | None] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return any(vars(self).values())


def write(tx: Transaction, batch: Batch) -> None:
    for kind in (Stack, Instance, Message):
        tx.insert([record for record in batch.new if type(record) is kind])
        tx.update([record for record in batch.changed if type(record) is kind])
    tx.delete(Instance, batch.removed)
    tx.insert(batch.events)
    for records, by_id in ((Document, batch.documents), (Delivery, batch.deliveries)):
        tx.delete(records, by_id.keys())
        tx.insert([record for record in by_id.values() if record])


def mark_queued(tx: Transaction, root_id: str, now: float, lost_before: float) -> bool:
    """Whether the caller must queue a pass. One queued before `lost_before` no longer counts."""
    none_queued = sa.or_(_roots.queued_at.is_(None), _roots.queued_at < lost_before)
    statement = tables.roots.update().where(_roots.id == root_id, none_queued)
    return tx.connection.execute(statement.values(queued_at=now)).rowcount == 1


def begin_pass(tx: Transaction, root_id: str, if_lost: float) -> Root | None:
    """Take the stack over from any earlier pass. A wake-up from now on queues another.

    Another is due at `if_lost`, unless this one lives to say otherwise.
    """
    statement = tables.roots.update().where(_roots.id == root_id)
    tx.connection.execute(
        statement.values(epoch=_roots.epoch + 1, queued_at=None, next_due=if_lost)
    )
    return tx.get(Root, root_id)


def owned_root(tx: Transaction, root_id: str, epoch: int) -> Root:
    root = tx.get(Root, root_id)
    if root is None or root.epoch != epoch:
        raise Fenced
    return root


def due(tx: Transaction, now: float, lost_before: float) -> list[str]:
    """The roots that need a pass, and have none queued."""
    on_time = sa.and_(_roots.next_due <= now, _roots.queued_at.is_(None))
    query = sa.select(_roots.id).where(sa.or_(on_time, _roots.queued_at < lost_before))
    return list(tx.connection.scalars(query.limit(500)))


def next_due(tx: Transaction) -> float | None:
    query = sa.select(sa.func.min(_roots.next_due)).where(_roots.queued_at.is_(None))
    found: float | None = tx.connection.scalar(query)
    return found


def interrupted(tx: Transaction) -> list[str]:
    """The roots whose pass may have been cut short by the end of the process."""
    running = sa.select(_operations.id).where(_operations.status == IN_PROGRESS)
    acting = sa.select(tables.instances.c.root_id).where(tables.instances.c.status == IN_PROGRESS)
    asked = sa.select(_messages.root_id).where(_messages.answered_at.is_(None))
    busy = sa.or_(_roots.operation_id.in_(running), _roots.id.in_(acting), _roots.id.in_(asked))
    busy = sa.or_(busy, _roots.health == "converging", _roots.queued_at.is_not(None))
    return list(tx.connection.scalars(sa.select(_roots.id).where(busy)))


def unanswered(tx: Transaction, root_id: str) -> list[Message]:
    where = (_messages.root_id == root_id, _messages.answered_at.is_(None))
    return tx.select(Message, *where, order=[_messages.id])


def forget_answers(tx: Transaction, before: float) -> None:
    tx.connection.execute(tables.messages.delete().where(_messages.answered_at < before))


def forget_revisions(tx: Transaction, root: Root) -> None:
    """Keep only those that an update or a rollback can start from."""
    revisions = tables.revisions
    kept = [root.revision_id, root.good_revision_id or ""]
    where = (revisions.c.root_id == root.id, revisions.c.id.not_in(kept))
    tx.connection.execute(revisions.delete().where(*where))
