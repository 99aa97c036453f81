"""What a server or an alarm may do with a resource's own token."""

from __future__ import annotations

import hashlib
import hmac
import json

from starlette.responses import Response

from stoker.api.calls import Call
from stoker.api.errors import HttpError
from stoker.api.heat.resources import metadata_of
from stoker.api.routing import Endpoint, reply
from stoker.engine.errors import NotFound
from stoker.engine.services import METADATA_PATH, SIGNAL_PATH
from stoker.store.records import Instance


def authorised_instance(call: Call) -> Instance:
    instance_id = call.path["instance"]
    given = call.query.get("token") or call.headers.get("x-auth-token", "")
    expected = call.requests.runtime.signal_token(instance_id)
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
    Endpoint(METADATA_PATH + "/{instance}", {"GET": metadata}, open=True, patient=True),
]
