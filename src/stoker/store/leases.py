"""Leases. The primary key is what keeps a value from having two holders."""

from __future__ import annotations

import sqlalchemy as sa

from stoker.store import tables
from stoker.store.transaction import Transaction

_leases = tables.leases.c


def holders(tx: Transaction, pool: str, *, living: bool = False) -> dict[str, str]:
    query = sa.select(_leases.value, _leases.holder).where(_leases.pool == pool)
    if living:
        query = query.join(tables.instances, tables.instances.c.id == _leases.holder)
    return {row.value: row.holder for row in tx.connection.execute(query)}


def take(tx: Transaction, pool: str, value: str, holder: str) -> bool:
    try:
        with tx.connection.begin_nested():
            tx.connection.execute(
                tables.leases.insert().values(pool=pool, value=value, holder=holder)
            )
    except sa.exc.IntegrityError:
        return False
    return True


def hand_over(tx: Transaction, pool: str, holder: str, to: str) -> None:
    held = tables.leases.update().where(_leases.pool == pool, _leases.holder == holder)
    tx.connection.execute(held.values(holder=to))


def give_back(tx: Transaction, pool: str, holder: str) -> None:
    tx.connection.execute(
        tables.leases.delete().where(_leases.pool == pool, _leases.holder == holder)
    )
