"""The servers that share the database, and their heartbeats."""

from __future__ import annotations

from dataclasses import dataclass

import sqlalchemy as sa

from stoker.store import tables
from stoker.store.transaction import Transaction

_nodes = tables.nodes.c


@dataclass(frozen=True)
class Node:
    id: str
    host: str
    """This identifies the server's state folder, so it stays the same across restarts."""
    process: str
    name: str
    joined_at: float = 0
    silent_for: float = 0


def join(tx: Transaction, node: Node) -> None:
    known = {name: getattr(node, name) for name in ("id", "host", "process", "name")}
    now = tx.backend.now
    tx.connection.execute(tables.nodes.insert().values(**known, joined_at=now, seen_at=now))


def heartbeat(tx: Transaction, node_id: str) -> bool:
    """Record a heartbeat. Returns False if the server has been evicted."""
    statement = tables.nodes.update().where(_nodes.id == node_id).values(seen_at=tx.backend.now)
    return tx.connection.execute(statement).rowcount == 1


def name_of(tx: Transaction, host: str | None) -> str | None:
    """Return the name of the server on this host, or None if none runs there."""
    found: str | None = tx.connection.scalar(sa.select(_nodes.name).where(_nodes.host == host))
    return found


def every(tx: Transaction) -> list[Node]:
    """Return all servers, oldest first. The first is the leader."""
    silence = tx.backend.now - _nodes.seen_at
    query = sa.select(
        _nodes.id, _nodes.host, _nodes.process, _nodes.name, _nodes.joined_at, silence
    )
    return [Node(*row) for row in tx.connection.execute(query.order_by(_nodes.joined_at))]


def remove(tx: Transaction, node_id: str, silent_for: float = 0) -> bool:
    """Evict a server. Returns False if it is gone already, or has sent a heartbeat since."""
    where = [_nodes.id == node_id]
    where += [tx.backend.now - _nodes.seen_at >= silent_for] if silent_for else []
    return tx.connection.execute(tables.nodes.delete().where(*where)).rowcount == 1
