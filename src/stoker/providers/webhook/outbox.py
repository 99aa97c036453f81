"""Requests on their way to a service.

Each has a thread of its own, since a handler may do all of its work before it lets go. They are
known to this process only, so after a crash each is sent again.
"""

from __future__ import annotations

import collections
import threading
import time
import uuid
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from stoker.plugin import Context, Failure, Retry, back_off
from stoker.providers.outside import http

PROCESS = uuid.uuid4().hex
_LONGEST_BACK_OFF = 10.0
_GATEWAY_GAVE_UP = (502, 504)
_MOST_AT_ONCE = 256
"""Requests of one root stack to one service. A service that hangs holds up no other."""


@dataclass(frozen=True)
class Service:
    url: str
    headers: Mapping[str, str]
    ca: str | None
    by_operator: bool


@dataclass
class Sending:
    deadline: float
    attempt: Future[None] | None = None
    tries: int = 0
    due: float = 0
    problem: str = ""
    reached: bool = False
    """The service may have had it."""
    taken: bool = False
    """The service may be working on it: not every try was plainly turned away."""


_sendings: dict[str, Sending] = {}
_under_way: collections.Counter[tuple[str, str]] = collections.Counter()
_lock = threading.Lock()


def push(ctx: Context, service: Service, request: Mapping[str, Any], seconds: float) -> Sending:
    """Send it, or send it again if that is due. Raises Failure if the service has refused it."""
    now = time.monotonic()
    with _lock:
        for key in [key for key, each in _sendings.items() if each.deadline < now - 60]:
            del _sendings[key]
        sending = _sendings.setdefault(request["RequestId"], Sending(now + seconds))
    if sending.attempt and sending.attempt.done() and (error := sending.attempt.exception()):
        if not isinstance(error, Retry):
            raise error
        sending.attempt, sending.problem = None, str(error)
        sending.due = now + back_off(sending.tries, first=0.25, longest=_LONGEST_BACK_OFF)
    if sending.attempt is None and now >= sending.due and _take_slot(ctx, service):
        sending.attempt, sending.tries = Future(), sending.tries + 1
        arguments = (ctx, service, request, sending, sending.attempt)
        threading.Thread(target=_post, args=arguments, name="stoker-custom", daemon=True).start()
    return sending


def _take_slot(ctx: Context, service: Service) -> bool:
    with _lock:
        if free := _under_way[ctx.root_stack_id, service.url] < _MOST_AT_ONCE:
            _under_way[ctx.root_stack_id, service.url] += 1
        return free


def accepted(sending: Sending) -> bool:
    return bool(sending.attempt and sending.attempt.done() and not sending.attempt.exception())


def never_reached(request_id: str) -> bool:
    sending = _sendings.get(request_id)
    return sending is None or (is_idle(request_id) and not sending.reached)


def is_idle(request_id: str) -> bool:
    """Whether nothing can come of what this process has sent so far."""
    sending = _sendings.get(request_id)
    return sending is None or (
        (not sending.attempt or sending.attempt.done()) and not sending.taken
    )


def _post(
    ctx: Context,
    service: Service,
    request: Mapping[str, Any],
    sending: Sending,
    attempt: Future[None],
) -> None:
    try:
        ctx.stoker.reach(urlsplit(service.url).hostname or "", by_operator=service.by_operator)
        tls = http.tls_context(service.ca) if service.ca else None
        reached, taken = sending.reached, sending.taken
        sending.reached = sending.taken = True
        try:
            timeout = (http.TIMEOUT[0], max(1.0, sending.deadline - time.monotonic()))
            with (
                http.session(ctx, by_operator=service.by_operator, tls=tls) as web,
                http.calling("its service"),
            ):
                status = web.post(
                    service.url,
                    json=request,
                    headers=service.headers,
                    timeout=timeout,
                    allow_redirects=False,
                ).status_code
            if not 200 <= status < 300:
                sending.reached = reached or status >= 500
                sending.taken = taken or status in _GATEWAY_GAVE_UP
                raise http.refusal("its service", status)
        except http.Unreached:
            sending.reached, sending.taken = reached, taken
            raise
        attempt.set_result(None)
    except Exception as error:
        attempt.set_exception(
            error if isinstance(error, Failure | Retry) else Failure(type(error).__name__)
        )
    finally:
        with _lock:
            _under_way[slot := (ctx.root_stack_id, service.url)] -= 1
            if not _under_way[slot]:
                del _under_way[slot]
