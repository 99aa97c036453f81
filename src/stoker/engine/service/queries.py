"""Reading stacks and resources as they are stored."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from stoker.engine.actions.context import StackContext
from stoker.engine.runtime.errors import NotFound
from stoker.engine.runtime.process import Runtime
from stoker.engine.state.stack import State
from stoker.graph.evaluation.stored_results import StoredResult
from stoker.graph.model.stored import TEMPLATE
from stoker.graph.model.wrappers import WRAPS
from stoker.instance import Instance
from stoker.plugin.catalog import PluginError
from stoker.status import COMPLETE, INIT
from stoker.store import stacks
from stoker.store.records import Root, Stack
from stoker.store.transaction import Transaction


@dataclass
class Resource:
    """A name in a stack. It has no instance until work on it starts."""

    stack: Stack
    name: str
    instance: Instance | None
    required_by: list[str] = field(default_factory=list)

    @property
    def type(self) -> str:
        return self.instance.type if self.instance else self.stack.declared[self.name]["type"]

    @property
    def path(self) -> list[str]:
        return [*self.stack.path, self.name]

    @property
    def state(self) -> tuple[str, str]:
        instance = self.instance
        return (instance.action, instance.status) if instance else (INIT, COMPLETE)


def find_stack(tx: Transaction, project: str, name_or_id: str) -> Stack:
    """A deleted stack is found only by its id."""
    found = tx.get(Stack, name_or_id)
    if found is None or found.project != project:
        found = stacks.named(tx, project, name_or_id)
    if found is None:
        raise NotFound("Stack", name_or_id)
    return found


def root_of(tx: Transaction, stack: Stack) -> Root:
    root = tx.get(Root, stack.root_id)
    if root is None:
        raise NotFound("Stack", stack.name)
    return root


def resources(
    tx: Transaction, stack: Stack, depth: int = 0, *, decrypt: bool = False
) -> list[Resource]:
    """A stack's resources, each followed by those nested in it, down to `depth`."""
    if depth == 0:
        return _listed(stack, stacks.instances_of(tx, stack.id, decrypt=decrypt))
    nested = {found.id: found for found in stacks.of_root(tx, stack.root_id)}
    by_stack = collections.defaultdict(list)
    for instance in stacks.instances_of_root(tx, stack.root_id, decrypt=decrypt):
        by_stack[instance.stack_id].append(instance)

    def descend(stack: Stack, levels: int) -> list[Resource]:
        found = []
        for resource in _listed(stack, by_stack[stack.id]):
            found.append(resource)
            inner = nested.get(resource.instance.inner_id or "") if resource.instance else None
            found += descend(inner, levels - 1) if inner and levels else ()
        return found

    return descend(stack, depth)


def find_resource(tx: Transaction, stack: Stack, name: str) -> Resource:
    listed = _listed(stack, stacks.instances_of(tx, stack.id, name))
    found = next((resource for resource in listed if resource.name == name), None)
    if found is None:
        raise NotFound("Resource", f"{name}) of the stack ({stack.name}")
    return found


def _listed(stack: Stack, instances: Sequence[Instance]) -> list[Resource]:
    declared = {} if stack.deleted_at else stack.declared
    found = {name: Resource(stack, name, None) for name in declared}
    for instance in instances:
        resource = found.setdefault(instance.name, Resource(stack, instance.name, instance))
        if resource.instance is None or instance.current:
            resource.instance = instance
    for name, entry in declared.items():
        for needed in entry["needs"]:
            found[needed].required_by.append(name)
    return list(found.values())


def stack_context(runtime: Runtime, tx: Transaction, stack: Stack) -> StackContext:
    return StackContext(runtime, State.load(tx, stack.root_id), root_of(tx, stack).cloud)


def attributes(
    runtime: Runtime, tx: Transaction, resource: Resource, more: Sequence[str] = ()
) -> dict[str, Any]:
    """A resource's attributes, with their secret marks. `more` names undeclared ones."""
    instance = resource.instance
    if instance is None or not instance.implementation:
        return {}
    if instance.implementation == TEMPLATE:
        inner = tx.get(Stack, instance.inner_id or "")
        outputs = {name: each["value"] for name, each in (inner.outputs if inner else {}).items()}
        if inner is None or WRAPS not in instance.data:
            return outputs
        return (
            attributes(runtime, tx, find_resource(tx, inner, instance.data[WRAPS]), more) | outputs
        )
    try:
        kind = runtime.catalog(root_of(tx, resource.stack).cloud).get(instance.implementation)
        names = [*kind.attributes, *more]
        if instance.inner_id is None:
            return dict.fromkeys(names) | instance.attributes
        context = stack_context(runtime, tx, resource.stack)
        stored = StoredResult(instance, context.state, context.catalog)
        return {name: stored.attribute([name]) for name in names}
    except PluginError:
        return instance.attributes
