"""Messages for a stack's resources: signals, users' commands, and results that came too late."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from stoker.engine.actions import orphans
from stoker.engine.actions.runner import Actions
from stoker.engine.actions.services import StackServices
from stoker.engine.apply import hooks, scaling, takeover
from stoker.engine.apply.work import BACKGROUND
from stoker.engine.runtime import clock
from stoker.engine.runtime.answers import WrongAnswer
from stoker.engine.runtime.calls import Call
from stoker.engine.state import blocked, drift
from stoker.engine.state.stack import stack_event
from stoker.hot.registry import HOOKS
from stoker.instance import Instance, Trigger, TriggerKind
from stoker.plugin import Failure, Resize
from stoker.plugin.catalog import PluginError
from stoker.status import (
    CHECK,
    COMPLETE,
    DELETE,
    FAILED,
    IN_PROGRESS,
    INIT,
    SUSPEND,
    Action,
    Method,
)
from stoker.store.records import Message

SIGNAL, WAKE, HOOK_SENT = "signal", "wake", "hook sent"
SCALE, MARK, OBSERVE, ANSWER = "scale", "mark", "look", "answer"
CHANGED, RESTART, DELETE_SNAPSHOT = "changed", "restart", "delete snapshot"
ANSWER_SECONDS = 30.0
"""How long a message's sender waits for the answer."""
_DEFERRED_SIGNAL = "deferred signal"
"""Its body has the `details`, and says whom it is `to`, since that may be deleted meanwhile."""


class NotNow(Exception):
    """The message must wait for the running operation to get further."""


class Ignored(Failure):
    """A signal that is well formed, and has no effect."""


class StackControl(Protocol):
    def before_resize(self, group: Instance) -> None:
        """Raises NotNow, or Failure."""

    def reconsider(self, instance: Instance, trigger: Trigger) -> None: ...

    def observe(self, then: Callable[[], None]) -> None: ...

    def observe_one(self, instance: Instance) -> None: ...

    def delete_snapshot(self, snapshot_id: str) -> None:
        """Raises Failure."""

    def before_restart(self) -> None:
        """Raises Failure."""


class Inbox:
    def __init__(self, actions: Actions, stack: StackControl) -> None:
        self.actions, self.state, self._stack = actions, actions.state, stack
        self._taken: set[int | None] = set()
        self._first_seen: dict[int | None, float] = {}

    def read(self, messages: Sequence[Message]) -> bool:
        """Take the unanswered messages, in order. True if any could be taken."""
        self._taken &= {message.id for message in messages}
        self._first_seen = {m.id: self._first_seen.get(m.id) or clock.now() for m in messages}
        before = len(self._taken)
        for message in messages:
            instance = self._addressee(message)
            if message.id in self._taken or (instance and self.actions.calling(instance)):
                continue
            self._taken.add(message.id)
            try:
                self._take(message, instance)
            except NotNow:
                self._defer(message, instance)
            except (Failure, PluginError) as error:
                refusal = self.state.safe(str(error), instance)
                late = clock.now() > self._first_seen[message.id] + ANSWER_SECONDS / 2
                if (message.deferred or late) and instance:  # its sender may not hear the answer
                    self.state.note(instance, refusal, Action.SIGNAL, FAILED)
                elif instance is None and message.kind in (SIGNAL, _DEFERRED_SIGNAL, SCALE):
                    self._note_dropped(message)
                self._answer(message, refusal)
        return len(self._taken) > before

    def has_unread(self, messages: Sequence[Message], *, deferred_too: bool) -> bool:
        return any(m.id not in self._taken and (deferred_too or not m.deferred) for m in messages)

    def _addressee(self, message: Message) -> Instance | None:
        """A user resizes a group by its name, and the update that it waits for may replace it."""
        if message.kind == SCALE and "place" in message.body:
            return self.state.current(*message.body["place"])
        return self.state.instances.get(message.instance_id)

    def _take(self, message: Message, instance: Instance | None) -> None:
        if message.kind == orphans.LATE_RESULT:
            if orphan := orphans.take_in(self.actions.context, message.instance_id, message.body):
                self.actions.start(orphan, DELETE, Method.DELETE, "", orphans.REASON)
        elif message.kind == OBSERVE:
            return self._stack.observe(lambda: self._answer(message))
        elif message.kind == DELETE_SNAPSHOT:
            self._stack.delete_snapshot(message.body)
        elif instance is None:
            raise Failure("the resource has been deleted")
        elif message.kind == SCALE:
            message.body["place"] = [instance.stack_id, instance.name]
            to = functools.partial(_asked_size, message.body)
            wish = Resize(to, remove=message.body["remove"], by_user=True)
            self.state.note(
                instance, self.resize(instance, wish, "a user"), Action.SIGNAL, COMPLETE
            )
        elif message.kind == MARK:
            self._mark(instance, **message.body)
        elif message.kind == ANSWER:
            hooks.answer(self.state, instance, message.body["id"], message.body["veto"])
            self.actions.ended.append(instance)
        elif message.kind == HOOK_SENT:
            hooks.sent(self.state, instance, message.body["id"], message.body["deadline"])
            self.actions.ended.append(instance)
        elif message.kind == CHANGED:
            self._stack.observe_one(instance)
        elif message.kind == RESTART:
            self._restart(instance)
        elif message.kind == takeover.PASS_OVER:
            takeover.pass_over(self.actions.context, instance, message.body)
        elif message.kind == WAKE:
            self.actions.wake(instance)
        elif type(message.body) is dict and "unset_hook" in message.body:
            self._clear_hook(instance, message.body["unset_hook"])
        else:
            return self._signal(message, instance)
        return self._answer(message)

    def _signal(self, message: Message, instance: Instance) -> None:
        def finished(call: Call, services: StackServices) -> None:
            if isinstance(call.error, WrongAnswer):
                return self._answer(message, self._fail(instance, str(call.error)))
            if call.error:
                refusal = self.actions.explain(instance, call, call.error)
                return self._answer(message, self.state.safe(refusal, instance))
            try:
                results = [self._grant(instance, *wish) for wish in services.resizes]
            except NotNow:
                return self._defer(message, instance)
            except Failure as error:
                self.state.note(instance, f"Signal: {error}", Action.SIGNAL, FAILED)
                return self._answer(message, str(error))
            text = "; ".join(filter(None, [call.answer, *results])) or "received"
            self.state.note(instance, f"Signal: {text}", Action.SIGNAL, COMPLETE)
            self.actions.wake(instance)
            return self._answer(message)

        root = self.state.root
        asleep = root.action == SUSPEND or (root.action, root.status) == (DELETE, IN_PROGRESS)
        if asleep and instance.execution.method is None:
            self.state.note(instance, f"Cannot signal resource during {root.action}")
            raise Failure(f"Signal resource during {root.action} is not supported.")
        if instance.inner_id is not None or instance.physical_id is None:
            raise Failure(f"{instance.name} takes no signals now")
        details = message.body["details"] if message.kind == _DEFERRED_SIGNAL else message.body
        self.actions.signal(instance, details, finished)

    def _fail(self, instance: Instance, why: str) -> str:
        """An idle resource keeps its status, since the next update would replace a failed one."""
        self.state.note(instance, why, Action.SIGNAL, FAILED)
        if instance.execution.method:
            self.actions.fail(instance, why)
        else:
            blocked.set_error(self.state, instance, why)
        return f"{'.'.join(self.state.path_of(instance))}: {why}"

    def _grant(self, asker: Instance, reference: str, wish: Resize) -> str:
        group = self.state.by_reference(reference) or self.state.instances.get(
            getattr(self.state.stacks.get(reference), "facade_id", "")
        )
        if group is None:
            raise Failure(f"there is no group {reference} in this stack")
        try:
            return self.resize(group, wish, f"a signal to {'.'.join(self.state.path_of(asker))}")
        except Ignored as why:
            return f"ignored, since {why}"

    def resize(self, group: Instance, wish: Resize, by: str) -> str:
        self._stack.before_resize(group)
        sizes, name = scaling.resize(self.actions.context, group, wish), self.state.path_of(group)
        if isinstance(sizes, str):
            return sizes
        scaled = Trigger(TriggerKind.SCALED, ".".join(name), f"from {sizes[0]} to {sizes[1]}")
        self._stack.reconsider(group, scaled._replace(detail=f"{scaled.detail} by {by}"))
        return str(scaled)

    def _restart(self, instance: Instance) -> None:
        self._stack.before_restart()
        if instance.execution.method:
            raise Failure(f"{instance.name} has an action ({instance.action}) in progress")
        if instance.spec.external:
            raise Failure(f"{instance.name} is external, so this stack does not act on it")
        if not drift.is_observable(instance):
            status = f"{instance.action}_{instance.status}"
            raise Failure(f"{instance.name} is {status}: update the stack first")
        self.actions.start(
            instance, Action.UPDATE, Method.RESTART, BACKGROUND, "restarted by a user"
        )

    def _clear_hook(self, instance: Instance, hook: Any) -> None:
        if hook not in HOOKS:
            raise Failure(f'Invalid hook type "{hook!s:.100}" for {instance.name}')
        named = self.state.members(instance.stack_id)[instance.name]
        waiting = [other for other in named if hook in other.hooks.paused_at]
        if not waiting:
            raise Failure(f'The "{hook}" hook is not defined on {instance.name}')
        for each in waiting:
            hooks.clear(self.state, each, hook)
            self.actions.ended.append(each)

    def _mark(self, instance: Instance, unhealthy: bool, reason: str) -> None:
        if instance.status == IN_PROGRESS:
            raise Failure(f"{instance.name} has an action ({instance.action}) in progress")
        if unhealthy and instance.action not in (DELETE, INIT):
            drift.set_unhealthy(self.state, instance, True)
            self.state.move(instance, CHECK, FAILED, reason)
            self._stack.reconsider(instance, Trigger(TriggerKind.MARKED_UNHEALTHY, instance.name))
        elif not unhealthy and (instance.action, instance.status) == (CHECK, FAILED):
            drift.set_unhealthy(self.state, instance, False)
            self.state.move(instance, CHECK, COMPLETE, reason)
            if instance.blocked.hold:
                self._stack.reconsider(instance, Trigger(TriggerKind.DRIFT_ENDED, instance.name))

    def _defer(self, message: Message, instance: Instance | None) -> None:
        self._taken.remove(message.id)
        if message.deferred:
            return
        if message.kind == SIGNAL:
            message.kind, message.body = _DEFERRED_SIGNAL, {"details": message.body}
        if instance and message.kind in (_DEFERRED_SIGNAL, SCALE):
            path = self.state.path_of(instance)
            message.body["to"] = {"stack": instance.stack_id, "path": path, "type": instance.type}
        message.deferred = True
        self.state.batch.changed[message] = None

    def _note_dropped(self, message: Message) -> None:
        """The event is the deleted resource's own, or the root stack's if its name is not known."""
        what = "A resize" if message.kind == SCALE else "A signal"
        to = None if message.kind == SIGNAL else message.body.get("to")
        name = ".".join(to["path"]) if to else "its resource"
        event = dataclasses.replace(
            stack_event(self.state.root),
            action=Action.SIGNAL,
            status=FAILED,
            reason=self.state.safe(f"{what} was dropped, since {name} has been deleted"),
        )
        if to:
            event.type, event.shown_id, event.name = to["type"], "", to["path"][0]
            if to["stack"] in self.state.stacks:
                event.stack_id, event.name = to["stack"], to["path"][-1]
        self.state.batch.events.append(event)

    def _answer(self, message: Message, refusal: str | None = None) -> None:
        message.answered_at, message.refusal = clock.now(), refusal
        self.state.batch.changed[message] = None


def _asked_size(body: dict[str, Any], present: int) -> int:
    if body.get("from_size") not in (None, present):
        raise Failure(f"its size has changed from {body['from_size']} to {present} meanwhile")
    return int(body["size"])
