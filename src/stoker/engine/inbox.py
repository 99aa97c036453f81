"""Messages for a stack's resources: signals, and results that reached a pass too late."""

from __future__ import annotations

import time
from collections.abc import Sequence

from stoker.engine.actions import Actions
from stoker.engine.calls import Call
from stoker.plugin.catalog import PluginError
from stoker.store.records import COMPLETE, FAILED, Instance, Message

SIGNAL, LATE_RESULT = "signal", "late result"


class Inbox:
    def __init__(self, actions: Actions) -> None:
        self.actions, self.state = actions, actions.state
        self._taken: set[int | None] = set()

    def read(self, messages: Sequence[Message]) -> bool:
        """Take the unanswered messages, in order. True if any could be taken."""
        self._taken &= {message.id for message in messages}
        before = len(self._taken)
        for message in messages:
            instance = self.state.instances.get(message.instance_id)
            if message.id in self._taken or (instance and self.actions.calling(instance)):
                continue
            self._taken.add(message.id)
            if message.kind == LATE_RESULT:
                self._late_result(message, instance)
            elif instance is None:
                self._answer(message, "the resource has been deleted")
            else:
                self._signal(message, instance)
        return len(self._taken) > before

    def _signal(self, message: Message, instance: Instance) -> None:
        def finished(call: Call) -> None:
            if call.error:
                refusal = self.actions.explain(instance, call, call.error)
                return self._answer(message, self.state.safe(refusal, instance))
            self.state.note(instance, f"Signal: {call.answer or 'received'}", "SIGNAL", COMPLETE)
            self.actions.wake(instance)
            return self._answer(message)

        if instance.inner_id is not None or instance.physical_id is None:
            return self._answer(message, f"{instance.name} takes no signals now")
        try:
            return self.actions.call(instance, "signal", finished, message.body)
        except PluginError as error:
            return self._answer(message, str(error))

    def _late_result(self, message: Message, instance: Instance | None) -> None:
        """A create that an earlier pass sent has returned. What it made must not be forgotten."""
        made = message.body
        if instance is None or instance.physical_id not in (None, made["physical_id"]):
            known = made["stack_id"] in self.state.stacks
            stack_id = made["stack_id"] if known else self.state.root.id
            current = [i for i in self.state.members(stack_id).get(made["name"], ()) if i.current]
            instance = self.state.add(stack_id, made["name"], made["type"])
            instance.implementation, instance.properties = (
                made["implementation"],
                made["properties"],
            )
            self.state.move(instance, "CREATE", FAILED, "made twice: the next update removes this")
            for other in current:
                self.state.make_current(other)
        if instance.physical_id is None:
            instance.physical_id, instance.data = made["physical_id"], made["data"]
            instance.shown_id = self.state.safe(made["physical_id"], instance)
            self.state.save(instance)
        self._answer(message)

    def _answer(self, message: Message, refusal: str | None = None) -> None:
        message.answered_at, message.refusal = time.time(), refusal
        self.state.batch.changed[message] = None


def late_result(instance: Instance, call: Call) -> Message:
    made = {
        "physical_id": str(call.context.id),
        "data": call.context.data,
        **{k: getattr(instance, k) for k in ("stack_id", "name", "type", "implementation")},
        "properties": instance.properties,
    }
    return Message(root_id=instance.root_id, kind=LATE_RESULT, instance_id=instance.id, body=made)
