"""Leases. The primary key is what keeps a value from having two holders."""

from __future__ import annotations

import sqlalchemy as sa

from stoker.store import tables
from stoker.store.transaction import Transaction

PASSED = "passed over"
"""The pool in which each instance that another stack has adopted holds its own id. Its other
leases then count as those of an abandoned one, which may be inherited."""
_leases = tables.leases.c
_passed = tables.leases.alias("passed")
_HAS_PASSED = sa.exists().where(_passed.c.pool == PASSED, _passed.c.value == _leases.holder)


def holders(tx: Transaction, pool: str, *, living: bool = False) -> dict[str, str]:
    query = sa.select(_leases.value, _leases.holder).where(_leases.pool == pool)
    if living:
        query = query.join(tables.instances, tables.instances.c.id == _leases.holder)
        query = query.where(~_HAS_PASSED)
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


def holds_any(tx: Transaction, holder: str) -> bool:
    held = sa.exists().where(_leases.holder == holder, _leases.pool != PASSED)
    return bool(tx.connection.scalar(sa.select(held)))


def forget_passed(tx: Transaction) -> None:
    gone = ~sa.exists().where(tables.instances.c.id == _leases.holder)
    tx.connection.execute(tables.leases.delete().where(_leases.pool == PASSED, gone))
