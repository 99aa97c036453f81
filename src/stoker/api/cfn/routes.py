"""DescribeStackResource, and signed signals. The answers are XML, unless JSON is asked for."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import parse_qsl, quote, unquote
from xml.etree import ElementTree

from starlette.responses import Response

from stoker.api.calls import Call
from stoker.api.cfn import callers, signatures
from stoker.api.errors import BadRequest, HttpError, error_body
from stoker.api.heat.routes import show_versions
from stoker.api.heat.stack_users import metadata_for, signal_as_guest
from stoker.api.heat.views import timestamp
from stoker.api.routing import Endpoint, Handler, reply
from stoker.engine.runtime.errors import NotFound, Refused
from stoker.store.records import Stack

_STACK_ARN = r"arn:openstack:heat::[^:/]*:stacks/[^/]+/([^/]+)"
_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_DESCRIBE = "DescribeStackResource"


def _act(call: Call, params: Mapping[str, str]) -> Any:
    if "Action" not in params and call.method != "POST":
        return show_versions(call)
    request = signatures.read(call, params)
    if params.get("Action") != _DESCRIBE:
        why = f"Of CloudFormation's actions, Stoker serves only {_DESCRIBE}: use Heat's API."
        raise HttpError(400, why, "InvalidAction")
    if not (params.get("StackName") and params.get("LogicalResourceId")):
        raise HttpError(400, "Give StackName and LogicalResourceId.", "MissingParameter")
    arn = re.fullmatch(_STACK_ARN, params["StackName"])
    name = unquote(arn[1]) if arn else params["StackName"]
    instance, user = callers.reach(call, request, callers.READ, name, params["LogicalResourceId"])
    with call.database.reading() as tx:
        stack, metadata = tx.get(Stack, instance.stack_id), metadata_for(tx, user, instance)
    if stack is None:
        raise NotFound("Stack", name)
    if user is None:  # the agent's settings hold the server's own token
        metadata.pop("os-collect-config", None)
    detail = {
        "Description": instance.spec.description,
        "LastUpdatedTimestamp": timestamp(instance.updated_at),
        "LogicalResourceId": instance.name,
        "Metadata": metadata,
        "PhysicalResourceId": instance.shown_id,
        "ResourceStatus": f"{instance.action}_{instance.status}",
        "ResourceStatusReason": instance.reason,
        "ResourceType": instance.type,
        "StackId": f"arn:openstack:heat::{stack.project}:stacks/{quote(stack.name)}/{stack.id}",
        "StackName": stack.name,
    }
    return {f"{_DESCRIBE}Response": {f"{_DESCRIBE}Result": {"StackResourceDetail": detail}}}


def _signal(call: Call, params: Mapping[str, str]) -> Response:
    request = signatures.read(call, params)
    if not (arn := re.fullmatch(rf"{_STACK_ARN}/resources/(.+)", "arn" + call.path["arn"])):
        raise BadRequest("The path is not the ARN of a resource.")
    reached = callers.reach(call, request, callers.SIGNAL, *map(unquote, arn.groups()))
    signal_as_guest(call, reached.instance)
    return reply(None)


def _served(handler: Callable[[Call, Mapping[str, str]], Any], *, form: bool = False) -> Handler:
    """With `form`, the body may hold parameters too."""

    def serve(call: Call) -> Response:
        params = dict(call.query)
        params |= dict(parse_qsl(call.content.decode(errors="replace"), True)) if form else {}
        try:
            if any("\0" in value for value in params.values()):
                raise BadRequest("A parameter holds a NUL character")
            answer, status = handler(call, params), 200
        except (HttpError, Refused) as error:
            body = error_body(error)
            blame = "Sender" if body.code < 500 else "Server"
            fault = {"Type": blame, "Code": body.error.type, "Message": body.error.message}
            answer, status = {"ErrorResponse": {"Error": fault}}, body.code
        if isinstance(answer, Response):
            return answer
        if params.get("ContentType") == "JSON":
            return reply(answer, status)
        text = ElementTree.tostring(_element(*next(iter(answer.items()))))
        return Response(text, status, media_type="application/xml")

    return serve


def _element(name: str, value: Any) -> ElementTree.Element:
    element = ElementTree.Element(name)
    if name == "Metadata":
        element.text = json.dumps(value)
    elif type(value) is dict:
        element.extend([_element(*item) for item in value.items()])
    else:
        element.text = _NOT_IN_XML.sub("\ufffd", str(value))
    return element


_ACTIONS = {"GET": _served(_act), "POST": _served(_act, form=True)}
ENDPOINTS = [
    Endpoint("/v1", _ACTIONS, open=True),
    Endpoint("/v1/", _ACTIONS, open=True),
    Endpoint("/v1/signal/arn{arn:path}", {"POST": _served(_signal)}, open=True),
    Endpoint("/v1/waitcondition/arn{arn:path}", {"PUT": _served(_signal)}, open=True),
]
