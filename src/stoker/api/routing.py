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
from collections.abc import AsyncIterator, Callable, Mapping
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
from stoker.api.gates import Gate
from stoker.api.origins import origin_of
from stoker.api.oversized import Ends
from stoker.api.rate_limit import RateLimit
from stoker.engine.runtime import notifications
from stoker.engine.runtime.errors import Refused
from stoker.engine.service.requests import Requests
from stoker.engine.state.operations import REQUEST_ID
from stoker.hot.diagnostics import Invalid
from stoker.plugin.remote import Login
from stoker.store import stacks
from stoker.store.errors import Outage

logger = logging.getLogger(__name__)

_REQUEST_HEADER = "x-openstack-request-id"
_LARGEST_BODY = 64 * 2**20
_LARGEST_OPEN_BODY = 2**20
_LARGEST_SKIPPED_BODY = 2**30
_LONG_POLL_SECONDS = 30.0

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
    long_poll: bool = False
    """With `wait` in the query, a 304 is held back until a deployment changes."""
    rule: str | Mapping[str, str] = ""
    """The policy's rule, or each method's, if not stacks:show to read and stacks:update else."""
    for_stack_user: Handler | None = None
    """What serves the users that Heat made for its guests. They are refused on other routes."""
    reword: Callable[[Invalid], str] = str
    """The message for an invalid template."""
    oversized: Oversized | None = None
    """What is told of a body that is too large, before that is refused."""

    def rule_for(self, method: str) -> str:
        method = "GET" if method == "HEAD" else method
        named = self.rule if isinstance(self.rule, str) else self.rule.get(method)
        return named or ("stacks:show" if method == "GET" else "stacks:update")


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
    rate_limit: RateLimit | None = None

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
            login = None if endpoint.open else await self.gate.admit(request)
            if refusal := self._throttle(endpoint, request, login):
                return refusal
            handler = self._authorise(endpoint, request, login) if login else None
            largest = _LARGEST_OPEN_BODY if endpoint.open or handler else _LARGEST_BODY
            call = self._call(request, login)
            call = dataclasses.replace(call, content=await _read(request, largest))
        except _TooLarge as error:
            if endpoint.oversized:
                return await _skip(endpoint, endpoint.oversized, call, error)
            return refuse(error)
        except HttpError as error:
            return refuse(error)
        if endpoint.long_poll and "wait" in call.query:
            return await self._await_change(endpoint, call)
        return await run_in_threadpool(_handle, endpoint, call, handler)

    def _throttle(
        self, endpoint: Endpoint, request: Request, login: Login | None
    ) -> Response | None:
        """Each project has a limit, and so has each credential of a guest's. Admins have none."""
        if self.rate_limit is None or (login and login.is_admin):
            return None
        if endpoint.open:  # by credential, so that a stranger cannot use up a resource's share
            named = (request.query_params.get(key) for key in ("token", "AWSAccessKeyId"))
            caller = next(filter(None, named), request.headers.get("x-auth-token", ""))[:100]
        elif login and not self.requests.runtime.allows(login, "deny_stack_user"):
            caller = login.user
        else:
            caller = login.project if login else request.path_params.get("project", "")[:255]
        if not caller or self.rate_limit.admits(f"{endpoint.open} {caller}"):
            return None
        why = f"This server takes {self.rate_limit.per_second} requests a second from each project."
        response = refuse(HttpError(429, why, "RequestLimitExceeded"))
        response.headers["retry-after"] = "1"
        return response

    def _authorise(self, endpoint: Endpoint, request: Request, login: Login) -> Handler | None:
        """Raises HttpError. Returns the handler for a stack user, and None for anyone else."""
        allows = self.requests.runtime.allows
        if not allows(login, "deny_stack_user"):
            if endpoint.for_stack_user is None:
                raise HttpError(403, "A stack user may not use this route.", "Forbidden")
            return endpoint.for_stack_user
        if (
            request.path_params.get("project", login.project) != login.project
            and not login.is_admin
        ):
            raise HttpError(403, "The token is not for the project in this URL.", "Forbidden")
        if not allows(login, rule := endpoint.rule_for(request.method)):
            raise HttpError(403, f"You are not authorized to use {rule}.", "Forbidden")
        return None

    async def _await_change(self, endpoint: Endpoint, call: Call) -> Response:
        runtime, deadline = self.requests.runtime, time.monotonic() + _LONG_POLL_SECONDS
        changed, loop = asyncio.Event(), asyncio.get_running_loop()
        wake = functools.partial(loop.call_soon_threadsafe, changed.set)
        with runtime.notifications.following(notifications.DEPLOYMENTS, wake):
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
        origin = origin_of(request, self.public_url, login)
        path, query = request.path_params, request.query_params
        requests = Requests(self.requests.worker, login) if login else self.requests
        target = request.scope["path"]
        return Call(requests, request.method, origin, target, path, query, request.headers, b"")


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


def _in_the_stacks_project(call: Call) -> Call:
    """An admin's client puts the admin's own project in the URL, whoever has the stack."""
    login, key = call.requests.login, call.path.get("id", call.path.get("name"))
    if not (login and login.is_admin and key and "name" in call.path):
        return call
    with call.database.reading() as tx:
        project = stacks.project_of(tx, key)
    return dataclasses.replace(call, path={**call.path, "project": project}) if project else call


def _handle(endpoint: Endpoint, call: Call, handler: Handler | None = None) -> Response:
    handler = handler or endpoint.methods["GET" if call.method == "HEAD" else call.method]
    try:
        answer = handler(_in_the_stacks_project(call))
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
