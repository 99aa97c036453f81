"""From a handler to a route: who may call it, how much it may send, and what an error becomes."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import functools
import json
import logging
import time
import uuid
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import quote

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from stoker.api.calls import Call
from stoker.api.errors import BadRequest, HttpError, error_body
from stoker.api.gates import Gate, Role
from stoker.api.oversized import Ends
from stoker.engine.runtime import notifications
from stoker.engine.runtime.errors import Refused
from stoker.engine.service.requests import Requests
from stoker.engine.state.operations import REQUEST_ID
from stoker.hot.diagnostics import Invalid
from stoker.plugin.remote import Login
from stoker.store.errors import Outage

logger = logging.getLogger(__name__)

_REQUEST_HEADER = "x-openstack-request-id"
_LARGEST_BODY = 64 * 2**20
_LARGEST_OPEN_BODY = 2**20
_LARGEST_SKIPPED_BODY = 2**30
_PATIENCE = 30.0
_READING = ("GET", "HEAD")

Handler: TypeAlias = Callable[[Call], Any]
"""Returns a Response, or a model or data to send as JSON with the status 200."""


class Oversized(NamedTuple):
    authorise: Callable[[Call], object]
    """Raises an error, or the rest of the body is read."""
    record: Callable[[Call, str, dict[str, str]], None]
    """Takes the limit in words, and the short fields that could be read."""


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
    reword: Callable[[Invalid], str] = str
    """The message for an invalid template."""
    oversized: Oversized | None = None
    """What is told of a body that is too large, before that is refused."""


def reply(data: Any, status: int = 200, **headers: str) -> Response:
    headers[_REQUEST_HEADER] = REQUEST_ID.get() or _new_request_id()
    if status == 204 or (data is None and status != 200):
        return Response(status_code=status, headers=headers)
    if isinstance(data, msgspec.Struct):  # msgspec's own encoder refuses a lone surrogate
        data = msgspec.to_builtins(data)
    return Response(json.dumps(data), status, headers, "application/json")


def _new_request_id() -> str:
    return f"req-{uuid.uuid4()}"


def refuse(error: HttpError | Invalid | Refused) -> Response:
    body = error_body(error)
    return reply(body, body.code)


@dataclass(frozen=True)
class Router:
    requests: Requests
    gate: Gate
    public_url: str | None = None

    def route(self, endpoint: Endpoint) -> Route:
        async def respond(request: Request) -> Response:
            REQUEST_ID.set(request_id := _new_request_id())
            began, response = time.monotonic(), await self._respond(endpoint, request)
            response.headers[_REQUEST_HEADER] = request_id
            response.headers["x-content-type-options"] = "nosniff"
            seconds, method, status = time.monotonic() - began, request.method, response.status_code
            histogram(method, endpoint.path, status).observe(seconds)
            if logger.isEnabledFor(logging.INFO):
                path = quote(request.scope["path"], errors="replace")  # a query may hold a token
                about = {"method": method, "path": path, "status": status}
                logger.info(
                    "%s %s %s", *about.values(), extra=about | {"seconds": round(seconds, 4)}
                )
            return response

        histogram = functools.cache(self.requests.runtime.metrics.requests.labels)
        return Route(endpoint.path, respond, methods=list(endpoint.methods))

    async def _respond(self, endpoint: Endpoint, request: Request) -> Response:
        try:
            role = endpoint.role or ("reader" if request.method in _READING else "member")
            login = None if endpoint.open else await self.gate.admit(request, role)
            largest = _LARGEST_OPEN_BODY if endpoint.open else _LARGEST_BODY
            call = self._call(request, login)
            call = dataclasses.replace(call, content=await _read(request, largest))
        except _TooLarge as error:
            if endpoint.oversized:
                return await _skip(endpoint, endpoint.oversized, call, error)
            return refuse(error)
        except HttpError as error:
            return refuse(error)
        if endpoint.patient and "wait" in call.query:
            return await self._await_change(endpoint, call)
        return await run_in_threadpool(_handle, endpoint, call)

    async def _await_change(self, endpoint: Endpoint, call: Call) -> Response:
        runtime, deadline = self.requests.runtime, time.monotonic() + _PATIENCE
        changed, loop = asyncio.Event(), asyncio.get_running_loop()
        hearer = functools.partial(loop.call_soon_threadsafe, changed.set)
        with runtime.notifications.following(notifications.DEPLOYMENTS, hearer):
            while (response := await run_in_threadpool(_handle, endpoint, call)).status_code == 304:
                if runtime.stopping.is_set():
                    break
                try:
                    await asyncio.wait_for(changed.wait(), deadline - time.monotonic())
                except TimeoutError:
                    break
                await asyncio.sleep(0.05)  # changes come in bursts, and every agent hears them all
                changed.clear()
        return response

    def _call(self, request: Request, login: Login | None) -> Call:
        texts = [*request.path_params.values(), *(v for _, v in request.query_params.multi_items())]
        if any("\0" in text for text in texts):
            raise BadRequest("The URL holds a NUL character")
        if len(request.path_params.get("project", "")) > 255:
            raise BadRequest("The project's name is over 255 characters long")
        origin = self.public_url or str(request.base_url).rstrip("/")
        path, query = request.path_params, request.query_params
        requests = Requests(self.requests.worker, login) if login else self.requests
        return Call(requests, request.method, origin, path, query, request.headers, b"")


class _TooLarge(HttpError):
    def __init__(self, largest: int, start: bytes, rest: AsyncIterator[bytes]) -> None:
        self.limit, self.start, self.rest = f"{largest // 2**20} MiB", start, rest
        super().__init__(413, f"The body is over {self.limit}", "RequestLimitExceeded")


async def _read(request: Request, largest: int) -> bytes:
    declared, chunks = request.headers.get("content-length", ""), request.stream()
    if declared.isdecimal() and int(declared) > largest:
        raise _TooLarge(largest, b"", chunks)
    content = bytearray()
    try:
        async for chunk in chunks:
            content += chunk
            if len(content) > largest:
                raise _TooLarge(largest, bytes(content), chunks)
    except ClientDisconnect:
        raise BadRequest("The body was cut short") from None
    return bytes(content)


async def _skip(endpoint: Endpoint, told: Oversized, call: Call, error: _TooLarge) -> Response:
    """Read past a body that is too large, keeping only its ends."""

    def authorise(call: Call) -> None:
        told.authorise(call)

    def record(call: Call) -> Response:
        told.record(call, error.limit, ends.fields())
        return refuse(error)

    if (refusal := await run_in_threadpool(_handle, endpoint, call, authorise)).status_code != 200:
        return refusal
    ends, size = Ends(), 0
    ends.add(error.start)
    with contextlib.suppress(ClientDisconnect):
        async for chunk in error.rest:
            ends.add(chunk)
            if (size := size + len(chunk)) > _LARGEST_SKIPPED_BODY:
                break
    return await run_in_threadpool(_handle, endpoint, call, record)


def _handle(endpoint: Endpoint, call: Call, handler: Handler | None = None) -> Response:
    handler = handler or endpoint.methods["GET" if call.method == "HEAD" else call.method]
    try:
        answer = handler(call)
        return answer if isinstance(answer, Response) else reply(answer)
    except (HttpError, Invalid, Refused) as error:
        body = error_body(error)
        if isinstance(error, Invalid):
            body.error.message = endpoint.reword(error)
        return reply(body, body.code)
    except Outage as error:
        logger.warning("%s", error)
        what = "has no room left on its disk" if error.full else "is out of reach"
        response = refuse(HttpError(503, f"Stoker's database {what}: try again later."))
        response.headers["retry-after"] = "2"
        return response
    except Exception as error:
        logger.exception("%s failed", handler.__name__)
        return refuse(HttpError(500, f"Stoker met an error ({type(error).__name__}): see its log"))
