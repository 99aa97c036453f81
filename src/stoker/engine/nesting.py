"""Keeping the records of scopes: a nested stack's parameters, outputs and resources."""

from __future__ import annotations

import time
import uuid
from typing import Any

from stoker.engine.state import State
from stoker.engine.work import Work
from stoker.graph.nodes import OutputNode, ResourceNode, ScopeEnd
from stoker.graph.plan import nested_name
from stoker.graph.results import GroupResult
from stoker.graph.scope import Identity, Scope
from stoker.graph.walk import Graph
from stoker.graph.wanted import RETAIN, Wanted, deletion_policy
from stoker.hot.diagnostics import Diagnostic
from stoker.hot.template import NOTHING
from stoker.hot.values import reveal, same
from stoker.store.records import COMPLETE, Instance, Stack


def describe(stack: Stack, scope: Scope) -> dict[str, Any]:
    """The fields of a stack's record that follow from its scope. Outputs keep their last value."""
    template = scope.template
    return {
        "description": template.description.replace("\0", ""),
        "template_name": None if isinstance(scope.result, GroupResult) else template.source.name,
        "parameters": {name: node.value for name, node in scope.parameters.items()},
        "outputs": {
            name: {"value": None, **stack.outputs.get(name, {}), "description": output.description}
            for name, output in template.outputs.items()
        },
        "declared": {
            name: {"type": node.definition.type, "needs": [need.name for need in node.needs]}
            for name, node in scope.resources.items()
        },
    }


class Nesting:
    def __init__(self, work: Work, graph: Graph) -> None:
        self.work, self.state, self.graph = work, work.state, graph
        self.unswept: dict[str, None] = {}
        """Stacks that are complete only when the clean-up is. The innermost come first."""

    def open(self, node: ResourceNode, wanted: Wanted, facade: Instance) -> list[Diagnostic]:
        stack = self.state.stacks.get(facade.inner_id or "") or self._new_stack(facade)
        if stack.status != COMPLETE or facade.status != COMPLETE:
            self.work.progress.touch(stack.id)
        identity = Identity(stack.id, stack.name, stack.project)
        problems = self.graph.open(node, wanted, identity, facade)
        if node.inner is None or any(problem.severity == "error" for problem in problems):
            return problems
        result = node.inner.result
        _assign(
            self.state,
            facade,
            properties=wanted.properties,
            template_metadata=wanted.metadata,
            metadata=reveal(wanted.metadata),
            data=dict(result.data) if isinstance(result, GroupResult) else {},
        )
        self.opened(node.inner)
        return problems

    def opened(self, scope: Scope) -> None:
        stack = self.state.stacks[scope.identity.id]
        if _assign(self.state, stack, **describe(stack, scope)):
            self.state.scrubber.learn(stack.parameters)
            self.work.progress.touch(stack.id)
        self._protect(scope)

    def output(self, node: OutputNode) -> None:
        stack = self.state.stacks[node.scope.identity.id]
        output = {"value": node.value, "description": node.output.description}
        if node.error:
            output["error"] = self.state.safe(node.error.message)
        if not _identical(stack.outputs.get(node.output.name), output):
            stack.outputs[node.output.name] = output
            self.state.save(stack)

    def close(self, end: ScopeEnd) -> None:
        self.graph.close(end)
        stack = self.state.stacks[end.scope.identity.id]
        facade = self.state.facade_of(stack)
        if facade is None or end.scope.result is None:
            return
        if _assign(self.state, facade, reference=end.scope.result.reference()):
            self.state.remember(facade)
        inside = [i for instances in self.state.members(stack.id).values() for i in instances]
        if any(i.id not in self.work.kept or i.inner_id in self.unswept for i in inside):
            self.work.progress.touch(stack.id)
            self.unswept[stack.id] = None
        else:
            self.work.progress.complete(stack)

    def _new_stack(self, facade: Instance) -> Stack:
        parent = self.state.stacks[facade.stack_id]
        stack = Stack(
            id=str(uuid.uuid4()),
            root_id=parent.root_id,
            parent_id=parent.id,
            project=parent.project,
            name=nested_name(parent.name, facade.name, facade.id),
            path=[*parent.path, facade.name],
            action="CREATE",
            tags=self.state.root.tags,
            created_at=time.time(),
            facade_id=facade.id,
        )
        facade.inner_id = facade.physical_id = facade.shown_id = stack.id
        self.state.add_stack(stack)
        self.work.progress.begin(stack, "CREATE")
        return stack

    def _protect(self, scope: Scope) -> None:
        """Honour `Retain` at once. The update may fail before it reaches the resource."""
        members = self.state.members(scope.identity.id)
        for name, node in scope.resources.items():
            if node.definition.deletion_policy is not NOTHING and name in members:
                with scope.early():
                    policy = deletion_policy(node)
                for instance in members[name] if policy == RETAIN else ():
                    _assign(self.state, instance, deletion_policy=RETAIN)


def _identical(one: Any, other: Any) -> bool:
    """Equal in values and in marks."""
    return bool(one == other) and same(one, other)


def _assign(state: State, record: Instance | Stack, **fields: Any) -> bool:
    """Set fields, and save the record if that changes it."""
    changed = not all(_identical(getattr(record, name), value) for name, value in fields.items())
    if changed:
        vars(record).update(fields)
        state.save(record)
    return changed
