"""The first phase of a create, update or rollback: walking the graph and acting on each step.

A node is handed out again whenever its resource has finished something, and is decided afresh
from stored state. So the same code starts an action, continues after a crash, and takes over from
an older operation.
"""

from __future__ import annotations

import dataclasses

from stoker.engine.cleanup import discard
from stoker.engine.nesting import Nesting
from stoker.engine.work import Work
from stoker.graph.blueprint import Blueprint
from stoker.graph.nodes import OutputNode, ResourceNode, ScopeEnd
from stoker.graph.results import PlainResult, mark_attributes
from stoker.graph.scope import Identity
from stoker.graph.steps import Action, Step, collides, decide
from stoker.graph.stored import current_of
from stoker.graph.walk import Graph
from stoker.graph.wanted import Wanted
from stoker.hot.diagnostics import Diagnostic, location, report
from stoker.hot.values import reveal
from stoker.plugin import ResourceType
from stoker.plugin.catalog import Catalog
from stoker.plugin.resource import overrides
from stoker.store.records import COMPLETE, FAILED, Instance


class Converge:
    def __init__(self, work: Work, blueprint: Blueprint, catalog: Catalog) -> None:
        self.work, self.state = work, work.state
        self.graph = Graph(blueprint, catalog, self.state, self.state.scrubber)
        self.nesting = Nesting(work, self.graph)
        self._wanted: dict[ResourceNode, Wanted] = {}
        stack = self.state.root
        self._root, problems = self.graph.open_root(Identity(stack.id, stack.name, stack.project))
        if message := self._message(problems):
            work.failure = message
        else:
            self.nesting.opened(self._root)

    @property
    def finished(self) -> bool:
        return self._root.end.done

    def step(self) -> bool:
        match node := self.graph.next():
            case ResourceNode():
                self._resource(node)
            case OutputNode():
                self.nesting.output(node)
            case ScopeEnd():
                self.nesting.close(node)
        return node is not None

    def _resource(self, node: ResourceNode) -> None:
        work, operation = self.work, self.work.operation
        wanted = self._wanted.get(node)
        if wanted is None:
            wanted, problems = self.graph.want(node)
            if (message := self._message(problems)) or wanted is None:
                return self._refuse(node, message or "its type cannot be used")
            self._wanted[node] = wanted
        instances = self._instances(node)
        if busy := next(filter(work.actions.calling, instances), None):
            return self._look_again(node, busy)
        step = decide(wanted, instances, None if operation.action == "ROLLBACK" else operation.id)
        chosen = self.state.instances[step.instance.id] if step.instance else None
        if step.action is Action.REFUSE:
            return self._refuse(node, step.reason)
        if step.action is Action.REPLACE:
            chosen = None
        if wanted.target.kind is None or wanted.is_scope:
            return self._enter(node, wanted, chosen)
        if step.action is Action.USE:
            return self._use(node, wanted, chosen)
        if chosen is None:
            return self._create(node, wanted, step)
        return self._keep_or_update(node, wanted, wanted.target.kind, step, chosen)

    def _enter(self, node: ResourceNode, wanted: Wanted, chosen: Instance | None) -> None:
        facade = chosen or self._new_instance(node, wanted)
        self._claim(node, wanted, facade)
        del self._wanted[node]
        if message := self._message(self.nesting.open(node, wanted, facade)):
            self.work.progress.touch(facade.inner_id or facade.stack_id)
            self.work.fail(facade, facade.action, message)

    def _use(self, node: ResourceNode, wanted: Wanted, chosen: Instance | None) -> None:
        instance = chosen or self._new_instance(node, wanted)
        instance.external, instance.physical_id = True, wanted.external_id
        instance.shown_id = self.state.safe(wanted.external_id)
        self._claim(node, wanted, instance)
        self._act(node, instance, "CHECK", "observe")

    def _create(self, node: ResourceNode, wanted: Wanted, step: Step) -> None:
        if self._make_room(node, wanted, None):
            instance = self._new_instance(node, wanted)
            self._claim(node, wanted, instance)
            changed = ", ".join(cause.name for cause in step.causes)
            why = step.reason or (changed and f"{changed} changed")
            self._act(node, instance, "CREATE", "create", why and f"a replacement, since {why}")

    def _keep_or_update(
        self, node: ResourceNode, wanted: Wanted, kind: ResourceType, step: Step, instance: Instance
    ) -> None:
        if not self._make_room(node, wanted, instance):
            return None
        self._claim(node, wanted, instance)
        changes = step.action is Action.UPDATE
        if instance.method == "create" and changes and kind.virtual:
            self._aim(instance, wanted)  # nothing real has been made from the old properties
            self.work.actions.wake(instance)
        if instance.method and not (changes and instance.method == "update"):
            return self._look_again(node, instance)
        if instance.released:
            return self._act(node, instance, "UPDATE", "restore", "taking back what it gave up")
        if changes:
            instance.previous = dict(step.old or instance.properties)
            self._aim(instance, wanted)
            changed = ", ".join(cause.name for cause in step.causes)
            return self._act(node, instance, "UPDATE", "update", changed and f"{changed} changed")
        if wanted.external_id is None and instance.properties != wanted.properties:
            instance.properties = wanted.properties  # the same values, with other marks
            plain = reveal(instance.attributes)
            instance.attributes = mark_attributes(kind, instance.properties, plain)
            self.state.save(instance)
        del self._wanted[node]
        result = PlainResult(node.name, kind, instance.reference or node.name, instance.attributes)
        return self.graph.settle(node, result)

    def _make_room(self, node: ResourceNode, wanted: Wanted, chosen: Instance | None) -> bool:
        """Have the name's other instances give way. False if the node must wait for that."""
        for other in self._instances(node):
            if other is chosen or other.action == "INIT":
                continue
            if other.method in ("create", "update"):
                self.work.actions.abandon(other, "it is being replaced")
            if (other.released and other.status == COMPLETE) or not collides(wanted, other):
                continue
            kind = self.work.actions.around.kind_of(other)
            unusable = other.action == "DELETE" or (other.action, other.status) == (
                "CREATE",
                FAILED,
            )
            if other.method is None and overrides(kind, "release") and not unusable:
                other.released = True
                self._act(node, other, "UPDATE", "release", "making way for its replacement")
            elif other.method is not None or not discard(self.work, other):
                self._look_again(node, other)
            else:
                continue
            return False
        return True

    def _new_instance(self, node: ResourceNode, wanted: Wanted) -> Instance:
        unused = (i for i in self._instances(node) if i.action == "INIT")
        instance = next(unused, None) or self.state.add(
            node.scope.identity.id, node.name, node.definition.type
        )
        instance.implementation = wanted.target.implementation
        instance.operation_id = self.work.operation.id
        self._aim(instance, wanted)
        return instance

    def _aim(self, instance: Instance, wanted: Wanted) -> None:
        old = instance.template_metadata
        added = {key: value for key, value in instance.metadata.items() if key not in old}
        instance.metadata = added | reveal(wanted.metadata)
        instance.properties, instance.template_metadata = wanted.properties, wanted.metadata
        self.state.save(instance)

    def _claim(self, node: ResourceNode, wanted: Wanted, instance: Instance) -> None:
        """Make an instance the node's own, and store what has changed with no action needed."""
        node.instance_id = instance.id
        self.work.kept.add(instance.id)
        self.work.kept.difference_update(i.id for i in self._instances(node) if i is not instance)
        self.state.make_current(instance)
        requires = sorted(need.instance_id or "" for need in node.needs)
        facts = {
            "type": node.definition.type,
            "description": node.definition.description,
            "deletion_policy": wanted.deletion_policy,
            "external": wanted.external_id is not None,
            "requires": requires,
            "once_required": sorted({*instance.once_required, *instance.requires} - {*requires}),
        }
        if any(getattr(instance, name) != value for name, value in facts.items()):
            vars(instance).update(facts)
            self.state.save(instance)

    def _act(
        self, node: ResourceNode, instance: Instance, action: str, method: str, reason: str = ""
    ) -> None:
        self._look_again(node, instance)
        self.work.start(instance, action, method, reason)

    def _look_again(self, node: ResourceNode, instance: Instance) -> None:
        self.work.when_idle(instance, lambda: self.graph.again(node))

    def _refuse(self, node: ResourceNode, message: str) -> None:
        """Fail a resource whose type was never called, leaving what exists as it is."""
        found = current_of(self._instances(node))
        instance = self.state.instances[found.id] if found else None
        instance = instance or self.state.add(
            node.scope.identity.id, node.name, node.definition.type
        )
        action = "CREATE" if instance.action == "INIT" else "UPDATE"
        self.work.progress.touch(instance.stack_id)
        if instance.status == COMPLETE and instance.inner_id is None:
            self.state.move(instance, action, FAILED, message)
        else:
            self.state.note(instance, message, action, FAILED)
        self.work.fail(instance, action, message)

    def _instances(self, node: ResourceNode) -> list[Instance]:
        return list(self.state.members(node.scope.identity.id).get(node.name, ()))

    def _message(self, problems: list[Diagnostic]) -> str:
        errors = (p for p in problems if p.severity == "error")
        found = [report(dataclasses.replace(p, private=True), self.state.safe) for p in errors]
        return "; ".join(f"{r.message} (at {location(r)})" if r.file else r.message for r in found)
