"""Finding the hooks and events that Stoker has yet to deliver."""

from __future__ import annotations

import sqlalchemy as sa

from stoker.store import tables
from stoker.store.records import Delivery
from stoker.store.transaction import Transaction

_deliveries, _events = tables.deliveries.c, tables.events.c
_UNSENT = sa.exists().where(_events.root_id == _deliveries.root_id, _events.id > _deliveries.after)
_WAITING = (
    sa.select(_deliveries.id, _deliveries.due)
    .where(sa.or_(_deliveries.after.is_(None), _UNSENT))
    .order_by(_deliveries.due)
)
_ONE_SINK = sa.select(_deliveries.id).where(
    _deliveries.root_id == sa.bindparam("root"), _deliveries.after.is_not(None)
)


def waiting(tx: Transaction) -> list[tuple[str, float]]:
    """Return each undelivered hook and each sink that is behind, with the time of its next try."""
    return [(key, due) for key, due in tx.connection.execute(_WAITING)]


def has_sinks(tx: Transaction, root_id: str) -> bool:
    return tx.connection.scalar(_ONE_SINK, {"root": root_id}) is not None


def of_root(tx: Transaction, root_id: str) -> list[Delivery]:
    return tx.having(Delivery, root_id=root_id)
