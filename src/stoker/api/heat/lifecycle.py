"""Actions on a whole stack: suspend, resume, check and cancel; export and abandon."""

from __future__ import annotations

from typing import Any

from stoker.api.calls import Call
from stoker.api.errors import BadRequest
from stoker.api.heat.sources import environment_of, template_of
from stoker.api.heat.stacks import stack_of
from stoker.engine.apply import adoption
from stoker.engine.runtime.errors import Busy
from stoker.engine.service import queries
from stoker.graph.model.blueprint import Blueprint
from stoker.hot.values import reveal
from stoker.status import IN_PROGRESS, Action
from stoker.store.records import Stack

_ACTIONS, _CANCELS = ("suspend", "resume", "check"), ("cancel_update", "cancel_without_rollback")


def act(call: Call) -> None:
    stack, actions = stack_of(call), list(call.body().data)
    known = len(actions) == 1 and actions[0] in (*_ACTIONS, *_CANCELS)
    call.requests.access.require(f"actions:{actions[0] if known else 'action'}")
    if len(actions) != 1:
        raise BadRequest("Multiple actions specified" if actions else "No action specified")
    if actions[0] in _ACTIONS:
        call.requests.act(stack, Action(actions[0].upper()))
    elif actions[0] in _CANCELS:
        call.requests.cancel(stack, rollback=actions[0] == "cancel_update")
    else:
        raise BadRequest(f"Invalid action {actions[0]} specified")


def export(call: Call) -> dict[str, Any]:
    return adopt_data(call, stack_of(call))


def adopt_data(call: Call, stack: Stack) -> dict[str, Any]:
    blueprint = Blueprint(call.requests.bundle_of(stack))
    with call.database.reading() as tx:
        context = queries.stack_context(call.requests.runtime, tx, stack)

    def sources(of: Stack) -> dict[str, Any]:
        return {
            "template": template_of(call, of, blueprint),
            "environment": reveal(environment_of(of, blueprint)),
            "files": blueprint.bundle.files if of.id == stack.id else {},
        }

    return adoption.export(context, stack, sources)


def abandon(call: Call) -> dict[str, Any]:
    stack = stack_of(call)
    if stack.status == IN_PROGRESS:  # what it makes next would be in nobody's records
        raise Busy(stack.name, stack.action)
    data = export(call)
    call.requests.delete(stack, abandon=True)
    return data
