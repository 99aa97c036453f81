"""One pass over one root stack: do all that can be done, commit it, and say when to come back."""

from __future__ import annotations

import contextlib
import queue
import threading
import time
from collections.abc import Callable

from stoker.engine.actions import Actions
from stoker.engine.calls import Call
from stoker.engine.inbox import Inbox, late_result
from stoker.engine.operations import Running
from stoker.engine.runtime import Runtime
from stoker.engine.services import Surroundings
from stoker.engine.starting import start_rollback
from stoker.engine.state import State
from stoker.graph.blueprint import Blueprint
from stoker.store import steering
from stoker.store.errors import Fenced
from stoker.store.records import COMPLETE, FAILED, Message, Operation, Root, Stack
from stoker.store.steering import Batch
from stoker.store.transaction import Transaction

_BATCH_SECONDS = 0.25
"""How long a pass works between commits, and so how soon it notices a newer operation."""
_LINGER_SECONDS = 0.2
"""A wait this short costs less than a new pass."""
_POLL_SECONDS = 1.0


class LiveStack:
    """A root stack in memory. It is kept from pass to pass, while no other process writes."""

    def __init__(
        self, runtime: Runtime, tx: Transaction, root: Root, blueprint: Callable[[str], Blueprint]
    ) -> None:
        self.database, self.root_id, self.epoch = runtime.database, root.id, root.epoch
        self.state = State.load(tx, root.id)
        self._blueprint = blueprint
        self._returned: queue.SimpleQueue[Call | None] = queue.SimpleQueue()
        self._actions = Actions(Surroundings(runtime, self.state, root.cloud), self._returned)
        self._inbox = Inbox(self._actions)
        self._messages: list[Message] = []
        self._running = self._resume(tx, root)
        self._news = False

    def poke(self) -> None:
        """Have a pass that is waiting for calls look at the store. Any thread may call this."""
        self._returned.put(None)

    def catch_up(self, tx: Transaction, root: Root) -> None:
        """Learn of a newer operation, and of messages."""
        self.epoch = root.epoch
        if root.operation_id != self._running.operation.id:
            self._running, self._news = self._resume(tx, root), True
        self._messages = steering.unanswered(tx, root.id)

    def run(self, stopping: threading.Event) -> float | None:
        """Returns when the next pass is due. Raises Fenced."""
        while True:
            self._news = False
            self._running.check_deadline()
            self._inbox.read(self._messages)
            more = self._work()
            due = self._next_due()
            soon = due is not None and due < time.time() + _LINGER_SECONDS
            last = not (more or soon or self._actions.in_flight)
            self._commit(due if last else None)
            self._actions.send()
            if stopping.is_set() and not self._actions.in_flight:
                return due
            if more or self._news or self._inbox.read(self._messages):
                continue
            if last:
                return due
            self._wait(due)

    def hand_over(self) -> list[Message]:
        """After being fenced: wait for the calls under way, so that their results are not lost."""
        calls = {call: instance for instance, call in self._actions.unrecorded()}
        results = [(i, c) for c, i in calls.items()]
        while calls:
            calls.pop(self._returned.get(), None)  # type: ignore[arg-type]
        return [late_result(i, c) for i, c in results if c.method == "create" and c.context.id]

    def _work(self) -> bool:
        until = time.monotonic() + _BATCH_SECONDS
        with contextlib.suppress(queue.Empty):
            while True:
                self._receive(self._returned.get_nowait())
        # The operation goes first, since it may give up an action that is due.
        more = self._running.advance(until)
        self._actions.run_due()
        return self._running.advance(until) or more

    def _wait(self, due: float | None) -> None:
        seconds = _POLL_SECONDS if due is None else min(_POLL_SECONDS, due - time.time())
        with contextlib.suppress(queue.Empty):
            self._receive(self._returned.get(timeout=max(seconds, 0)))

    def _receive(self, call: Call | None) -> None:
        if call is not None:
            self._actions.receive(call)

    def _next_due(self) -> float | None:
        due, deadline = self._actions.next_due(), self._running.operation.deadline
        if due is None:
            return deadline if self._running.active else None
        return min(due, deadline) if deadline > time.time() else due

    def _commit(self, next_due: float | None) -> None:
        state, running = self.state, self._running
        writes = state.batch or next_due is not None
        with self.database.writing() if writes else self.database.reading() as tx:
            root = steering.owned_root(tx, self.root_id, self.epoch)
            ours = root.operation_id == running.operation.id
            if not ours:
                _leave_root_alone(state)
            steering.write(tx, state.batch)
            if ours and running.just_ended:
                self._conclude(tx, root, running.operation)
            if next_due is not None or (ours and running.just_ended):
                root.next_due = next_due
                tx.update([root])
            self.catch_up(tx, root)
        running.just_ended, state.batch = False, Batch()

    def _conclude(self, tx: Transaction, root: Root, operation: Operation) -> None:
        tx.update([operation])
        if operation.status == COMPLETE and operation.revision_id is not None:
            root.good_revision_id = operation.revision_id
        elif operation.status == FAILED and operation.rollback:
            start_rollback(tx, self.state.root, root)

    def _resume(self, tx: Transaction, root: Root) -> Running:
        operation, stack = tx.get(Operation, root.operation_id), tx.get(Stack, root.id)
        if operation is None or stack is None:
            raise Fenced
        self.state.replace_root(stack)
        return Running(operation, self._actions, self._blueprint)


def _leave_root_alone(state: State) -> None:
    """A newer request has written the root stack's record, and that must stand."""
    root, batch = state.root, state.batch
    batch.changed.pop(root, None)
    batch.events = [e for e in batch.events if (e.stack_id, e.shown_id) != (root.id, root.id)]
