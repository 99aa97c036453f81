"""Running resource types' methods: plain ones on a bounded pool, `async` ones on one event loop."""

from __future__ import annotations

import asyncio
import inspect
import json
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from stoker.engine.runtime.membership import Lease
from stoker.engine.runtime.pool import FairPool
from stoker.plugin import Context, Failure, Ready, Resize, ResourceType, Retry
from stoker.status import Method
from stoker.store.errors import Outage

_DOUBT_SECONDS = 0.05
_ENCODER = json.JSONEncoder(allow_nan=False)


@dataclass(eq=False)
class Call:
    """One method of one resource, with all that it needs and, afterwards, all that it said."""

    kind: ResourceType
    method: Method
    context: Context
    args: tuple[Any, ...]
    find_first: bool = False
    """An earlier create may have made something whose id was never stored."""
    notes: list[str] = field(default_factory=list)
    resizes: list[tuple[str, Resize]] = field(default_factory=list)
    lease: Lease | None = None
    """What a pass makes it by. It is checked at the last moment."""
    answer: Any = None
    error: Exception | None = None


class Interrupted(Retry):
    """The call needed Stoker's own database, and that was away."""

    def __init__(self, cause: Outage) -> None:
        super().__init__("Stoker's database is out of reach")
        self.cause = cause


Then = Callable[[Call], None]


class Caller:
    def __init__(self, count: Callable[[Call], None] = lambda call: None) -> None:
        self._pool, self._loop, self._count = FairPool(), asyncio.new_event_loop(), count
        threading.Thread(target=self._loop.run_forever, name="stoker-calls", daemon=True).start()

    def start(self, call: Call, then: Then, root_id: str) -> None:
        def found() -> None:
            call.context.id, call.answer = call.answer, None
            parts = call.method == Method.DELETE and call.kind.has_parts
            exists = call.context.id is not None
            if call.error is None and (exists or call.method == Method.CREATE or parts):
                return self._invoke(call, call.method, call.args, root_id, finished)
            call.answer = Ready()  # nothing was made, so there is nothing to undo
            return finished()

        def finished() -> None:
            self._count(call)
            then(call)

        if call.find_first:
            self._invoke(call, Method.FIND, call.args[:1], root_id, found)
        else:
            self._invoke(call, call.method, call.args, root_id, finished)

    def run(self, call: Call) -> Call:
        """Make a call and wait for it. A plain method's is made on this thread."""
        method = getattr(call.kind, call.method)
        if not call.kind.virtual and inspect.iscoroutinefunction(method):
            asyncio.run_coroutine_threadsafe(_await(call, method, call.args), self._loop).result()
        else:
            _make(call, method, call.args)
        return call

    def close(self) -> None:
        self._pool.close()
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _invoke(
        self, call: Call, name: str, args: tuple[Any, ...], root_id: str, then: Callable[[], None]
    ) -> None:
        def job() -> None:
            _make(call, method, args)
            then()

        method = getattr(call.kind, name)
        if inspect.iscoroutinefunction(method):
            future = asyncio.run_coroutine_threadsafe(_await(call, method, args), self._loop)
            future.add_done_callback(lambda _: then())
        else:
            self._pool.submit(root_id, job)


def _make(call: Call, method: Callable[..., Any], args: tuple[Any, ...]) -> None:
    while call.lease and call.lease.in_doubt:
        time.sleep(_DOUBT_SECONDS)
    try:
        _check_lease(call)
        call.answer = method(call.context, *args)
    except (Exception, SystemExit) as error:
        _fail(call, error)


async def _await(call: Call, method: Callable[..., Any], args: tuple[Any, ...]) -> None:
    while call.lease and call.lease.in_doubt:
        await asyncio.sleep(_DOUBT_SECONDS)
    try:
        _check_lease(call)
        call.answer = await method(call.context, *args)
    except (Exception, SystemExit) as error:
        _fail(call, error)


def _check_lease(call: Call) -> None:
    if call.lease and call.lease.lost:
        raise Retry("the stack has passed to another server")


def _fail(call: Call, error: Exception | SystemExit) -> None:
    if isinstance(error, SystemExit):  # a library's idea of an error must not end the thread
        call.error = Failure(f"the resource type tried to exit: {error}")
    else:
        call.error = Interrupted(error) if isinstance(error, Outage) else error


def copied(data: Any) -> Any:
    """A copy that shares nothing, and is JSON data. Raises TypeError or ValueError."""
    if type(data) is dict and all(type(k) is type(v) is str for k, v in data.items()):
        return dict(data)
    return json.loads(_ENCODER.encode(data)) if data else {}
