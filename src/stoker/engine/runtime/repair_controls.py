"""The operator's two controls on repair, maintenance and its rate. All servers share them."""

from __future__ import annotations

import uuid
from typing import Any

from stoker.engine.runtime import clock
from stoker.store.database import Database
from stoker.store.documents import NO_PROJECT
from stoker.store.records import Document
from stoker.store.transaction import Transaction

DEFAULT_RATE = 10
_MAINTENANCE, _RATE = "maintenance", "repair rate"
_MINUTE, _MEMORY_SECONDS, _LONGEST_RESERVATION = 60, 3600, 300


def in_maintenance(database: Database) -> bool:
    with database.reading() as tx:
        return bool(_read(tx, _MAINTENANCE))


def set_maintenance(database: Database, on: bool) -> None:
    with database.writing(_MAINTENANCE) as tx:
        _write(tx, _MAINTENANCE, {"on": True} if on else {})


def take_turn(database: Database, rate: int, project: str, *, asks_again_in: float) -> bool:
    """Count one step against this minute's rate. False if the project must wait.

    A free step is kept for each waiting project that has gone longer without one.
    """
    with database.writing(_RATE) as tx:
        now, known = clock.now(), _read(tx, _RATE)
        steps = [at for at in known.get("steps", ()) if at > now - _MINUTE]
        served = {k: at for k, at in known.get("served", {}).items() if at > now - _MEMORY_SECONDS}
        waiting = {k: until for k, until in known.get("waiting", {}).items() if until > now}
        ahead = sum(served.get(other, 0) < served.get(project, 0) for other in waiting)
        if granted := len(steps) + ahead < rate:
            steps, served[project] = [*steps, now], now
            waiting.pop(project, None)
        else:
            waiting[project] = now + min(asks_again_in, _LONGEST_RESERVATION) + 10
        _write(tx, _RATE, {"steps": steps, "served": served, "waiting": waiting})
    return granted


def _id(kind: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, kind))


def _read(tx: Transaction, kind: str) -> dict[str, Any]:
    found = tx.get(Document, _id(kind))
    return found.body if found else {}


def _write(tx: Transaction, kind: str, body: dict[str, Any]) -> None:
    key = _id(kind)
    tx.delete(Document, [key])
    tx.insert([Document(id=key, project=NO_PROJECT, kind=kind, created_at=clock.now(), body=body)])
