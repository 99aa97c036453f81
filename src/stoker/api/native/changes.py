"""Planning a change to a stack, and asking for it."""

from __future__ import annotations

from typing import Annotated, Literal

from stoker.api.bodies import read_bundle, read_create, read_options, read_update
from stoker.api.calls import Call
from stoker.api.models import CreateRequest, UpdateRequest, diagnostics, doc
from stoker.api.native import models
from stoker.api.operations import Sent
from stoker.engine.runtime.errors import NotFound
from stoker.engine.service.queries import find_stack, root_of
from stoker.engine.state.stack import State
from stoker.graph.planner.plan import Planned, removals
from stoker.graph.planner.steps import Action
from stoker.hot.values import mask
from stoker.plugin import Change
from stoker.store import events
from stoker.store.records import Stack

Abandon = Annotated[bool, doc("Forget the stack, and leave its resources.")]
_EFFECTS: dict[Change, Literal["harmless", "disruptive", "replacing"]] = {
    Change.HARMLESS: "harmless",
    Change.DISRUPTIVE: "disruptive",
    Change.REPLACING: "replacing",
}


def named_stack(call: Call) -> Stack:
    with call.database.reading() as tx:
        return find_stack(tx, call.project, call.path["name"])


def last_event(call: Call, stack: Stack) -> int:
    with call.database.reading() as tx:
        return events.last_number(tx, stack.root_id)


def accepted(stack: Stack, after: int) -> models.Accepted:
    return models.Accepted(stack.id, stack.name, after)


def create(call: Call, body: Sent[CreateRequest]) -> models.Accepted:
    """Create a stack."""
    sent = body.read()
    return accepted(
        call.requests.create(call.project, sent.stack_name, *read_create(sent)).stack, 0
    )


def update(call: Call, body: Sent[UpdateRequest]) -> models.Accepted:
    """Update a stack."""
    stack, sent = named_stack(call), body.read()
    bundle = read_update(call, sent, stack, existing=sent.existing)
    after = last_event(call, stack)
    call.requests.update(stack, bundle, read_options(sent))
    return accepted(stack, after)


def delete(call: Call, *, abandon: Abandon = False) -> models.Accepted:
    """Delete a stack."""
    stack = named_stack(call)
    after = last_event(call, stack)
    call.requests.delete(stack, abandon=abandon)
    return accepted(stack, after)


def cancel(call: Call, body: Sent[models.CancelRequest]) -> models.Accepted:
    """End the running operation."""
    stack = named_stack(call)
    after = last_event(call, stack)
    call.requests.cancel(stack, rollback=body.read().rollback)
    return accepted(stack, after)


def plan(call: Call, body: Sent[UpdateRequest]) -> models.Plan:
    """Show what a create or an update would do."""
    sent, name = body.read(), call.path["name"]
    options = read_options(sent)
    try:
        with call.database.reading() as tx:
            stack = find_stack(tx, call.project, name)
            known = models.PlannedStack(stack.id, root_of(tx, stack).operation_id)
    except NotFound:
        if sent.existing:
            raise
        known = None
        found = call.requests.plan_create(call.project, name, read_bundle(sent), options)
    else:
        bundle = read_update(call, sent, stack, existing=sent.existing)
        found = call.requests.plan_update(stack, bundle, options)
    changes = list(map(_change, found.changes))
    return models.Plan(
        known, changes, len(found.resources) - len(changes), diagnostics(found.reports)
    )


def plan_delete(call: Call, *, abandon: Abandon = False) -> models.Plan:
    """Show what a delete would do."""
    with call.database.reading() as tx:
        stack = find_stack(tx, call.project, call.path["name"])
        state = State.load(tx, stack.root_id)
    gone = removals(state, stack.id, retained=abandon)
    return models.Plan(models.PlannedStack(stack.id), list(map(_change, gone)), unchanged=0)


def _change(planned: Planned) -> models.Change:
    kind = planned.desired.target.kind if planned.desired else None
    disrupts = any(cause.change is Change.DISRUPTIVE for cause in planned.causes)
    return models.Change(
        resource=".".join(planned.path),
        type=planned.type,
        action=planned.action.value,
        certain=planned.certain,
        destroys=disrupts or planned.action in (Action.REPLACE, Action.DELETE),
        reason=planned.reason,
        deletes_first=planned.deletes_first,
        simulated=kind.simulated if kind else "",
        causes=[
            models.Cause(c.name, mask(c.before), mask(c.after), _EFFECTS[c.change], c.certain)
            for c in planned.causes
        ],
    )
