"""Calling resource types' methods: plain ones on a pool of threads, `async` ones on one loop.

Every call ends exactly once: with a checked answer, with an error, or at its deadline. A coroutine
is then cancelled. A thread cannot be stopped, so it is left to run, and its answer is dropped.
"""

from __future__ import annotations

import asyncio
import collections
import contextlib
import functools
import inspect
import math
import queue
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from stoker.engine.runtime import clock
from stoker.engine.runtime.answers import checked
from stoker.engine.runtime.membership import Lease
from stoker.engine.runtime.periodic import PeriodicTask
from stoker.engine.runtime.pool import FairPool
from stoker.plugin import Context, Failure, Ready, ResourceType, Retry
from stoker.status import Method
from stoker.store.errors import Outage

_DOUBT_SECONDS = 0.05
_MOST_LOST = 32
"""How many threads one stack may leave behind in one method, before that is called no more."""


@dataclass(eq=False)
class Call:
    """One method of one resource, with all that it needs and, afterwards, all that it said."""

    kind: ResourceType
    method: Method
    context: Context
    args: tuple[Any, ...]
    timeout: float = math.inf
    """The seconds that it may run for. Time in the queue does not count."""
    deadline: float = math.inf
    """When it ends, whether or not it has begun. Lower it to give up the call."""
    withdrawn: bool = False
    """It is not to be made, if it has not begun."""
    began: float | None = None
    find_first: bool = False
    """An earlier create may have made something whose id was never stored."""
    lease: Lease | None = None
    """The server's right to act, which is checked at the last moment."""
    on_late: Callable[[], None] | None = None
    """Called on its thread if it returns after its deadline."""
    answer: Any = None
    error: Exception | None = None


class Interrupted(Retry):
    """The call needed Stoker's own database, and that was out of reach."""

    def __init__(self, cause: Outage) -> None:
        super().__init__("Stoker's database is out of reach")
        self.cause = cause


Then = Callable[[Call], None]


@dataclass(eq=False)
class _Flight:
    call: Call
    then: Then
    owner: str
    pool: FairPool
    cancel: Callable[[], object] = lambda: None
    answer: Any = None
    error: Exception | None = None


class Caller:
    def __init__(self, count: Then = lambda call: None) -> None:
        self._pool, self._inner_pool, self._count = FairPool(), FairPool(), count
        self._loop, self._lock = asyncio.new_event_loop(), threading.Lock()
        self._flights: set[_Flight] = set()
        self._lost: dict[tuple[str, Method], set[_Flight]] = collections.defaultdict(set)
        threading.Thread(target=self._loop.run_forever, name="stoker-calls", daemon=True).start()
        self._watchdog = PeriodicTask("watchdog", self._expire)
        self._watchdog.start()

    def start(self, call: Call, then: Then, root_id: str) -> None:
        self._begin(_Flight(call, then, root_id, self._pool))

    def run(self, call: Call, root_id: str) -> Call:
        """Make a call and wait. A virtual type's is made on this thread, with no deadline."""
        if call.kind.virtual:
            try:
                answer = getattr(call.kind, call.method)(call.context, *call.args)
                call.answer = checked(call.method, call.context, answer)
            except (Exception, SystemExit) as error:
                call.error = _as_outcome(error)
            return call
        returned: queue.SimpleQueue[Call] = queue.SimpleQueue()
        self._begin(_Flight(call, returned.put, root_id, self._inner_pool))  # a call may be asking
        return returned.get()

    def close(self) -> None:
        self._watchdog.stop()
        self._pool.close()
        self._inner_pool.close()
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _begin(self, flight: _Flight) -> None:
        with self._lock:
            self._flights.add(flight)
        self._invoke(flight, Method.FIND if flight.call.find_first else flight.call.method)

    def _invoke(self, flight: _Flight, name: Method) -> None:
        call = flight.call
        method, args = getattr(call.kind, name), call.args[: 1 if name == Method.FIND else None]

        def job() -> None:
            while call.lease and call.lease.in_doubt:
                time.sleep(_DOUBT_SECONDS)
            with _catching(flight):
                self._check(flight)
                flight.answer = checked(name, call.context, method(call.context, *args))
            self._returned(flight, name)

        async def task() -> None:
            while call.lease and call.lease.in_doubt:
                await asyncio.sleep(_DOUBT_SECONDS)
            with _catching(flight):
                self._check(flight)
                flight.answer = checked(name, call.context, await method(call.context, *args))

        if inspect.iscoroutinefunction(method):
            future = asyncio.run_coroutine_threadsafe(task(), self._loop)
            flight.cancel = future.cancel
            future.add_done_callback(lambda _: self._returned(flight, name, future.cancelled()))
        else:
            flight.cancel = functools.partial(flight.pool.give_up, job)
            flight.pool.submit(flight.owner, job)

    def _check(self, flight: _Flight) -> None:
        call = flight.call
        if call.lease and call.lease.lost:
            raise Retry("the stack has passed to another server")
        if len(self._lost.get((flight.owner, call.method), ())) >= _MOST_LOST:
            raise Retry(f"{_MOST_LOST} earlier calls of {call.method} have never returned")
        with self._lock:
            if flight not in self._flights or clock.now() >= _ends_at(call):
                raise _timed_out(call)
            call.began = call.began or clock.now()

    def _returned(self, flight: _Flight, name: Method, cancelled: bool = False) -> None:
        call, key = flight.call, (flight.owner, flight.call.method)
        if cancelled:
            flight.error = Failure(f"{name} was cancelled")
        if name != call.method and flight.error is None and flight in self._flights:
            call.context.id, flight.answer = flight.answer, None
            parts = call.method == Method.DELETE and call.kind.has_parts
            if call.context.id is not None or call.method == Method.CREATE or parts:
                return self._invoke(flight, call.method)
            flight.answer = Ready()  # nothing was made, so there is nothing to undo
        with self._lock:
            in_time = flight in self._flights
            self._flights.discard(flight)
            if key in self._lost:
                self._lost[key].discard(flight)
                if not self._lost[key]:
                    del self._lost[key]
        if in_time:
            self._end(flight, flight.answer, flight.error)
        elif call.on_late and not cancelled:
            call.on_late()
        return None

    def _end(self, flight: _Flight, answer: Any, error: Exception | None) -> None:
        flight.call.answer, flight.call.error = answer, error
        self._count(flight.call)
        flight.then(flight.call)

    def _expire(self) -> float:
        with self._lock:
            now = clock.now()
            late = [each for each in self._flights if now >= _ends_at(each.call)]
            self._flights.difference_update(late)
            for flight in (each for each in late if each.call.began):
                self._lost[flight.owner, flight.call.method].add(flight)
        for flight in late:
            flight.cancel()
            self._end(flight, None, _timed_out(flight.call))
        self._pool.tick()
        self._inner_pool.tick()
        return 0.1 if self._flights else 0.3


def _ends_at(call: Call) -> float:
    if call.began is None:
        return 0 if call.withdrawn else call.deadline
    return min(call.deadline, call.began + call.timeout)


def _timed_out(call: Call) -> Failure:
    if call.began is None:
        return Failure(f"{call.method} timed out before it could be called")
    return Failure(f"{call.method} timed out after {max(0, _ends_at(call) - call.began):.0f} s")


@contextlib.contextmanager
def _catching(flight: _Flight) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        flight.error = _as_outcome(error)


def _as_outcome(error: Exception | SystemExit) -> Exception:
    if isinstance(error, SystemExit):  # a library's idea of an error must not end the thread
        return Failure(f"the resource type tried to exit: {error}")
    return Interrupted(error) if isinstance(error, Outage) else error
