"""Actions on resources. A started action is a row with its progress and a due time.

Nothing here knows why an action was started, so any later pass can continue it.
"""

from __future__ import annotations

import collections
import heapq
import logging
import queue
import random
import time
import traceback
from collections.abc import Callable
from typing import Any

from stoker.engine.calls import Call, Interrupted, copied
from stoker.engine.membership import Lease
from stoker.engine.services import StackServices
from stoker.engine.strays import leave_tombstone
from stoker.engine.surroundings import Surroundings
from stoker.graph.secrecy import mark_attributes
from stoker.hot.values import marks
from stoker.plugin import Failure, Gone, NotReady, Observed, Ready, Retry
from stoker.plugin.catalog import PluginError
from stoker.store.records import COMPLETE, FAILED, IN_PROGRESS, Instance

logger = logging.getLogger(__name__)

_LONGEST_BACK_OFF = 30.0
_SHORTEST_WAIT = 0.01
_FORMER_IDS = 3
_OF_THE_THING = (
    *("implementation", "physical_id", "shown_id", "reference", "template_metadata", "metadata"),
    *("deletion_policy", "requires", "once_required", "by_operator", "operation_id"),
)

Finished = Callable[[Call], None]


class Actions:
    def __init__(self, around: Surroundings, returned: queue.SimpleQueue[Call | None]) -> None:
        self.around, self.state = around, around.state
        self.ended: collections.deque[Instance] = collections.deque()
        """Instances to look at again."""
        self.failed: list[tuple[Instance, str]] = []
        """Each with the name of the error class that failed it."""
        self.started = 0
        self.needs_host = False
        """The stack has something that only this machine can reach."""
        self._returned = returned
        self._unsent: list[Call] = []
        self._made: list[tuple[Instance, Call]] = []
        self._calls: dict[Call, tuple[Instance, StackServices | None, Finished]] = {}
        self._calling: set[str] = set()
        self._due: list[tuple[float, str]] = []
        self._watchers: dict[str, set[str]] = {}
        # Who watches whom is not stored, so each wait looks once more and says so again.
        for instance in self.pending():
            self._schedule(instance, instance.due if instance.retries else 0)

    def pending(self) -> list[Instance]:
        return [i for i in self.state.troubled() if i.method is not None]

    @property
    def in_flight(self) -> bool:
        return bool(self._calls)

    def calling(self, instance: Instance) -> bool:
        """Whether a call is under way. Until it returns, the instance must be left alone."""
        return instance.id in self._calling

    def next_due(self) -> float | None:
        while self._due:
            due, instance_id = self._due[0]
            instance = self.state.instances.get(instance_id)
            if instance and instance.method and instance.due == due and not self.calling(instance):
                return due
            heapq.heappop(self._due)
        return None

    def start(
        self, instance: Instance, action: str, method: str, operation_id: str, reason: str = ""
    ) -> None:
        """A virtual type's action may be over when this returns. Others' wait for `send`."""
        instance.method, instance.acted_by = method, operation_id
        instance.started_at = instance.due = time.time()
        instance.retries, instance.progress = 0, {}
        whole = instance.action not in ("CREATE", "ADOPT") or instance.status == COMPLETE
        instance.intact = method == "delete" and (
            instance.intact if instance.action == action else whole
        )
        self.started += 1
        self._continue(instance, announce=(action, reason))

    def run_due(self) -> None:
        now = time.time()
        while (due := self.next_due()) is not None and due <= now:
            self._continue(self.state.instances[heapq.heappop(self._due)[1]])

    def wake(self, instance: Instance) -> None:
        """Let an instance that waits, and those that watch it, look again at once."""
        for instance_id in (instance.id, *self._watchers.pop(instance.id, ())):
            waiting = self.state.instances.get(instance_id)
            if waiting and waiting.method:
                self._schedule(waiting, 0)

    def abandon(self, instance: Instance, reason: str) -> None:
        """Stop waiting for an action. A call under way is still recorded when it returns."""
        self.state.abort(instance, reason)

    def call(self, instance: Instance, method: str, finished: Finished, *more: Any) -> None:
        """Call a method that is no action, such as `signal`."""
        call, services = self.around.prepare(instance, method, *more)
        self._dispatch(instance, call, services, finished)

    def look(self, instance: Instance, finished: Finished) -> None:
        """Call `observe`, and store nothing."""
        self._dispatch(instance, self.around.prepare(instance, "observe")[0], None, finished)

    def committed(self) -> None:
        self._made.clear()

    def send(self, lease: Lease) -> None:
        """Start the calls that are waiting. Their intents must have been committed."""
        for call in self._unsent:
            call.lease = lease
            self.around.runtime.caller.start(call, self._returned.put, self.state.root.id)
        self._unsent.clear()

    def receive(self, call: Call) -> None:
        if call in self._calls:
            instance, services, finished = self._calls.pop(call)
            self._calling.discard(instance.id)
            if call.method == "create" and instance.physical_id is None and not call.kind.virtual:
                self._made.append((instance, call))
            if services:
                self._absorb(instance, call, services)
            finished(call)
            if instance.method and instance.due is not None:
                self._schedule(instance, instance.due)
            self.ended.append(instance)

    def sent(self) -> dict[Call, Instance]:
        """The calls that have not been received."""
        unsent = set(self._unsent)
        return {call: about[0] for call, about in self._calls.items() if call not in unsent}

    def uncommitted_creates(self) -> list[tuple[Instance, Call]]:
        """Those that may have made something whose id is not stored."""
        under_way = ((instance, call) for call, instance in self.sent().items())
        fresh = [
            (i, call) for i, call in under_way if call.method == "create" and not i.physical_id
        ]
        return [*self._made, *fresh]

    def _continue(self, instance: Instance, announce: tuple[str, str] | None = None) -> None:
        method = instance.method or ""
        try:
            call, services = self.around.prepare(instance, method)
        except PluginError as error:
            instance.action = announce[0] if announce else instance.action
            self._end(instance, FAILED, str(error))
            self.ended.append(instance)
            return
        call.find_first = instance.may_exist and instance.physical_id is None
        instance.sent_again |= call.find_first
        instance.may_exist |= method == "create" and not call.kind.virtual
        if announce:
            self.state.move(instance, announce[0], IN_PROGRESS, announce[1])
        self._dispatch(instance, call, services, lambda call: self._conclude(instance, call))

    def _dispatch(
        self, instance: Instance, call: Call, services: StackServices | None, finished: Finished
    ) -> None:
        self._calls[call] = instance, services, finished
        if call.kind.virtual:
            if isinstance(outage := self.around.runtime.caller.run(call).error, Interrupted):
                del self._calls[call]
                raise outage.cause  # or a signal would be refused for it
            self.receive(call)
        else:
            self.needs_host = self.needs_host or self.around.is_on_this_machine(instance)
            self._calling.add(instance.id)
            self._unsent.append(call)

    def _absorb(self, instance: Instance, call: Call, services: StackServices) -> None:
        """Store what a call did to its context, however it ended."""
        context, state = call.context, self.state
        if context.id is not None and str(context.id) != instance.physical_id:
            if call.method == "update" and call.kind.update_may_replace:
                self._set_aside(instance)
            if instance.sent_again and instance.physical_id:
                instance.former_ids = [*instance.former_ids, instance.physical_id][:_FORMER_IDS]
            instance.physical_id = str(context.id)
            secret = marks(instance.properties).secret
            instance.shown_id = state.safe(instance.physical_id, instance if secret else None)
        try:
            instance.data, instance.progress = copied(context.data), copied(context.progress)
            instance.metadata = copied(context.metadata)
            if isinstance(call.answer, Ready | Observed) and call.answer.attributes:
                attributes = copied(dict(call.answer.attributes))
                instance.attributes |= mark_attributes(
                    call.kind, instance.properties, attributes, call.answer.secrets
                )
        except (TypeError, ValueError, RecursionError) as error:
            call.error = call.error or Failure(f"the type gave what cannot be stored: {error}")
        name = call.kind.reference
        instance.reference = instance.attributes.get(name) if name else instance.physical_id
        if not name and instance.shown_id != (instance.physical_id or ""):
            instance.reference = state.scrubber.mark(instance.reference)
        state.remember(instance)
        state.save(instance)
        state.batch.documents.update(services.documents)
        for other in services.watched:
            self._watchers.setdefault(other, set()).add(instance.id)
        for note in call.notes:
            state.note(instance, note)

    def _set_aside(self, instance: Instance) -> None:
        """Keep what an update has replaced, for the clean-up to delete or a rollback to use."""
        old = self.state.add(instance.stack_id, instance.name, instance.type)
        same = {name: getattr(instance, name) for name in _OF_THE_THING}
        vars(old).update(same, properties=instance.previous or instance.properties, action="CREATE")
        old.attributes, instance.attributes = instance.attributes, {}
        self.state.make_current(instance)

    def _conclude(self, instance: Instance, call: Call) -> None:
        abandoned = instance.method is None
        match call.error or call.answer:
            case Ready() | Observed(error=None, stopped=None):
                self._succeed(instance, call.method)
            case _ if abandoned:
                pass
            case NotReady(seconds, reason):
                self._wait(instance, max(seconds, _SHORTEST_WAIT), reason)
                instance.retries = 0
            case Retry() as error:
                back_off = min(_LONGEST_BACK_OFF, 0.5 * 2 ** min(instance.retries, 10))
                self._wait(instance, back_off * random.uniform(0.7, 1), f"retrying: {error}")
                instance.retries += 1
            case Gone():
                what = f"Resource {instance.physical_id} ({instance.type})"
                instance.drift = {"gone": True}
                self._end(instance, FAILED, f"{what} can not be found.")
            case Observed(error=problem, stopped=how):
                said = self.state.safe(str(problem or how), instance)
                instance.drift = {"error" if problem else "stopped": said}
                self._end(instance, FAILED, said)
            case Exception() as error:
                refused = isinstance(error, Failure) and error.untouched
                instance.intact = instance.intact and refused
                self._end(instance, FAILED, self.explain(instance, call, error), _label(error))
            case answer:
                self._end(instance, FAILED, f"{call.method} answered {type(answer).__name__}")

    def explain(self, instance: Instance, call: Call, error: Exception) -> str:
        if isinstance(error, NotImplementedError):
            return f"{instance.implementation} lacks a method that {call.method} needs"
        if not isinstance(error, Failure | Retry):
            trace = self.state.safe("".join(traceback.format_exception(error)), instance)
            logger.warning("%s of %s failed:\n%s", call.method, instance.name, trace)
        return str(error) or type(error).__name__

    def _succeed(self, instance: Instance, method: str) -> None:
        if method == "update":
            instance.previous = None
            instance.drift = {k: v for k, v in instance.drift.items() if k != "properties"}
        elif method in ("observe", "resume", "restart"):
            instance.drift = {k: v for k, v in instance.drift.items() if k == "properties"}
        elif method == "restore":
            instance.released = False
        instance.failures, instance.intact = 0, False
        self._end(instance, COMPLETE)
        if method == "delete" and instance.sent_again:
            leave_tombstone(self.state, instance)
        if method == "delete" and (instance.hooks or instance.webhooks):  # for post-delete
            instance.physical_id, instance.may_exist = None, False
        elif method == "delete":
            self.state.remove(instance)

    def _end(self, instance: Instance, status: str, reason: str = "", label: str = "") -> None:
        instance.method, instance.due, instance.started_at = None, None, None
        instance.retries, instance.progress = 0, {}
        self.state.move(instance, instance.action, status, reason)
        if status == FAILED:
            self.failed.append((instance, label))

    def _wait(self, instance: Instance, seconds: float, reason: str) -> None:
        instance.due = time.time() + seconds
        if reason and (reason := self.state.safe(reason, instance)) != instance.reason:
            instance.reason = reason
            self.state.note(instance, reason)

    def _schedule(self, instance: Instance, due: float | None) -> None:
        instance.due = due or 0.0
        heapq.heappush(self._due, (instance.due, instance.id))


def _label(error: Exception | None) -> str:
    """Heat puts an error's class before its text. Ours say all that they mean in the text."""
    plain = error is None or isinstance(error, Failure | Retry | NotImplementedError)
    return "" if plain else type(error).__name__
