"""What a server, an alarm or a hook's receiver may do with a token of its own."""

from __future__ import annotations

import hashlib
import hmac
import json

from starlette.responses import Response

from stoker.api.calls import Call
from stoker.api.errors import BadRequest, HttpError
from stoker.api.heat.resources import metadata_of
from stoker.api.routing import Endpoint, reply
from stoker.engine.errors import NotFound
from stoker.engine.hooks import CALLBACK_PATH
from stoker.engine.inbox import ANSWER, CHANGED
from stoker.engine.outside import ANSWER_PATH
from stoker.engine.services import METADATA_PATH, SIGNAL_PATH
from stoker.store.records import Instance


def authorised_instance(call: Call, subject: str | None = None) -> Instance:
    """`subject` is what the token is for, if not the resource."""
    instance_id = call.path["instance"]
    given = call.query.get("token") or call.headers.get("x-auth-token", "")
    expected = call.requests.runtime.signal_token(subject or instance_id)
    if not hmac.compare_digest(given.encode(), expected.encode()):
        raise HttpError(401, "This token is not the one of this resource.")
    with call.database.reading() as tx:
        instance = tx.get(Instance, instance_id)
    if instance is None:
        raise NotFound("Resource", instance_id)
    return instance


def signal(call: Call) -> None:
    instance, details = authorised_instance(call), call.json()
    if type(details) is dict and "unset_hook" in details:
        raise HttpError(403, "This token does not clear hooks.")
    if type(details) is dict and "run" in call.query:
        details["deploy_run"] = call.query["run"]
    call.requests.signal(instance, details)


def changed(call: Call) -> None:
    call.requests.tell(authorised_instance(call), CHANGED)


def answer_hook(call: Call) -> None:
    instance, said = authorised_instance(call, f"hook {call.path['hook']}"), call.json() or {}
    status = said.get("status", "SUCCESS") if type(said) is dict else None
    if type(status) is not str or status.upper() not in ("SUCCESS", "FAILED", "FAILURE"):
        raise BadRequest('Send no body, or a map whose "status" is SUCCESS or FAILED')
    veto = "" if status.upper() == "SUCCESS" else str(said.get("reason") or "no reason was given")
    call.requests.tell(instance, ANSWER, {"id": call.path["hook"], "veto": veto})


def answer(call: Call) -> None:
    instance, said = authorised_instance(call, f"answer {call.path['box']}"), call.json()
    if type(said) is not dict:
        raise BadRequest("An answer is a JSON object")
    call.requests.answer(instance, call.path["box"], said)


def metadata(call: Call) -> Response:
    server = authorised_instance(call)
    with call.database.reading() as tx:
        found = metadata_of(tx, server)
    version = f'"{hashlib.sha256(json.dumps(found).encode()).hexdigest()[:32]}"'
    if call.headers.get("if-none-match") == version:
        return reply(None, 304, etag=version)
    return reply({"deployments": [], **found}, etag=version)


ENDPOINTS = [
    Endpoint(SIGNAL_PATH + "/{instance}", {"POST": signal, "PUT": signal}, open=True),
    Endpoint(SIGNAL_PATH + "/{instance}/changed", {"POST": changed}, open=True),
    Endpoint(CALLBACK_PATH + "/{instance}/{hook}", {"POST": answer_hook}, open=True),
    Endpoint(ANSWER_PATH + "/{instance}/{box}", {"PUT": answer}, open=True),
    Endpoint(METADATA_PATH + "/{instance}", {"GET": metadata}, open=True, patient=True),
]
