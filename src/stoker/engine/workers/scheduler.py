"""Queueing passes: for a request, when a stack is due, and when its server is gone."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Protocol

from stoker.engine.runtime import clock, notifications
from stoker.engine.runtime.periodic import PeriodicTask
from stoker.engine.runtime.process import Runtime
from stoker.store import scheduling
from stoker.store.transaction import Transaction

_LOST_SECONDS = 20.0
"""A pass that was queued this long ago, and has not started, is queued again."""
_LONGEST_SLEEP = 2.0


class Dispatcher(Protocol):
    def start(self, run_pass: Callable[[str], None], host: str) -> None: ...

    def enqueue(self, tx: Transaction, root_id: str, host: str) -> None:
        """Queue a pass for a host, or with "" for any, if and only if the transaction commits."""

    def wake(self, host: str) -> None:
        """Poll that host's queue now."""

    def purge(self, living: list[str]) -> None:
        """Forget finished passes, and those of processes that are not among the living."""

    def stop(self) -> None: ...


class Scheduler:
    def __init__(self, runtime: Runtime, dispatcher: Dispatcher) -> None:
        self._database, self._membership = runtime.database, runtime.membership
        self._dispatcher = dispatcher
        self.task = PeriodicTask("scheduler", self._wake_due)
        self._sleeps_until = math.inf

    def wake(self, tx: Transaction, root_id: str, *, afresh: bool = False) -> None:
        """Make sure that a pass will see what this transaction writes."""
        now = clock.now()
        tx.lock(root_id)
        host = scheduling.mark_queued(tx, root_id, now, math.inf if afresh else now - _LOST_SECONDS)
        if host is None:
            return tx.announce(notifications.woken(root_id))
        self._dispatcher.enqueue(tx, root_id, host)
        elsewhere = host not in ("", self._membership.host) or self._membership.lease.lost
        return tx.announce(notifications.queued(host), everywhere=elsewhere)

    def expect(self, moment: float) -> None:
        if moment < self._sleeps_until:
            self.task.wake()

    def take_over(self, *more: Callable[[Transaction], list[str]]) -> None:
        """Free and wake the stacks of servers that are gone, and wake those that `more` find."""
        with self._database.reading() as tx:
            orphans, others = scheduling.orphans(tx), {each for find in more for each in find(tx)}
        for root_id, node_id in orphans:
            self.release(root_id, node_id)
        for root_id in others - {root_id for root_id, _ in orphans}:
            with self._database.writing(root_id) as tx:
                self.wake(tx, root_id, afresh=True)

    def release(self, root_id: str, node_id: str) -> None:
        with self._database.writing(root_id) as tx:
            if scheduling.release(tx, root_id, node_id):
                self.wake(tx, root_id)

    def _wake_due(self) -> float:
        self._sleeps_until, now, node = math.inf, clock.now(), self._membership.lease.node
        with self._database.reading() as tx:
            due = scheduling.due(tx, node, now, now - _LOST_SECONDS)
            upcoming = math.inf if due else scheduling.next_due(tx, node) or math.inf
        for start in range(0, len(due), 20):
            with self._database.writing(None) as tx:
                for root_id in sorted(due[start : start + 20]):  # in one order, or two deadlock
                    self.wake(tx, root_id)
        self._sleeps_until = now if due else min(now + _LONGEST_SLEEP, upcoming)
        return self._sleeps_until - now
