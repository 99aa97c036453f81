"""Running passes, one at a time for each stack, and waking the stacks that are due."""

from __future__ import annotations

import collections
import contextlib
import logging
import threading
import time
import traceback
import weakref
from collections.abc import Callable
from typing import Protocol

from stoker.engine.courier import Courier
from stoker.engine.outside import forget_old_mailboxes
from stoker.engine.passes import LiveStack
from stoker.engine.runtime import Runtime
from stoker.engine.state import stack_event
from stoker.engine.trusts import Revoker
from stoker.graph.blueprint import Blueprint, Bundle
from stoker.store import steering
from stoker.store.errors import Fenced
from stoker.store.records import FAILED, IN_PROGRESS, Operation, Revision, Root, Stack
from stoker.store.transaction import Transaction

logger = logging.getLogger(__name__)

_MOST_CACHED_STACKS = 200
_MOST_CACHED_INSTANCES = 50_000
_MOST_BLUEPRINTS = 32
_LOST_SECONDS = 60.0
"""A pass that was queued this long ago, and has not started, is queued again."""
_TIDY_SECONDS = 60.0
_CRASH_PAUSES = (0.5, 2.0, 5.0)
"""Between the tries of a pass that raises. After the last, its operation fails."""


class Dispatcher(Protocol):
    def start(self, run_pass: Callable[[str], None]) -> None: ...

    def enqueue(self, tx: Transaction, root_id: str) -> None:
        """Queue a pass, if and only if the transaction commits."""

    def tidy(self) -> None: ...

    def stop(self) -> None: ...


class Worker:
    def __init__(self, runtime: Runtime, dispatcher: Dispatcher) -> None:
        self.runtime, self._dispatcher, self._database = runtime, dispatcher, runtime.database
        self._lock = threading.Lock()
        self._turns: weakref.WeakValueDictionary[str, threading.Lock] = (
            weakref.WeakValueDictionary()
        )
        self._running: dict[str, LiveStack] = {}
        self._cached: collections.OrderedDict[str, LiveStack] = collections.OrderedDict()
        self._blueprints: dict[str, Blueprint] = {}
        self._stopping, self._alarm_changed = threading.Event(), threading.Event()
        self._courier = Courier(runtime, self.wake)
        self._revoker = Revoker(runtime)
        self._clock = threading.Thread(target=self._keep_time, name="stoker-clock", daemon=True)

    def start(self) -> None:
        self._dispatcher.start(self.run_pass)
        with self._database.writing() as tx:
            for root_id in steering.interrupted(tx):
                self.wake(tx, root_id, lost_before=time.time())
        self._clock.start()
        self._courier.start()
        self._revoker.start()

    def stop(self, patience: float = 10.0) -> None:
        """Give the calls under way some time to be recorded. What is left goes on at next start."""
        self._stopping.set()
        self._alarm_changed.set()
        deadline = time.monotonic() + patience
        while (running := list(self._running.values())) and time.monotonic() < deadline:
            for live in running:
                live.poke()
            time.sleep(0.02)
        self._clock.join()
        self._courier.stop()
        self._revoker.stop()
        self._dispatcher.stop()

    def wake(self, tx: Transaction, root_id: str, lost_before: float | None = None) -> None:
        """Make sure that a pass will see what this transaction writes."""
        now = time.time()
        if steering.mark_queued(tx, root_id, now, lost_before or now - _LOST_SECONDS):
            self._dispatcher.enqueue(tx, root_id)
        tx.after_commit.append(lambda: self._poke(root_id))

    def offer(self, revision_id: str, blueprint: Blueprint) -> None:
        """Spare the first pass of a revision from parsing its files again."""
        with self._lock:
            self._blueprints[revision_id] = blueprint
            if len(self._blueprints) > _MOST_BLUEPRINTS:
                del self._blueprints[next(iter(self._blueprints))]

    def run_pass(self, root_id: str) -> None:
        with self._lock:
            turn = self._turns.setdefault(root_id, threading.Lock())
        with turn:
            for pause in (*_CRASH_PAUSES, None):
                try:
                    return None if self._stopping.is_set() else self._one_pass(root_id)
                except Exception as error:
                    live = self._running.get(root_id)
                    trace = "".join(traceback.format_exception(error))
                    logger.error("a pass failed: %s", live.state.safe(trace) if live else trace)
                    self._hand_over(live)
                    if pause is None:
                        self._give_up(root_id, error)
                finally:
                    self._running.pop(root_id, None)
                self._stopping.wait(pause or 0)
        return None

    def _one_pass(self, root_id: str) -> None:
        with self._lock:
            live = self._cached.pop(root_id, None)
        with self._database.writing() as tx:
            root = steering.begin_pass(tx, root_id, time.time() + _LOST_SECONDS)
        if root is None:
            return
        try:
            with self._database.reading() as tx:
                root = steering.owned_root(tx, root_id, root.epoch)
                if live is None or live.epoch != root.epoch - 1:
                    live = LiveStack(self.runtime, tx, root, self._blueprint)
                live.catch_up(tx, root)
            self._running[root_id] = live
            if live.run(self._stopping) is not None:
                self._alarm_changed.set()
        except Fenced:
            self._hand_over(self._running.get(root_id))
        else:
            self._keep(live)

    def _hand_over(self, live: LiveStack | None) -> None:
        if live and (results := live.hand_over()):
            # If this fails too, `find` recovers what was made.
            with contextlib.suppress(Exception), self._database.writing() as tx:
                tx.insert(results)
                self.wake(tx, live.root_id)

    def _give_up(self, root_id: str, error: Exception) -> None:
        """A pass that keeps failing must not leave its stack in progress for ever."""
        try:
            with self._database.writing() as tx:
                root, stack = tx.get(Root, root_id), tx.get(Stack, root_id)
                operation = root and tx.get(Operation, root.operation_id)
                if root and stack and operation and operation.status == IN_PROGRESS:
                    operation.status = stack.status = FAILED
                    stack.reason = f"Stoker met an error ({type(error).__name__}): see its log"
                    root.health = "failing"
                    tx.update([root])
                    tx.update([operation])
                    tx.update([stack])
                    tx.insert([stack_event(stack)])
        except Exception:
            logger.exception("the database cannot be written; trying again later")
            later = threading.Timer(_CRASH_PAUSES[-1], self.run_pass, [root_id])
            later.daemon = True
            later.start()

    def _keep(self, live: LiveStack) -> None:
        if live.state.root.deleted_at is not None:
            return
        with self._lock:
            self._cached[live.root_id] = live
            size = sum(len(cached.state.instances) for cached in self._cached.values())
            while len(self._cached) > _MOST_CACHED_STACKS or (
                size > _MOST_CACHED_INSTANCES and len(self._cached) > 1
            ):
                size -= len(self._cached.popitem(last=False)[1].state.instances)

    def _blueprint(self, revision_id: str) -> Blueprint:
        with self._lock:
            if revision_id in self._blueprints:
                return self._blueprints.pop(revision_id)
        with self._database.reading() as tx:
            revision = tx.get(Revision, revision_id)
        if revision is None:  # a newer request has taken over, and has queued its own pass
            raise Fenced
        return Blueprint(Bundle(**revision.bundle))

    def _poke(self, root_id: str) -> None:
        if live := self._running.get(root_id):
            live.poke()

    def _keep_time(self) -> None:
        tidied = time.monotonic()
        while not self._stopping.is_set():
            self._alarm_changed.clear()
            try:
                seconds = self._wake_due()
                if time.monotonic() > tidied + _TIDY_SECONDS:
                    tidied = time.monotonic()
                    self._tidy()
            except Exception:
                logger.exception("stacks that are due could not be woken")
                seconds = _CRASH_PAUSES[-1]
            self._alarm_changed.wait(seconds)

    def _wake_due(self) -> float:
        """Returns how long there is nothing to do."""
        now = time.time()
        with self._database.reading() as tx:
            due, upcoming = steering.due(tx, now, now - _LOST_SECONDS), steering.next_due(tx)
        if not due:
            return min(_CRASH_PAUSES[-1], (upcoming or now + _TIDY_SECONDS) - now)
        with self._database.writing() as tx:
            for root_id in due:
                self.wake(tx, root_id)
        return 0

    def _tidy(self) -> None:
        self._dispatcher.tidy()
        with self._database.writing() as tx:
            forget_old_mailboxes(tx)
            steering.forget_answers(tx, time.time() - _TIDY_SECONDS)
