"""A root stack's revisions, which are its history."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from stoker.status import COMPLETE, IN_PROGRESS, Status
from stoker.store import tables
from stoker.store.records import Revision
from stoker.store.transaction import Transaction

_revisions, _roots = tables.revisions.c, tables.roots.c
_THIS = _revisions.id == sa.bindparam("key")
_END = tables.revisions.update().where(_THIS, _revisions.status == IN_PROGRESS)
_LATEST = sa.select(sa.func.max(_revisions.number)).where(
    _revisions.root_id == sa.bindparam("root")
)
_AT_ONCE = 500


def of_root(tx: Transaction, root_id: str) -> list[Revision]:
    """Oldest first, and without their files."""
    return tx.having(Revision, "number", root_id=root_id, decrypt=False)


def latest_number(tx: Transaction, root_id: str) -> int:
    return tx.connection.scalar(_LATEST, {"root": root_id}) or 0


def last_good_before_latest(history: Sequence[Revision]) -> Revision | None:
    """What a revert goes back to by default."""
    return next((each for each in history[-2::-1] if each.status == COMPLETE), None)


def end(tx: Transaction, revision_id: str, status: Status, reason: str, now: float) -> None:
    """Record how its operation ended. A later rollback to it changes nothing."""
    ending = {"status": status, "reason": reason, "ended_at": now}
    tx.connection.execute(_END, {"key": revision_id, **ending})


def mark_rolled_back(tx: Transaction, root_id: str) -> None:
    where = _revisions.root_id == root_id, _revisions.number == latest_number(tx, root_id)
    tx.connection.execute(tables.revisions.update().where(*where).values(rolled_back=True))


def roots_with_expired(tx: Transaction, before: float) -> list[str]:
    query = sa.select(_revisions.root_id).where(*_expired(before)).distinct()
    return list(tx.connection.scalars(query.limit(_AT_ONCE)))


def forget_expired(tx: Transaction, root_id: str, before: float) -> None:
    where = _revisions.root_id == root_id, *_expired(before)
    tx.connection.execute(tables.revisions.delete().where(*where))


def _expired(before: float) -> list[Any]:
    """Whatever their age, these stay: the one in use, the targets of a rollback and of a revert,
    and the latest, whose number the next one follows."""
    later, latest = (tables.revisions.alias(name) for name in ("later", "latest"))
    follows = later.c.root_id == _revisions.root_id, later.c.number > _revisions.number
    is_followed = sa.exists().where(
        latest.c.root_id == later.c.root_id, latest.c.number > later.c.number
    )
    outdone = sa.exists().where(*follows, later.c.status == COMPLETE, is_followed)
    in_use = sa.exists().where(
        _roots.id == _revisions.root_id,
        sa.or_(_roots.revision_id == _revisions.id, _roots.good_revision_id == _revisions.id),
    )
    return [
        _revisions.created_at < before,
        sa.exists().where(*follows),
        sa.or_(_revisions.status != COMPLETE, outdone),
        ~in_use,
    ]
