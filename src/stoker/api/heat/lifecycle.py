"""Actions on a whole stack."""

from __future__ import annotations

from stoker.api.calls import Call
from stoker.api.errors import BadRequest
from stoker.api.heat.stacks import stack_of
from stoker.api.routing import Endpoint


def act(call: Call) -> None:
    stack, actions = stack_of(call), list(call.body().data)
    if len(actions) != 1:
        raise BadRequest("Multiple actions specified" if actions else "No action specified")
    if actions[0] not in ("cancel_update", "cancel_without_rollback"):
        raise BadRequest(f"Invalid action {actions[0]} specified")
    call.requests.cancel(stack, rollback=actions[0] == "cancel_update")


ENDPOINTS = [Endpoint("/v1/{project}/stacks/{name}/{id}/actions", {"POST": act})]
