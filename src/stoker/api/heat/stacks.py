"""Creating, showing, updating and deleting a stack."""

from __future__ import annotations

import dataclasses
from typing import Any

from starlette.responses import Response

from stoker.api.bodies import read_create, read_options, read_update
from stoker.api.calls import Call
from stoker.api.errors import BadRequest, HttpError
from stoker.api.heat.views import addressed_stack, link, output_view, stack_detail, stack_url
from stoker.api.models import CreateRequest, UpdateRequest
from stoker.api.routing import reply
from stoker.engine.service.queries import root_of
from stoker.store.records import Stack

_NO_CHANGE = ("stack_id", "existing", "timeout_mins")


def stack_of(call: Call) -> Stack:
    with call.database.reading() as tx:
        return addressed_stack(call, tx)


def create_request(call: Call) -> CreateRequest:
    body = call.body()
    if "converge" in body.data:
        raise BadRequest("converge flag only supported in stack update request.")
    return body.read(CreateRequest)


def create(call: Call) -> Response:
    body = create_request(call)
    stack = call.requests.create(call.project, body.stack_name, *read_create(body)).stack
    url = stack_url(call, stack)
    return reply({"stack": {"id": stack.id, "links": [link(url)]}}, 201, location=url)


def show(call: Call) -> dict[str, Any]:
    outputs = call.flag("resolve_outputs", default=True)
    with call.database.reading() as tx:
        stack = addressed_stack(call, tx)
        return {"stack": stack_detail(call, stack, root_of(tx, stack), outputs=outputs)}


def update(call: Call) -> Response:
    if call.method == "PATCH":
        changes = any(value for key, value in call.body().data.items() if key not in _NO_CHANGE)
        call.requests.access.require(f"stacks:update_{'patch' if changes else 'no_change'}")
    stack, body = stack_of(call), call.body().read(UpdateRequest)
    bundle = read_update(call, body, stack, existing=call.method == "PATCH")
    options = read_options(body)
    if options.tags is None and call.method == "PUT":
        options = dataclasses.replace(options, tags=[])
    call.requests.update(stack, bundle, options)
    return reply(None, 202)


def delete(call: Call) -> Response:
    call.requests.delete(stack_of(call))
    return reply(None, 204)


def list_outputs(call: Call) -> dict[str, Any]:
    stack = stack_of(call)
    return {"outputs": [output_view(stack, name, with_value=False) for name in stack.outputs]}


def show_output(call: Call) -> dict[str, Any]:
    stack, name = stack_of(call), call.path["output"]
    if name not in stack.outputs:
        raise HttpError(404, f"Specified output key {name} not found.", "NotFound")
    return {"output": output_view(stack, name)}
