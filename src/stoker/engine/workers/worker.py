"""Running passes, one at a time for each stack, and the periodic tasks beside them."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import logging
import threading
import time
import traceback
import weakref

from stoker.engine.actions.trusts import Revoker
from stoker.engine.reconcile.passes import LiveStack
from stoker.engine.runtime import clock, notifications
from stoker.engine.runtime.membership import BEAT_SECONDS, Lease
from stoker.engine.runtime.periodic import PeriodicTask
from stoker.engine.runtime.process import Runtime
from stoker.engine.state.health import Health
from stoker.engine.state.stack import stack_event
from stoker.engine.workers import retention
from stoker.engine.workers.caches import Blueprints, LiveStacks, Superseded
from stoker.engine.workers.drift_poller import DriftPoller
from stoker.engine.workers.outbox import Outbox
from stoker.engine.workers.scheduler import Dispatcher, Scheduler
from stoker.status import CHECK, FAILED, IN_PROGRESS
from stoker.store import nodes, revisions, scheduling
from stoker.store.errors import Fenced, Outage
from stoker.store.records import Message, Operation, Root, Stack
from stoker.store.transaction import Transaction

logger = logging.getLogger(__name__)

_RETENTION_SECONDS = 60.0
_OUTAGE_PAUSE = 0.5
_CRASH_PAUSES = (0.5, 2.0, 5.0)
"""The pauses between the tries of a pass that raises. After the last, its operation fails."""


class Worker:
    def __init__(self, runtime: Runtime, dispatcher: Dispatcher) -> None:
        self.runtime, self._dispatcher, self._database = runtime, dispatcher, runtime.database
        self._membership, self._scheduler = runtime.membership, Scheduler(runtime, dispatcher)
        self.wake, self.blueprints = self._scheduler.wake, Blueprints(runtime.database)
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._pass_locks: weakref.WeakValueDictionary[str, threading.Lock] = (
            weakref.WeakValueDictionary()
        )
        self._running: dict[str, LiveStack] = {}
        self._cached = LiveStacks()
        self._poller, self._outbox = DriftPoller(runtime, self.wake), Outbox(runtime, self.wake)
        self._heartbeat = PeriodicTask("heartbeat", self._beat, retry=BEAT_SECONDS / 2)
        self._takeover = PeriodicTask("takeover", self._take_over)
        self._someone_left = False
        self._tasks = [self._scheduler.task, self._poller.task, Revoker(runtime).task]
        self._tasks += [
            PeriodicTask("retention", self._purge, retry=_RETENTION_SECONDS),
            self._takeover,
        ]

    def start(self) -> None:
        self._membership.join()
        self._heartbeat.start()
        self._dispatcher.start(self.run_pass, self._membership.host)
        for host in ("", self._membership.host):
            wake = functools.partial(self._dispatcher.wake, host)
            self.runtime.notifications.subscribe(notifications.queued(host), wake)
        threading.Thread(target=self._database.listen, args=[self._stopping], daemon=True).start()
        self._scheduler.take_over(scheduling.interrupted)
        for task in self._tasks:
            task.start()
        self._outbox.start()

    def stop(self, patience: float = 10.0) -> None:
        """Give the calls under way some time to be recorded, and hand over what is left."""
        self._stopping.set()
        deadline = time.monotonic() + patience
        while (running := list(self._running.values())) and time.monotonic() < deadline:
            for live in running:
                live.poke()
            time.sleep(0.02)
        for task in (*self._tasks, self._heartbeat):
            task.stop()
        self._outbox.stop()
        self._dispatcher.stop()
        with contextlib.suppress(Outage):  # the others will then evict it
            self._membership.leave()
            if self._database.backend.shared:
                self._scheduler.take_over(scheduling.queued)

    def run_pass(self, root_id: str) -> None:
        with self._lock:
            pass_lock = self._pass_locks.setdefault(root_id, threading.Lock())
        pauses = iter(_CRASH_PAUSES)
        with pass_lock:
            while not self._stopping.is_set():
                try:
                    return self._one_pass(root_id)
                except Superseded:
                    pause: float | None = 0
                except Fenced:
                    pause = None
                except Outage as error:
                    logger.info("a pass waits, since %s", error, extra={"stack_id": root_id})
                    pause = _OUTAGE_PAUSE
                except Exception as error:
                    self._log_crash(root_id, error)
                    if (pause := next(pauses, None)) is None:
                        self._give_up(root_id, error)
                finally:
                    if live := self._running.get(root_id):
                        live.calls.hand_over()
                    self._running.pop(root_id, None)
                if pause is None:
                    break
                self._stopping.wait(pause)
        return None

    def _one_pass(self, root_id: str) -> None:
        live, lease = self._cached.take(root_id), self._membership.lease
        with self._database.writing(root_id) as tx:
            if (root := self._begin(tx, root_id, lease)) is None:
                return
            if live and live.epoch != root.epoch - 1:
                live = None
            if live:
                live.catch_up(tx, root)
        if live is None:  # loading takes too long to keep others from writing
            with self._database.reading() as tx:
                root = scheduling.owned_root(tx, root_id, root.epoch)
                live = LiveStack(self.runtime, tx, root, self.blueprints.get, self._post)
                live.catch_up(tx, root)
        self._running[root_id] = live
        with (
            self.runtime.notifications.following(notifications.woken(root_id), live.poke),
            self.runtime.metrics.passes.time(),
        ):
            root = live.run(lease, self._stopping)
        self._cached.keep(self._running.pop(root_id))
        if root.next_due is not None:
            self._scheduler.expect(root.next_due)
        if root.next_look is not None:
            self._poller.expect(root.next_look)

    def _begin(self, tx: Transaction, root_id: str, lease: Lease) -> Root | None:
        if root := scheduling.begin_pass(tx, root_id, lease.node):
            return root
        self.wake(tx, root_id, afresh=True)  # for the server that has it
        return None

    def _post(self, messages: list[Message]) -> None:
        """Store messages for one stack's next pass, however long an outage lasts."""
        while messages:
            try:
                with self._database.writing(messages[0].root_id) as tx:
                    tx.insert(messages)
                    return self.wake(tx, messages[0].root_id)
            except Outage:
                if self._stopping.wait(_OUTAGE_PAUSE):
                    break
        return None

    def _log_crash(self, root_id: str, error: Exception) -> None:
        live, trace = self._running.get(root_id), "".join(traceback.format_exception(error))
        told = live.state.safe(trace) if live else trace
        logger.error("a pass failed: %s", told, extra={"stack_id": root_id})

    def _give_up(self, root_id: str, error: Exception) -> None:
        """A pass that keeps failing must leave its stack neither in progress nor called healthy."""
        with contextlib.suppress(Outage), self._database.writing(root_id) as tx:
            root, stack = tx.get(Root, root_id), tx.get(Stack, root_id)
            if root is None or stack is None or root.node != self._membership.lease.node:
                return
            root.node, root.in_pass, root.next_due = None, False, clock.now() + _RETENTION_SECONDS
            operation = tx.get(Operation, root.operation_id)
            why = f"Stoker met an error ({type(error).__name__}): see its log"
            if operation and operation.status == IN_PROGRESS:
                operation.status, stack.status, stack.reason = FAILED, FAILED, why
                revisions.end(tx, operation.revision_id or "", FAILED, why, clock.now())
                tx.update([operation])
                tx.update([stack])
                tx.insert([stack_event(stack)])
            elif root.health != Health.FAILING:
                event = dataclasses.replace(stack_event(stack), action=CHECK, status=FAILED)
                tx.insert([dataclasses.replace(event, reason=f"Health is failing: {why}")])
            root.health = Health.FAILING
            tx.update([root])

    def _beat(self) -> float | None:
        if not self._database.backend.shared:
            return None
        if self._membership.beat():
            self._someone_left = True
            self._takeover.wake()
        return BEAT_SECONDS

    def _take_over(self) -> float:
        """A server that has died may also have taken passes from the queue, and not begun them."""
        someone_left, node = self._someone_left, self._membership.lease.node
        self._scheduler.take_over(*([scheduling.queued] if someone_left else []))
        self._someone_left &= not someone_left
        with self._database.reading() as tx:
            unattended = [
                each for each in scheduling.in_pass_on(tx, node) if each not in self._pass_locks
            ]
        for root_id in unattended:
            with self._database.writing(root_id) as tx:
                root = tx.get(Root, root_id)
                if root and root.in_pass and root_id not in self._pass_locks:
                    scheduling.release(tx, root_id, node)
                    self.wake(tx, root_id)
        return 3 * BEAT_SECONDS

    def _purge(self) -> float:
        if not self._membership.is_leader:
            return 3 * BEAT_SECONDS
        with self._database.reading() as tx:
            living = [node.process for node in nodes.every(tx)]
        retention.purge(self._database, self.runtime.retention)
        self._dispatcher.purge(living)
        return _RETENTION_SECONDS
