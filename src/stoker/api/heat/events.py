"""A stack's events."""

from __future__ import annotations

import re
from typing import Any

from stoker.api.calls import Call
from stoker.api.errors import HttpError
from stoker.api.heat.paging import sort_columns
from stoker.api.heat.views import addressed_stack, link, stack_url, timestamp
from stoker.store import events, stacks
from stoker.store.records import Event, Stack

_FILTERS = {
    "resource_status": "status",
    "resource_action": "action",
    "resource_name": "name",
    "resource_type": "type",
}
_SORT_KEYS = {"event_time": "time", "created_at": "time", "resource_type": "type"}
_ID = re.compile(r"[0-9a-f-]{24}([0-9a-f]{12})")


def list_events(call: Call) -> dict[str, Any]:
    equal = {column: call.query.getlist(n) for n, column in _FILTERS.items() if n in call.query}
    if "resource" in call.path:
        equal["name"] = [call.path["resource"]]
    sort = sort_columns(call, _SORT_KEYS)
    descending = call.choice("sort_dir", ("asc", "desc"), "asc") == "desc"
    depth = call.number("nested_depth")
    with call.database.reading() as tx:
        stack = addressed_stack(call, tx)
        family = (
            stacks.of_root(tx, stack.root_id, deleted=True, decrypt=False) if depth else [stack]
        )
        inside = _inside(stack, family, depth or 0)
        if len(inside) < len(family) or not depth:
            equal["stack_id"] = list(inside)
        found = events.search(
            tx,
            stack.root_id,
            equal,
            after=_number(call.query.get("marker", "")),
            descending=descending,
            limit=call.number("limit"),
            sort=sort,
        )
    if not found and "resource" in call.path:
        raise HttpError(404, f"No events found for resource {call.path['resource']}")
    root = [] if depth is None else [link(stack_url(call, stack), "root_stack")]
    return {"events": [_view(call, event, inside[event.stack_id], root) for event in found]}


def show(call: Call) -> dict[str, Any]:
    with call.database.reading() as tx:
        stack = addressed_stack(call, tx)
        event = tx.get(Event, _number(call.path["event"]) or 0)
    if event is None or (event.stack_id, event.name) != (stack.id, call.path["resource"]):
        raise HttpError(404, f"No event {call.path['event']} found")
    more = {"resource_type": event.type, "resource_properties": event.properties or {}}
    return {"event": _view(call, event, stack, []) | more}


def _inside(stack: Stack, family: list[Stack], depth: int) -> dict[str, Stack]:
    found = {stack.id: stack}
    for other in sorted(family, key=lambda other: len(other.path)):
        if other.parent_id in found and len(other.path) <= len(stack.path) + depth:
            found[other.id] = other
    return found


def _number(event_id: str) -> int | None:
    found = _ID.fullmatch(event_id)
    return int(found[1], 16) if found else None


def _view(call: Call, event: Event, stack: Stack, more_links: list[Any]) -> dict[str, Any]:
    event_id = f"{event.root_id[:24]}{event.id:012x}"  # clients expect a UUID
    resource = stack_url(call, stack, "resources", event.name)
    links = [link(f"{resource}/events/{event_id}"), link(resource, "resource")]
    return {
        "id": event_id,
        "links": [*links, link(stack_url(call, stack), "stack"), *more_links],
        "event_time": timestamp(event.time),
        "resource_name": event.name,
        "logical_resource_id": event.name,
        "physical_resource_id": event.shown_id or None,
        "resource_status": f"{event.action}_{event.status}",
        "resource_status_reason": event.reason,
    }
