"""From a handler to a route: who may call it, how much it may send, and what an error becomes."""

from __future__ import annotations

import asyncio
import json
import logging
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from stoker.api.calls import Call
from stoker.api.errors import BadRequest, HttpError, error_body
from stoker.api.gates import Gate, Role
from stoker.api.heat.wording import message_for
from stoker.engine.errors import Refused
from stoker.engine.requests import Requests
from stoker.hot.diagnostics import Invalid
from stoker.plugin.remote import Login

logger = logging.getLogger(__name__)

LARGEST_BODY = 64 * 2**20
_LARGEST_OPEN_BODY = 2**20
_PATIENCE = 30.0
_READING = ("GET", "HEAD")

Handler: TypeAlias = Callable[[Call], Any]
"""Returns a Response, or data to send as JSON with the status 200."""


@dataclass(frozen=True)
class Endpoint:
    path: str
    methods: dict[str, Handler]
    open: bool = False
    """Needs no token of the server's: it shows nothing, or checks a token of its own."""
    patient: bool = False
    """With `wait` in the query, a 304 is held back until a deployment changes."""
    role: Role | None = None
    """What a user needs, if not reader for a GET and member for all else."""


def reply(data: Any, status: int = 200, **headers: str) -> Response:
    headers["x-openstack-request-id"] = f"req-{uuid.uuid4()}"
    if status == 204 or (data is None and status != 200):
        return Response(status_code=status, headers=headers)
    return Response(json.dumps(data), status, headers, "application/json")


def refuse(error: HttpError | Invalid | Refused) -> Response:
    body = error_body(error)
    return reply(body, body["code"])


@dataclass(frozen=True)
class Router:
    requests: Requests
    gate: Gate
    public_url: str | None = None

    def route(self, endpoint: Endpoint) -> Route:
        async def respond(request: Request) -> Response:
            try:
                role = endpoint.role or ("reader" if request.method in _READING else "member")
                login = None if endpoint.open else await self.gate.admit(request, role)
                largest = _LARGEST_OPEN_BODY if endpoint.open else LARGEST_BODY
                call = self._call(request, login, await _read(request, largest))
            except HttpError as error:
                return refuse(error)
            handler = endpoint.methods["GET" if request.method == "HEAD" else request.method]
            runtime, deadline = self.requests.runtime, time.monotonic() + _PATIENCE
            while True:
                seen = runtime.deployments_changed
                response = await run_in_threadpool(_handle, handler, call)
                if not (endpoint.patient and response.status_code == 304 and "wait" in call.query):
                    return response
                while runtime.deployments_changed == seen:
                    if time.monotonic() > deadline or runtime.stopping.is_set():
                        return response
                    await asyncio.sleep(0.1)

        return Route(endpoint.path, respond, methods=list(endpoint.methods))

    def _call(self, request: Request, login: Login | None, content: bytes) -> Call:
        texts = [*request.path_params.values(), *(v for _, v in request.query_params.multi_items())]
        if any("\0" in text for text in texts):
            raise BadRequest("The URL holds a NUL character")
        origin = self.public_url or str(request.base_url).rstrip("/")
        path, query = request.path_params, request.query_params
        requests = Requests(self.requests.worker, login) if login else self.requests
        return Call(requests, request.method, origin, path, query, request.headers, content)


async def _read(request: Request, largest: int) -> bytes:
    too_large = HttpError(413, f"The body is over {largest // 2**20} MiB", "RequestLimitExceeded")
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > largest:
        raise too_large
    content = bytearray()
    try:
        async for chunk in request.stream():
            content += chunk
            if len(content) > largest:
                raise too_large
    except ClientDisconnect:
        raise BadRequest("The body was cut short") from None
    return bytes(content)


def _handle(handler: Handler, call: Call) -> Response:
    try:
        answer = handler(call)
        return answer if isinstance(answer, Response) else reply(answer)
    except (HttpError, Invalid, Refused) as error:
        body = error_body(error)
        if isinstance(error, Invalid) and ".heat." in handler.__module__:
            body["error"]["message"] = message_for(error)
        return reply(body, body["code"])
    except Exception as error:
        logger.exception("%s failed", handler.__name__)
        return refuse(HttpError(500, f"Stoker met an error ({type(error).__name__}): see its log"))
