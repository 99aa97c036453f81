"""Reading again the attributes that an action on another resource may have changed.

They are observed before a resource that reads them is evaluated, and all the rest are observed
when the walk is over. A resource that has read them earlier follows in the background, so that an
operation never undoes its own work, and the policy decides about a harmful change.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator

from stoker.engine.actions import results
from stoker.engine.apply.nested_stacks import NestedStacks
from stoker.engine.apply.work import Then, Work
from stoker.engine.runtime.calls import Call
from stoker.engine.state import drift
from stoker.graph.builder.edges import attributes_read_by
from stoker.graph.builder.walk import Graph
from stoker.graph.model.nodes import ResourceNode, Scope
from stoker.graph.model.stored import with_insides
from stoker.instance import Instance, Trigger, TriggerKind
from stoker.plugin import Failure


class Refresh:
    def __init__(
        self,
        work: Work,
        graph: Graph,
        nested: NestedStacks,
        node_of: Callable[[Instance], ResourceNode | None],
    ) -> None:
        self.work, self.state, self._effects = work, work.state, work.actions.side_effects
        self._graph, self._nested, self._node_of = graph, nested, node_of
        self._observing: set[Instance] = set()
        self._delayed: set[ResourceNode] = set()
        self._waited_once: set[ResourceNode] = set()
        """Readers that have waited once. More actions may end meanwhile, and need not hold them."""
        self._outputs: set[Scope] = set()
        """The scopes whose outputs may have read an attribute that has changed since."""
        self._changed: dict[ResourceNode, tuple[Instance, Trigger]] = {}
        self._followed: set[Instance] = set()
        """Their readers have followed once. A feedback loop is left to polls, which back off."""
        self._readers: dict[ResourceNode, Trigger] = {}

    @property
    def has_outdated_readers(self) -> bool:
        return bool(self._readers)

    @property
    def busy(self) -> bool:
        return bool(self._observing or self._delayed)

    @property
    def finished(self) -> bool:
        follows = self.work.background and self._readers
        return not (self._effects.stale or self.busy or self._changed or follows)

    def delays(self, reader: ResourceNode) -> bool:
        """True if it must wait for what it reads to be observed. It is then handed out again."""
        self._update_outputs()
        if reader in self._delayed:
            return True
        # A rollout takes a follower that is not waiting to have caught up with its batch.
        if reader in self._waited_once or reader.leaders or not self._effects.stale:
            self._waited_once.discard(reader)
            return False

        def go_on() -> None:
            self._delayed.discard(reader)
            self._waited_once.add(reader)
            self._graph.flow.again(reader)

        waiting = {each for each in self._read_by(reader) if each in self._effects.stale}
        if not waiting:
            return False
        self._delayed.add(reader)
        for instance in sorted(waiting, key=lambda each: each.serial):
            self._observe(instance, functools.partial(_last_of, waiting, instance, go_on))
        return True

    def finish(self) -> bool:
        """Take the next step, now that the walk is over. False if there is none yet."""
        if self._observing:
            return False
        if due := list(self._effects.stale):
            for instance in due:
                self._observe(instance, lambda: None)
            return True
        moved = bool(self._changed)
        self._update_outputs()
        self._find_outdated_readers()
        if not self._readers:
            self._followed.clear()
        while self.work.background and self._readers:
            moved = True
            self._graph.flow.undo(*self._readers.popitem())
        return moved

    def _read_by(self, reader: ResourceNode) -> Iterator[Instance]:
        for other in attributes_read_by(reader):
            if instance := self.state.instances.get(other.instance_id or ""):
                yield from with_insides(self.state, instance)

    def _observe(self, instance: Instance, then: Then) -> None:
        actions, effects = self.work.actions, self._effects

        def again() -> None:
            self._observing.discard(instance)
            self._observe(instance, then)

        def finished(causes: int, call: Call) -> None:
            self._observing.discard(instance)
            if effects.stale.get(instance) == causes:
                effects.forget(instance)
            if instance.id in self.state.instances:
                self._store(instance, call)
            then()

        usable = instance.id in self.state.instances and drift.is_observable(instance)
        if not usable or instance not in effects.stale or instance in self._followed:
            effects.forget(instance)
            return then()
        self._observing.add(instance)
        if actions.calling(instance):  # that call may have begun too early
            return self.work.when_idle(instance, again)
        return actions.observe(instance, functools.partial(finished, effects.stale[instance]))

    def _store(self, instance: Instance, call: Call) -> None:
        """Only attributes are stored. Whether it has drifted is for a poll to say."""
        try:
            found = drift.compare(instance, call)
        except Failure as error:
            return self.state.note(instance, f"its attributes may be out of date: {error}")
        if not found.changed or call.answer.pending:
            return None
        results.store_attributes(self.state, instance, call, found.attributes or {})
        if (node := self._node_of(instance)) and node.instance_id == instance.id:
            self._graph.set_attributes(node, instance.attributes)
            why = Trigger(
                TriggerKind.ATTRIBUTES_CHANGED, ".".join(node.path), ", ".join(found.changed)
            )
            for holder in node.lineage():
                self._outputs.add(holder.scope)
                self._changed[holder] = instance, why
        return None

    def _update_outputs(self) -> None:
        for scope in sorted(self._outputs, key=lambda each: -len(each.path)):
            for output in self._graph.evaluate_outputs_again(scope):
                self._nested.output(output)
        self._outputs.clear()

    def _find_outdated_readers(self) -> None:
        suspects = {
            reader: cause for node, cause in self._changed.items() for reader in _readers_of(node)
        }
        self._changed.clear()
        for reader, (instance, why) in suspects.items():
            if self._graph.is_outdated(reader):
                self._readers[reader] = why
                self._followed.add(instance)


def _readers_of(node: ResourceNode) -> Iterable[ResourceNode]:
    users = (*node.dependents, *node.early_readers, *node.followers)
    resources = (each for each in users if isinstance(each, ResourceNode) and each.live)
    return [each for each in resources if node in attributes_read_by(each)]


def _last_of(waiting: set[Instance], instance: Instance, then: Then) -> None:
    waiting.discard(instance)
    if not waiting:
        then()
