"""Planning a change to a stack, and asking for it."""

from __future__ import annotations

import dataclasses
from typing import Any

from starlette.responses import Response

from stoker.api.bodies import read_bundle, read_create, read_options, read_update
from stoker.api.calls import Call
from stoker.api.errors import BadRequest
from stoker.api.routing import reply
from stoker.engine.runtime.errors import NotFound
from stoker.engine.service.queries import find_stack, root_of
from stoker.engine.state.stack import State
from stoker.graph.planner.plan import Planned, removals
from stoker.graph.planner.steps import Action
from stoker.hot.values import mask
from stoker.plugin import Change
from stoker.store import events
from stoker.store.records import Stack


def named_stack(call: Call) -> Stack:
    with call.database.reading() as tx:
        return find_stack(tx, call.project, call.path["name"])


def last_event(call: Call, stack: Stack) -> int:
    with call.database.reading() as tx:
        return events.last_number(tx, stack.root_id)


def accepted(stack: Stack, after: int) -> Response:
    """`after` is where the events of this request begin."""
    return reply({"id": stack.id, "name": stack.name, "after": after}, 202)


def create(call: Call) -> Response:
    body = call.body()
    name = body.get("stack_name", str)
    if name is None:
        raise BadRequest("No stack name specified")
    return accepted(call.requests.create(call.project, name, *read_create(body)).stack, 0)


def update(call: Call) -> Response:
    stack, body = named_stack(call), call.body()
    bundle = read_update(call, body, stack, existing=bool(body.flag("existing")))
    after = last_event(call, stack)
    call.requests.update(stack, bundle, read_options(body))
    return accepted(stack, after)


def delete(call: Call) -> Response:
    stack = named_stack(call)
    after = last_event(call, stack)
    call.requests.delete(stack, abandon=call.flag("abandon"))
    return accepted(stack, after)


def cancel(call: Call) -> Response:
    stack = named_stack(call)
    after = last_event(call, stack)
    call.requests.cancel(stack, rollback=bool(call.body().flag("rollback")))
    return accepted(stack, after)


def plan(call: Call) -> dict[str, Any]:
    body, name = call.body(), call.path["name"]
    options, existing = read_options(body), bool(body.flag("existing"))
    try:
        with call.database.reading() as tx:
            stack = find_stack(tx, call.project, name)
            known = {"id": stack.id, "operation": root_of(tx, stack).operation_id}
    except NotFound:
        if existing:
            raise
        known = {}
        found = call.requests.plan_create(call.project, name, read_bundle(body), options)
    else:
        bundle = read_update(call, body, stack, existing=existing)
        found = call.requests.plan_update(stack, bundle, options)
    return {
        "stack": known or None,
        "changes": list(map(_change, found.changes)),
        "unchanged": len(found.resources) - len(found.changes),
        "diagnostics": [dataclasses.asdict(report) for report in found.reports],
    }


def plan_delete(call: Call) -> dict[str, Any]:
    with call.database.reading() as tx:
        stack = find_stack(tx, call.project, call.path["name"])
        state = State.load(tx, stack.root_id)
    gone = removals(state, stack.id, retained=call.flag("abandon"))
    return {"stack": {"id": stack.id}, "changes": list(map(_change, gone)), "unchanged": 0}


def _change(planned: Planned) -> dict[str, Any]:
    kind = planned.desired.target.kind if planned.desired else None
    disrupts = any(cause.change is Change.DISRUPTIVE for cause in planned.causes)
    return {
        "resource": ".".join(planned.path),
        "type": planned.type,
        "action": planned.action.value,
        "certain": planned.certain,
        "destroys": disrupts or planned.action in (Action.REPLACE, Action.DELETE),
        "reason": planned.reason,
        "deletes_first": planned.deletes_first,
        "simulated": kind.simulated if kind else "",
        "causes": [
            {
                "property": cause.name,
                "before": mask(cause.before),
                "after": mask(cause.after),
                "effect": cause.change.name.lower(),
                "certain": cause.certain,
            }
            for cause in planned.causes
        ],
    }
