"""Polling idle stacks for drift, many at a time and with no pass. One that differs gets a pass.

Nothing that is seen here is stored. The pass polls again, since only a pass may write.

A project's stacks on a remote cloud are polled at the same moments, so that they can share reads.
"""

from __future__ import annotations

import functools
import logging
import math
import queue
import random
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field

from stoker.engine.actions.context import StackContext
from stoker.engine.actions.services import prepare
from stoker.engine.reconcile.inbox import OBSERVE
from stoker.engine.runtime import clock
from stoker.engine.runtime.calls import Call
from stoker.engine.runtime.periodic import PeriodicTask
from stoker.engine.runtime.process import Runtime
from stoker.engine.state import drift
from stoker.engine.state.stack import State
from stoker.instance import Instance
from stoker.status import Method
from stoker.store import polls
from stoker.store.records import Message
from stoker.store.transaction import Transaction

logger = logging.getLogger(__name__)

_AT_ONCE = 400
_SLOW_SECONDS = 5.0
"""A stack whose poll has taken this long gives up its place, so that others are still polled."""
_CLAIM_SECONDS = 120.0
"""After this long, another server takes over a poll whose server has died."""
_LONGEST_SLEEP = 5.0
_GATHER = 0.02
"""The share of its interval by which a poll may be late, so that it is made with others."""
_PERIOD = 0.95
"""The share of its interval after which a project is polled again, which leaves room to be late."""


@dataclass
class _Poll:
    root_id: str
    claimed: float
    next_at: float = math.inf
    calls: list[tuple[Instance, Call]] = field(default_factory=list)
    returned: list[Call] = field(default_factory=list)
    changed: bool = False


def _next_for(project: str, interval: float, now: float) -> float:
    """The project's next moment. Every server finds the same, and projects are spread evenly."""
    period = interval * _PERIOD
    phase = period * zlib.crc32(project.encode()) / 2**32
    return phase + period * math.floor((now - phase) / period + 1.001)


class DriftPoller:
    def __init__(self, runtime: Runtime, wake: Callable[[Transaction, str], None]) -> None:
        self._runtime, self._database, self._wake = runtime, runtime.database, wake
        self.task = PeriodicTask("drift poller", self._poll_due)
        self._finished: queue.SimpleQueue[_Poll] = queue.SimpleQueue()
        self._under_way: dict[str, float] = {}
        self._schedules: dict[str, dict[float, float]] = {}
        """When each interval is next due, for the stacks that have several."""
        self._shortest = self._sleeps_until = math.inf

    def expect(self, moment: float) -> None:
        if moment < self._sleeps_until:
            self.task.wake()

    def _poll_due(self) -> float:
        self._sleeps_until, host = math.inf, self._runtime.membership.host
        self._record()
        with self._database.reading() as tx:
            upcoming = polls.next_due(tx, host)
        now = clock.now()
        room = _AT_ONCE - sum(began > now - _SLOW_SECONDS for began in self._under_way.values())
        if upcoming is not None and upcoming <= now and room:
            self._shortest = math.inf
            with self._database.writing(None) as tx:
                claimed = polls.claim(tx, host, now, room, now + _CLAIM_SECONDS)
            with self._database.reading() as tx:
                polls.fill(tx, claimed)
            asked_at = time.monotonic()
            for root_id in claimed.keys() - self._under_way.keys():
                self._begin(_Poll(root_id, now + _CLAIM_SECONDS), claimed[root_id], asked_at)
            if len(claimed) == room:
                return _GATHER
        gather = min(0.5, max(0.01, self._shortest * _GATHER))
        idle = 0 if self._under_way else (upcoming or math.inf) - clock.now()
        seconds = min(_LONGEST_SLEEP, max(gather, idle))
        self._sleeps_until = clock.now() + seconds
        return seconds

    def _begin(self, poll: _Poll, idle: polls.IdleStack, asked_at: float) -> None:
        root = next((stack for stack in idle.stacks if stack.id == poll.root_id), None)
        if root is None:
            return
        state = State(root, idle.stacks, idle.instances)
        context = StackContext(self._runtime, state, idle.cloud)
        due = self._due(poll, state, together=idle.cloud != "local")
        self._under_way[poll.root_id] = clock.now()
        try:
            for instance in idle.instances:
                if instance.spec.poll_interval in due and drift.is_observable(instance):
                    poll.calls.append((instance, prepare(context, instance, Method.OBSERVE)[0]))
        except Exception:  # a pass will get the same error, and report it
            poll.changed, poll.calls = True, []
        if not poll.calls:
            self._finished.put(poll)
        returned = functools.partial(self._returned, poll)
        for _, call in poll.calls:
            call.context.asked_at = asked_at
            if call.kind.virtual:
                returned(self._runtime.caller.run(call, poll.root_id))
            else:
                self._runtime.caller.start(call, returned, poll.root_id)

    def _due(self, poll: _Poll, state: State, *, together: bool) -> set[float]:
        now, known = clock.now(), self._schedules.pop(poll.root_id, {})
        schedule = {interval: known.get(interval, 0.0) for interval in state.intervals}
        due = {interval for interval, moment in schedule.items() if moment <= now}
        for interval in due:
            scattered = now + interval * random.uniform(0.9, 0.97)
            schedule[interval] = (
                _next_for(state.root.project_id, interval, now) if together else scattered
            )
        poll.next_at = min(schedule.values(), default=now + _CLAIM_SECONDS)
        self._shortest = min([self._shortest, *schedule])
        if len(schedule) > 1:
            self._schedules[poll.root_id] = schedule
        return due

    def _returned(self, poll: _Poll, call: Call) -> None:
        poll.returned.append(call)
        if len(poll.returned) == len(poll.calls) and poll.returned[-1] is call:
            self._finished.put(poll)

    def _record(self) -> None:
        over = [self._finished.get() for _ in range(self._finished.qsize())]
        for poll in over:
            del self._under_way[poll.root_id]
        idle: dict[float, dict[str, float]] = {}
        for poll in over:
            if poll.changed or not all(drift.is_as_stored(*each) for each in poll.calls):
                with self._database.writing(poll.root_id) as tx:
                    tx.insert([Message(root_id=poll.root_id, kind=OBSERVE, instance_id="")])
                    self._wake(tx, poll.root_id)
            else:
                idle.setdefault(poll.claimed, {})[poll.root_id] = poll.next_at
        for claimed, moments in idle.items():
            with self._database.writing(None) as tx:
                polls.put_off(tx, moments, claimed=claimed)
