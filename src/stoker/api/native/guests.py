"""What a server, an alarm or a hook's receiver may do with a token of its own."""

from __future__ import annotations

import functools
import hashlib
import hmac
import json
from typing import Any

import msgspec
from starlette.responses import Response

from stoker.api.calls import Call
from stoker.api.errors import BadRequest, HttpError
from stoker.api.heat.resources import metadata_of
from stoker.api.models import Map
from stoker.api.native import models
from stoker.api.operations import Operation, Sent
from stoker.api.routing import Endpoint, Oversized, reply
from stoker.engine.actions.mailboxes import ANSWER_PATH
from stoker.engine.actions.services import METADATA_PATH, SIGNAL_PATH
from stoker.engine.apply.hooks import CALLBACK_PATH
from stoker.engine.reconcile.inbox import ANSWER, CHANGED
from stoker.engine.runtime.errors import NotFound
from stoker.instance import Instance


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


def signal(call: Call, body: Sent[Any]) -> None:
    """Signal a resource, with its own token."""
    instance, details = authorised_instance(call), body.read()
    if type(details) is dict and "unset_hook" in details:
        raise HttpError(403, "This token does not clear hooks.")
    if type(details) is dict and "run" in call.query:
        details["deploy_run"] = call.query["run"]
    call.requests.signal(instance, details)


def changed(call: Call) -> None:
    """Have Stoker observe a resource now, with that resource's own token."""
    call.requests.tell(authorised_instance(call), CHANGED)


def answer_hook(call: Call, body: Sent[models.HookAnswer]) -> None:
    """Clear or veto a pushed hook, at its callback_url."""
    instance = authorised_instance(call, f"hook {call.path['hook']}")
    sent = call.json()
    try:  # stricter than `body.read`, since neither false nor a status of null may clear the hook
        said = msgspec.convert({} if sent in (None, "", []) else sent, body.model)
    except (msgspec.ValidationError, UnicodeError):
        said = None
    if said is None or said.status.upper() not in ("SUCCESS", "FAILED", "FAILURE"):
        raise BadRequest('Send no body, or a map whose "status" is SUCCESS or FAILED')
    veto = "" if said.status.upper() == "SUCCESS" else str(said.reason or "no reason was given")
    call.requests.tell(instance, ANSWER, {"id": call.path["hook"], "veto": veto})


def answer(call: Call, body: Sent[Map]) -> None:
    """Answer a custom resource's request, at its ResponseURL."""
    instance, said = _asker(call), body.read()
    if type(said) is not dict:
        raise BadRequest("An answer is a JSON object")
    call.requests.answer(instance, call.path["box"], said)


def _asker(call: Call) -> Instance:
    return authorised_instance(call, f"answer {call.path['box']}")


def _answer_too_large(call: Call, limit: str, fields: dict[str, str]) -> None:
    """Its resource fails at once, and learns what it can of what the service has made."""
    call.requests.answer(_asker(call), call.path["box"], fields, over=limit)


def metadata(call: Call) -> Response:
    """Get a server's metadata and deployments."""
    server = authorised_instance(call)
    with call.database.reading() as tx:
        found = metadata_of(tx, server)
    version = f'"{hashlib.sha256(json.dumps(found).encode()).hexdigest()[:32]}"'
    if call.headers.get("if-none-match") == version:
        return reply(None, 304, etag=version)
    return reply({"deployments": [], **found}, etag=version)


_guest = functools.partial(Operation, own_token=True)

ENDPOINTS = [
    Endpoint(
        SIGNAL_PATH + "/{instance}",
        {"POST": _guest("postSignal", signal), "PUT": _guest("putSignal", signal)},
        open=True,
    ),
    Endpoint(
        SIGNAL_PATH + "/{instance}/changed", {"POST": _guest("reportChange", changed)}, open=True
    ),
    Endpoint(
        CALLBACK_PATH + "/{instance}/{hook}", {"POST": _guest("answerHook", answer_hook)}, open=True
    ),
    Endpoint(
        ANSWER_PATH + "/{instance}/{box}",
        {"PUT": _guest("answerRequest", answer)},
        open=True,
        oversized=Oversized(_asker, _answer_too_large),
    ),
    Endpoint(
        METADATA_PATH + "/{instance}",
        {"GET": _guest("metadata", metadata, answer=Map)},
        open=True,
        long_poll=True,
    ),
]
