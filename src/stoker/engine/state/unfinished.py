"""What a failed update has left unfinished, which background work must leave as it is."""

from __future__ import annotations

from collections.abc import Iterable

from stoker.engine.state.stack import State
from stoker.instance import Instance
from stoker.status import FAILED
from stoker.store.records import Operation

KEY = "unfinished"
"""The operation's option that stores this, and the revision that background work follows."""


def missing(stack_id: str, name: str) -> str:
    """The entry for a resource that has no instance."""
    return f"{stack_id}/{name}"


def kept_revision(operation: Operation) -> str | None:
    revision: str | None = operation.options.get(KEY, {}).get("revision")
    return revision


class Unfinished:
    """It is false, and holds nothing, unless the last update has failed."""

    def __init__(self, state: State | None = None, operation: Operation | None = None) -> None:
        stored = operation.options.get(KEY, {}) if operation else {}
        self._entries = frozenset(stored.get("entries", ()))
        self.surged = frozenset(stored.get("surged", ()))
        """The groups that keep the surge members of the update's rollout."""
        self.stacks: dict[str, str | None] = {}
        """The stacks around what is unfinished, each with its reason if it has failed."""
        if state and stored:
            holders = (state.instances.get(each) for each in self._entries)
            inner = {each.stack_id for each in holders if each} | {state.root.id}
            for stack_id in inner | {each.partition("/")[0] for each in self._entries}:
                stack = state.stacks.get(stack_id)
                while stack and stack.id not in self.stacks:
                    self.stacks[stack.id] = stack.reason if stack.status == FAILED else None
                    stack = state.stacks.get(stack.parent_id or "")

    def __bool__(self) -> bool:
        return bool(self.stacks)

    def holds(self, stack_id: str, name: str, instances: Iterable[Instance]) -> bool:
        return not self._entries.isdisjoint([missing(stack_id, name), *(i.id for i in instances)])
