"""The calls that one root stack has under way, from the commit before each until it returns."""

from __future__ import annotations

import dataclasses
import functools
import queue
from collections.abc import Callable
from typing import NamedTuple

from stoker.engine.actions.context import StackContext
from stoker.engine.actions.orphans import late_result
from stoker.engine.actions.services import StackServices
from stoker.engine.runtime.calls import Call
from stoker.engine.runtime.membership import Lease
from stoker.instance import Instance
from stoker.status import Method
from stoker.store.records import Message

Finished = Callable[[Call], None]
Post = Callable[[list[Message]], None]


class Pending(NamedTuple):
    instance: Instance
    services: StackServices
    finished: Finished
    stores: bool = True
    """What the call does to its context is stored."""


class InFlight:
    def __init__(self, context: StackContext, post: Post) -> None:
        """`post` leaves messages for one stack's next pass. Any thread may call it."""
        self.returned: queue.SimpleQueue[Call | None] = queue.SimpleQueue()
        self.pending: dict[Call, Pending] = {}
        self.by_instance: dict[str, Call] = {}
        self._context, self.post = context, post
        self._unsent: list[Call] = []
        self._uncommitted: list[tuple[Instance, Call]] = []

    @property
    def sent(self) -> set[Call]:
        return self.pending.keys() - self._unsent

    def add(self, call: Call, pending: Pending) -> None:
        self.pending[call], self.by_instance[pending.instance.id] = pending, call
        self._unsent.append(call)

    def send(self, lease: Lease) -> None:
        """Start the calls that have been added. Their intents must have been committed."""
        if not self._unsent:
            return
        frozen = dataclasses.replace(self._context, state=self._context.state.snapshot())
        for call in self._unsent:
            instance, services, *_ = self.pending[call]
            call.lease, services.context = lease, frozen
            if call.method == Method.CREATE and instance.physical_id is None:
                copy = frozen.state.instances[instance.id]
                call.on_late = functools.partial(self._report, [(copy, call)])
            frozen.runtime.caller.start(call, self.returned.put, instance.root_id)
        self._unsent.clear()

    def take(self, call: Call) -> Pending:
        pending = self.pending.pop(call)
        self.by_instance.pop(pending.instance.id, None)
        if call.on_late:
            self._uncommitted.append((pending.instance, call))
        return pending

    def committed(self) -> None:
        self._uncommitted.clear()

    def hand_over(self) -> None:
        """After a failed commit, wait for the calls, and report what creates have made."""
        calls = self.sent
        creates = [(self.pending[call].instance, call) for call in calls if call.on_late]
        while calls:
            calls -= {self.returned.get()}
        self._report([*self._uncommitted, *creates])

    def _report(self, creates: list[tuple[Instance, Call]]) -> None:
        self.post([late_result(instance, call) for instance, call in creates if call.context.id])
