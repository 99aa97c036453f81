"""Event sinks. Each is a cursor over its stack's stored events, so it gets them all, in order."""

from __future__ import annotations

import datetime
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from stoker.engine.runtime import clock
from stoker.engine.state.stack import is_own
from stoker.hot.values import reveal
from stoker.store import deliveries, events, stacks
from stoker.store.records import Delivery, Event, Stack
from stoker.store.transaction import Transaction

_AT_ONCE = 50
_KEPT_SECONDS = 24 * 3600


def subscribe(tx: Transaction, root_id: str, written: Sequence[Mapping[str, Any]]) -> None:
    """Send later events to these sinks. A sink that is dropped still gets the earlier ones."""
    desired = {sink["target"]: sink.get("secret") or "" for sink in reveal(list(written))}
    known = [each for each in deliveries.of_root(tx, root_id) if each.is_sink]
    if not desired and not known:
        return
    last = events.last_number(tx, root_id)
    for sink in known:
        if sink.url in desired:
            sink.secret, sink.until, sink.due = desired.pop(sink.url), None, clock.now()
        elif sink.until is None:
            sink.until = last
    tx.update(known)
    fresh: dict[str, Any] = {"root_id": root_id, "due": clock.now(), "after": last}
    tx.insert(
        [
            Delivery(id=str(uuid.uuid4()), url=url, secret=key, **fresh)
            for url, key in desired.items()
        ]
    )


def unsent(tx: Transaction, sink: Delivery) -> list[tuple[int, dict[str, Any] | None]]:
    """The next events by number, each as its notice. One that is too old has none."""
    found = events.search(tx, sink.root_id, after=sink.after, limit=_AT_ONCE)
    family = {
        each.id: each for each in stacks.of_root(tx, sink.root_id, deleted=True, decrypt=False)
    }
    oldest = clock.now() - _KEPT_SECONDS
    return [
        (event.id or 0, _notice(event, family) if event.time > oldest else None)
        for event in found
        if sink.until is None or (event.id or 0) <= sink.until
    ]


def move_on(tx: Transaction, sink: Delivery) -> None:
    """Store its cursor, or remove it if no more will come."""
    stack = tx.get(Stack, sink.root_id)
    following = events.search(tx, sink.root_id, after=sink.after, limit=1)
    if following:
        over = sink.until is not None and (following[0].id or 0) > sink.until
    else:
        over = stack is None or stack.deleted_at is not None
    tx.delete(Delivery, [sink.id]) if over else tx.update([sink])


def _notice(event: Event, family: Mapping[str, Stack]) -> dict[str, Any]:
    """Heat's notice to a sink, with the root stack's name and the resource's path beside it."""
    path = [*family[event.stack_id].path, *([] if is_own(event) else [event.name])]
    return {
        "id": str(uuid.uuid5(uuid.UUID(event.root_id), str(event.id))),
        "type": "os.heat.event",
        "version": "0.1",
        "timestamp": datetime.datetime.fromtimestamp(event.time, datetime.UTC).isoformat(),
        "stack": family[event.root_id].name,
        "resource": ".".join(path) or None,
        "payload": {
            "stack_id": event.stack_id,
            "resource_name": event.name,
            "resource_type": event.type,
            "physical_resource_id": event.shown_id or None,
            "resource_action": event.action,
            "resource_status": event.status,
            "resource_status_reason": event.reason,
            "version": "0.1",
        },
    }
