"""Which other resources an action may have changed, as an attachment changes its volume."""

from __future__ import annotations

import collections
import functools
from collections.abc import Iterator
from typing import Any

from stoker.engine.actions.context import StackContext
from stoker.engine.state import drift
from stoker.hot.values import leaves, reveal
from stoker.instance import Instance
from stoker.plugin import ResourceType
from stoker.plugin.resource import overrides
from stoker.status import CREATE, DELETE, UPDATE, Method


class SideEffects:
    def __init__(self, context: StackContext) -> None:
        self._context, self._state = context, context.state
        self.stale = {each: 0 for each in self._state.instances.values() if each.observed.stale}
        """Those whose stored attributes may be out of date, each with a count of the causes."""

    def note(self, acted: Instance) -> None:
        """An action has ended. It may have changed all that its properties name, old or new.

        A change to a listener is also one to its balancer. So a resource that has a role also
        counts if it is named by one of those.
        """
        if self._real_kind(acted) is None:
            return
        self._index(acted, self._by_id)
        if acted.action in (CREATE, UPDATE, DELETE):
            named = set(self._named_by(acted))
            further = {other for each in named for other in self._named_by(each)}
            named |= {each for each in further if self._context.kind_of(each).role}
            for other in sorted(named - {acted}, key=lambda each: each.serial):
                self.stale[other] = self.stale.get(other, 0) + 1
                drift.set_stale(self._state, other, True)

    def forget(self, instance: Instance) -> None:
        self.stale.pop(instance, None)
        if instance.id in self._state.instances:
            drift.set_stale(self._state, instance, False)

    def _named_by(self, instance: Instance) -> Iterator[Instance]:
        for text in _texts([instance.applied.properties, instance.execution.previous]):
            known = self._by_id.get(text, ())
            yield from (each for each in known if each.id in self._state.instances)

    @functools.cached_property
    def _by_id(self) -> dict[str, set[Instance]]:
        """What can be observed, by its id and by the ids of its parts. Ids are not unique."""
        found: dict[str, set[Instance]] = collections.defaultdict(set)
        for each in self._state.instances.values():
            self._index(each, found)
        return found

    def _index(self, instance: Instance, index: dict[str, set[Instance]]) -> None:
        kind = self._real_kind(instance)
        if kind and overrides(kind, Method.OBSERVE):
            parts = list(kind.part_ids(reveal(instance.attributes)))
            for text in _texts([instance.physical_id, instance.reference, parts]):
                index[text].add(instance)

    def _real_kind(self, instance: Instance) -> ResourceType | None:
        kind = self._context.installed_kind_of(instance)
        return None if kind is None or kind.virtual else kind


def _texts(values: Any) -> set[str]:
    return {leaf for leaf in leaves(reveal(values)) if leaf and type(leaf) is str}
