"""Looking at calm stacks, many at a time and with no pass. One that has changed is given a pass.

Nothing that is seen here is stored: the pass looks again, since only it may write.
"""

from __future__ import annotations

import functools
import logging
import math
import queue
import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from stoker.engine.actions.context import Surroundings
from stoker.engine.reconcile import observer
from stoker.engine.reconcile.inbox import LOOK
from stoker.engine.runtime.calls import Call
from stoker.engine.runtime.periodic import Chore
from stoker.engine.runtime.process import Runtime
from stoker.engine.state.stack import State
from stoker.store import looks
from stoker.store.records import Instance, Message
from stoker.store.transaction import Transaction

logger = logging.getLogger(__name__)

_AT_ONCE = 400
_CLAIM_SECONDS = 120.0
"""After this, the look of a server that has died is made by another."""
_LONGEST_REST = 5.0
_GATHER = 0.02
"""The share of its interval by which a look may be late, so that it is made with others."""


@dataclass
class _Look:
    root_id: str
    claimed: float
    next_at: float = math.inf
    calls: list[tuple[Instance, Call]] = field(default_factory=list)
    returned: list[Call] = field(default_factory=list)
    changed: bool = False


class Watcher:
    def __init__(self, runtime: Runtime, wake: Callable[[Transaction, str], None]) -> None:
        self._runtime, self._database, self._wake = runtime, runtime.database, wake
        self.chore = Chore("watcher", self._turn)
        self._over: queue.SimpleQueue[_Look] = queue.SimpleQueue()
        self._under_way: set[str] = set()
        self._schedules: dict[str, dict[float, float]] = {}
        """When each interval is next due, for the stacks that have several."""
        self._shortest = self._rests_until = math.inf

    def expect(self, moment: float) -> None:
        if moment < self._rests_until:
            self.chore.hasten()

    def _turn(self) -> float:
        self._rests_until, host = math.inf, self._runtime.membership.host
        self._record()
        with self._database.reading() as tx:
            upcoming = looks.next_look(tx, host)
        now, room = time.time(), _AT_ONCE - len(self._under_way)
        if upcoming is not None and upcoming <= now and room:
            self._shortest = math.inf
            with self._database.writing(None) as tx:
                claimed = looks.claim(tx, host, now, room, now + _CLAIM_SECONDS)
            with self._database.reading() as tx:
                looks.fill(tx, claimed)
            for root_id in claimed.keys() - self._under_way:
                self._begin(_Look(root_id, now + _CLAIM_SECONDS), claimed[root_id])
            if len(claimed) == room:
                return _GATHER
        gather = min(0.5, max(0.01, self._shortest * _GATHER))
        idle = 0 if self._under_way else (upcoming or math.inf) - time.time()
        seconds = min(_LONGEST_REST, max(gather, idle))
        self._rests_until = time.time() + seconds
        return seconds

    def _begin(self, look: _Look, calm: looks.Calm) -> None:
        root = next((stack for stack in calm.stacks if stack.id == look.root_id), None)
        if root is None:
            return
        state = State(root, calm.stacks, calm.instances)
        around, due = Surroundings(self._runtime, state, calm.cloud), self._due(look, state)
        self._under_way.add(look.root_id)
        try:
            for instance in calm.instances:
                if instance.look_every in due and observer.can_be_seen(instance):
                    look.calls.append((instance, around.prepare(instance, "observe")[0]))
        except Exception:  # the pass will meet it too, and say so
            look.changed, look.calls = True, []
        if not look.calls:
            self._over.put(look)
        returned = functools.partial(self._returned, look)
        for _, call in look.calls:
            if call.kind.virtual:
                returned(self._runtime.caller.run(call))
            else:
                self._runtime.caller.start(call, returned, look.root_id)

    def _due(self, look: _Look, state: State) -> set[float]:
        now, known = time.time(), self._schedules.pop(look.root_id, {})
        schedule = {interval: known.get(interval, 0.0) for interval in state.intervals}
        due = {interval for interval, moment in schedule.items() if moment <= now}
        schedule |= {interval: now + interval * random.uniform(0.9, 0.97) for interval in due}
        look.next_at = min(schedule.values(), default=now + _CLAIM_SECONDS)
        self._shortest = min([self._shortest, *schedule])
        if len(schedule) > 1:
            self._schedules[look.root_id] = schedule
        return due

    def _returned(self, look: _Look, call: Call) -> None:
        look.returned.append(call)
        if len(look.returned) == len(look.calls) and look.returned[-1] is call:
            self._over.put(look)

    def _record(self) -> None:
        over = [self._over.get() for _ in range(self._over.qsize())]
        self._under_way -= {look.root_id for look in over}
        calm: dict[float, dict[str, float]] = {}
        for look in over:
            if look.changed or not all(observer.is_as_stored(*each) for each in look.calls):
                with self._database.writing(look.root_id) as tx:
                    tx.insert([Message(root_id=look.root_id, kind=LOOK, instance_id="")])
                    self._wake(tx, look.root_id)
            else:
                calm.setdefault(look.claimed, {})[look.root_id] = look.next_at
        for claimed, moments in calm.items():
            with self._database.writing(None) as tx:
                looks.put_off(tx, moments, claimed=claimed)
