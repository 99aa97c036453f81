"""The degraded resources of many stacks at once, for the list of stacks and for Prometheus."""

from __future__ import annotations

import threading

from stoker.api.native import models
from stoker.engine.state import health
from stoker.engine.state.stack import State
from stoker.store import events
from stoker.store.transaction import Transaction

_MOST_KEPT = 1000
_kept: dict[str, tuple[int, list[models.Degraded]]] = {}
"""By root stack, with the number of its last event then. Every change of a reason is an event."""
_lock = threading.Lock()


def degraded(tx: Transaction, root_id: str) -> list[models.Degraded]:
    """Each with the first line of its reason. A stack is read only if it has changed."""
    last, known = events.last_number(tx, root_id), _kept.get(root_id)
    if known and known[0] == last:
        return known[1]
    found = [
        models.Degraded(each["resource"], each["reason"].partition("\n")[0])
        for each in health.findings(State.load(tx, root_id))
        if each["health"] == health.Health.DEGRADED
    ]
    with _lock:
        _kept[root_id] = last, found
        if len(_kept) > _MOST_KEPT:
            del _kept[next(iter(_kept))]
    return found
