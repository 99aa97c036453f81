"""Claiming the idle stacks that are due to be polled for drift, many at a time."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import sqlalchemy as sa

from stoker.instance import Instance
from stoker.store import tables
from stoker.store.records import Stack
from stoker.store.scheduling import HERE, IDLE
from stoker.store.transaction import Transaction, selecting

_roots, _stacks, _instances = tables.roots.c, tables.stacks.c, tables.instances.c
_DUE = (
    sa.select(_roots.id, _roots.cloud)
    .where(_roots.next_look <= sa.bindparam("now"), HERE, IDLE)
    .order_by(_roots.next_look)
    .limit(sa.bindparam("most"))
    .with_for_update(skip_locked=True)
)
_NEXT = (
    sa.select(_roots.next_look)
    .where(_roots.next_look.is_not(None), HERE, IDLE)
    .order_by(_roots.next_look)
    .limit(1)
)
_IDS: sa.BindParameter[list[str]] = sa.bindparam("ids", expanding=True)
_STACKS = selecting(Stack).where(_stacks.root_id.in_(_IDS), _stacks.deleted_at.is_(None))
_INSTANCES = selecting(Instance).where(_instances.root_id.in_(_IDS)).order_by(_instances.serial)
_PUT_OFF = tables.roots.update().where(_roots.id == sa.bindparam("root"))


class IdleStack(NamedTuple):
    cloud: str
    stacks: list[Stack]
    instances: list[Instance]


def claim(tx: Transaction, host: str, now: float, most: int, until: float) -> dict[str, IdleStack]:
    """By root id, and still empty. No other server takes them before `until`."""
    rows = tx.connection.execute(_DUE, {"my_host": host, "now": now, "most": most})
    found = {row.id: IdleStack(row.cloud, [], []) for row in rows}
    put_off(tx, dict.fromkeys(found, until))
    return found


def fill(tx: Transaction, claimed: Mapping[str, IdleStack]) -> None:
    for stack in tx.fetch(Stack, _STACKS, {"ids": list(claimed)}):
        claimed[stack.root_id].stacks.append(stack)
    for instance in tx.fetch(Instance, _INSTANCES, {"ids": list(claimed)}):
        claimed[instance.root_id].instances.append(instance)


def put_off(tx: Transaction, moments: Mapping[str, float], *, claimed: float | None = None) -> None:
    """Set each stack's next poll. With `claimed`, skip those that a pass has rescheduled since."""
    statement = _PUT_OFF if claimed is None else _PUT_OFF.where(_roots.next_look == claimed)
    if moments:
        rows = [{"root": root_id, "next_look": moments[root_id]} for root_id in sorted(moments)]
        tx.connection.execute(statement, rows)


def next_due(tx: Transaction, host: str) -> float | None:
    found: float | None = tx.connection.scalar(_NEXT, {"my_host": host})
    return found
