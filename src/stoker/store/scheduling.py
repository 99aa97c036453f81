"""Scheduling passes: who runs them, the epoch that fences them, their due times and the inbox."""

from __future__ import annotations

import sqlalchemy as sa

from stoker.status import IN_PROGRESS
from stoker.store import tables
from stoker.store.errors import Fenced
from stoker.store.records import Message, Root
from stoker.store.transaction import Transaction

_roots, _messages, _operations = tables.roots.c, tables.messages.c, tables.operations.c
_THIS = _roots.id == sa.bindparam("root")
_LOST = _roots.queued_at < sa.bindparam("lost_before")
HERE = sa.or_(_roots.host.is_(None), _roots.host == sa.bindparam("my_host"))
_MAY_RUN = sa.and_(HERE, sa.or_(_roots.node.is_(None), _roots.node == sa.bindparam("me")))
IDLE = sa.and_(_roots.queued_at.is_(None), ~_roots.in_pass)
_MARK_QUEUED = (
    tables.roots.update()
    .where(_THIS, ~_roots.in_pass, sa.or_(_roots.queued_at.is_(None), _LOST))
    .values(queued_at=sa.bindparam("now"))
    .returning(_roots.host, _roots.node)
)
_BEGIN_PASS = (
    tables.roots.update()
    .where(_THIS, _MAY_RUN)
    .values(epoch=_roots.epoch + 1, queued_at=None, node=sa.bindparam("me"), in_pass=True)
)
_DUE = (
    sa.select(_roots.id)
    .where(_MAY_RUN, sa.or_(sa.and_(_roots.next_due <= sa.bindparam("now"), IDLE), _LOST))
    .limit(500)
)
_NEXT_DUE = (
    sa.select(_roots.next_due)
    .where(_roots.next_due.is_not(None), _MAY_RUN, IDLE)
    .order_by(_roots.next_due)
    .limit(1)
)


def mark_queued(tx: Transaction, root_id: str, now: float, lost_before: float) -> str | None:
    """Mark a pass as queued, and return the host on which the caller must queue it.

    That is "" for any host, and None if no pass is needed. A pass that was queued before
    `lost_before` no longer counts.
    """
    values = {"root": root_id, "now": now, "lost_before": lost_before}
    found = tx.connection.execute(_MARK_QUEUED, values).first()
    return None if found is None else found.host or host_of(found.node)


def host_of(node_id: str | None) -> str:
    return (node_id or "").rpartition("/")[0]


def begin_pass(tx: Transaction, root_id: str, node_id: str) -> Root | None:
    """Take the stack over from any earlier pass. Returns None if it is gone or owned elsewhere."""
    values = {"root": root_id, "me": node_id, "my_host": host_of(node_id)}
    return tx.get(Root, root_id) if tx.connection.execute(_BEGIN_PASS, values).rowcount else None


def owned_root(tx: Transaction, root_id: str, epoch: int) -> Root:
    root = tx.get(Root, root_id)
    if root is None or root.epoch != epoch:
        raise Fenced
    return root


def release(tx: Transaction, root_id: str, node_id: str | None) -> bool:
    """Take a stack from a server and fence its pass. Returns False if that server lacks it."""
    statement = tables.roots.update().where(_roots.id == root_id, _roots.node == node_id)
    freed = statement.values(node=None, in_pass=False, queued_at=None, epoch=_roots.epoch + 1)
    return tx.connection.execute(freed).rowcount == 1


def orphans(tx: Transaction) -> list[tuple[str, str]]:
    """Each root whose server is gone, with that server's id."""
    living = sa.select(tables.nodes.c.id)
    query = sa.select(_roots.id, _roots.node).where(_roots.node > "", _roots.node.not_in(living))
    return [(row.id, row.node) for row in tx.connection.execute(query)]


def in_pass_on(tx: Transaction, node_id: str) -> list[str]:
    query = sa.select(_roots.id).where(_roots.node == node_id, _roots.in_pass)
    return list(tx.connection.scalars(query))


def queued(tx: Transaction) -> list[str]:
    return list(tx.connection.scalars(sa.select(_roots.id).where(_roots.queued_at.is_not(None))))


def move_all_to(tx: Transaction, host: str) -> None:
    tx.connection.execute(tables.roots.update().where(_roots.host != host).values(host=host))


def due(tx: Transaction, node_id: str, now: float, lost_before: float) -> list[str]:
    """The roots that need a pass which this server could run, and have none queued."""
    values = {"me": node_id, "my_host": host_of(node_id), "now": now, "lost_before": lost_before}
    return list(tx.connection.scalars(_DUE, values))


def next_due(tx: Transaction, node_id: str) -> float | None:
    values = {"me": node_id, "my_host": host_of(node_id)}
    found: float | None = tx.connection.scalar(_NEXT_DUE, values)
    return found


def interrupted(tx: Transaction) -> list[str]:
    """The roots with work under way, other than those that a server has."""
    running = sa.select(_operations.id).where(_operations.status == IN_PROGRESS)
    asked = sa.select(_messages.root_id).where(_messages.answered_at.is_(None))
    acting = sa.select(tables.instances.c.root_id).where(tables.instances.c.status == IN_PROGRESS)
    busy = sa.or_(_roots.operation_id.in_(running), _roots.id.in_(acting), _roots.id.in_(asked))
    busy = sa.or_(busy, _roots.health == "converging", _roots.queued_at.is_not(None))
    return list(tx.connection.scalars(sa.select(_roots.id).where(busy, _roots.node.is_(None))))


def unanswered(tx: Transaction, root_id: str) -> list[Message]:
    return tx.having(Message, "id", root_id=root_id, answered_at=None)


def forget_answers(tx: Transaction, before: float) -> None:
    tx.connection.execute(tables.messages.delete().where(_messages.answered_at < before))
