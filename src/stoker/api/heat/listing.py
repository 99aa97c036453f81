"""Listing stacks, and finding one by its name."""

from __future__ import annotations

from typing import Any
from urllib.parse import urlencode

from starlette.responses import Response

from stoker.api.bodies import read_tags
from stoker.api.calls import Call
from stoker.api.heat.paging import page, sort_columns
from stoker.api.heat.views import link, stack_detail, stack_summary, stack_url
from stoker.api.routing import reply
from stoker.engine.service.queries import find_stack, root_of
from stoker.store import stacks
from stoker.store.records import Stack

HIDDEN_TAG = "hidden"

_FILTERS = {
    "id": "id",
    "name": "name",
    "stack_name": "name",
    "action": "action",
    "stack_action": "action",
    "owner_id": "parent_id",
    "parent": "parent_id",
    "tenant": "project",
    "stack_status_reason": "reason",
}
_SORT_KEYS = {
    "stack_name": "name",
    "stack_status": "status",
    "creation_time": "created_at",
    "updated_time": "updated_at",
    "name": "name",
    "status": "status",
    "created_at": "created_at",
    "updated_at": "updated_at",
}


def list_stacks(call: Call) -> dict[str, Any]:
    with call.database.reading() as tx:
        found = _matching(call, stacks.search(tx, _query(call)))
    shown = page(call, found, lambda stack: stack.id)
    answer: dict[str, Any] = {"stacks": [stack_summary(call, stack) for stack in shown]}
    if shown and len(shown) == call.number("limit"):
        query = [(k, v) for k, v in call.query.multi_items() if k != "marker"]
        following = urlencode([*query, ("marker", shown[-1].id)])
        answer["links"] = [link(f"{call.url('stacks')}?{following}", "next")]
    if call.flag("with_count"):
        answer["count"] = len(found)
    return answer


def list_details(call: Call) -> dict[str, Any]:
    with call.database.reading() as tx:
        found = _matching(call, stacks.search(tx, _query(call)))
        whole = [find_stack(tx, s.project, s.id) for s in page(call, found, lambda s: s.id)]
        return {"stacks": [stack_detail(call, s, root_of(tx, s), outputs=False) for s in whole]}


def look_up(call: Call) -> Response:
    """Redirect from a stack's name or id to its full path."""
    name = call.path["name"]
    with call.database.reading() as tx:
        stack = find_stack(tx, call.project, name)
    location = stack_url(call, stack, *filter(None, [call.path.get("part")]))
    return reply(None, 302, location=f"{location}?{call.query}" if call.query else location)


def _query(call: Call) -> stacks.StackQuery:
    """`stack list --long` sends `global_tenant` for anyone, so it is no error without the role."""
    login = call.requests.login
    may = login and call.requests.access.allows("stacks:global_index")
    everywhere = may and call.flag("global_tenant")
    equal: dict[str, list[str]] = {}
    for name, value in call.query.multi_items():
        if name in _FILTERS:
            equal.setdefault(_FILTERS[name], []).append(value)
    sort = sort_columns(call, _SORT_KEYS)

    def tags(name: str) -> list[str]:
        return read_tags(call.query.get(name, ""))

    default_direction = "asc" if sort else "desc"
    return stacks.StackQuery(
        None if everywhere else call.project,
        equal,
        nested=call.flag("show_nested"),
        deleted=call.flag("show_deleted"),
        all_tags=tags("tags"),
        any_tags=tags("tags_any"),
        not_all_tags=tags("not_tags"),
        not_any_tags=tags("not_tags_any") + ([] if call.flag("show_hidden") else [HIDDEN_TAG]),
        sort=sort or ["created_at"],
        descending=call.choice("sort_dir", ("asc", "desc"), default_direction) == "desc",
    )


def _matching(call: Call, found: list[Stack]) -> list[Stack]:
    """A status may come with its action, as in CREATE_COMPLETE, or without."""
    requested = {
        s.upper() for s in call.query.getlist("status") + call.query.getlist("stack_status")
    }
    if not requested:
        return found
    return [s for s in found if not requested.isdisjoint((s.status, f"{s.action}_{s.status}"))]
