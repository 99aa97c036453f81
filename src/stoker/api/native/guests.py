"""What a server or an alarm may do with a resource's own token."""

from __future__ import annotations

import hmac

from stoker.api.calls import Call
from stoker.api.errors import HttpError
from stoker.api.routing import Endpoint
from stoker.engine.errors import NotFound
from stoker.engine.services import SIGNAL_PATH
from stoker.store.records import Instance


def authorised_instance(call: Call) -> Instance:
    instance_id = call.path["instance"]
    given = call.headers.get("x-auth-token") or call.query.get("token", "")
    expected = call.requests.runtime.signal_token(instance_id)
    if not hmac.compare_digest(given.encode(), expected.encode()):
        raise HttpError(401, "This token is not the one of this resource.")
    with call.database.reading() as tx:
        instance = tx.get(Instance, instance_id)
    if instance is None:
        raise NotFound("Resource", instance_id)
    return instance


def signal(call: Call) -> None:
    call.requests.signal(authorised_instance(call), call.json())


ENDPOINTS = [Endpoint(SIGNAL_PATH + "/{instance}", {"POST": signal, "PUT": signal}, open=True)]
