"""A resource with all that is nested in it: from the graph where it is open, or else as stored."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from stoker.graph.evaluation.results import Unavailable
from stoker.graph.evaluation.stored_results import StoredResult
from stoker.graph.model.nodes import ResourceNode, Result
from stoker.graph.model.stored import TEMPLATE, Stored, current_of
from stoker.graph.model.wrappers import core_of
from stoker.instance import Instance
from stoker.plugin import GroupType, ResourceType
from stoker.plugin.catalog import Catalog
from stoker.plugin.schema import rules
from stoker.plugin.stack import StackType


@dataclass(frozen=True)
class Part:
    name: str
    type: str
    kind: ResourceType | None
    result: Result | None
    """None while it is not done, and for a member that waits to be made."""
    properties: Mapping[str, Any]
    outputs: Mapping[str, Any]
    inside: Sequence[Part]

    @property
    def is_group(self) -> bool:
        return isinstance(self.kind, GroupType)

    @property
    def is_template(self) -> bool:
        return self.kind is None or isinstance(self.kind, StackType)

    @property
    def role(self) -> str | None:
        return self.kind.role if self.kind else None

    @property
    def unavailable(self) -> bool:
        """Something in it could not be made sense of, or is beyond what a plan can know."""
        return isinstance(self.result, Unavailable) or any(p.unavailable for p in self.inside)

    def lent(self) -> dict[str, Any]:
        kind = self.kind
        return {key: self._value(kind, name) for key, name in kind.lends.items()} if kind else {}

    def _value(self, kind: ResourceType, name: str) -> Any:
        """A property only asks for what an attribute of the same name reports."""
        is_property = name in rules(kind.Properties)
        path = [int(step) if step.isdecimal() else step for step in name.split(".")]
        is_reported = name in kind.attributes or not is_property
        found = self.result.attribute(path) if self.result and is_reported else None
        return self.properties.get(name) if found is None and is_property else found

    def everything(self) -> Iterator[Part]:
        yield self
        for part in self.inside:
            yield from part.everything()


class Parts:
    def __init__(self, stored: Stored, catalog: Catalog) -> None:
        self._stored, self._catalog = stored, catalog

    def of(self, node: ResourceNode) -> Part:
        scope, target = node.inner, node.target
        result = node.result if node.done else None
        is_open = scope is not None and (node.done or node.entered is not None)
        closed = node.frozen or (target and target.is_scope and not is_open and not node.done)
        if closed and (instance := self._instance_of(node)):
            return self.from_store(instance, done=result is not None)
        if target and target.wrapped:  # a wrapper is what it wraps, once all of it is ready
            inner = scope.resources.get(scope.template.wraps or "") if scope and is_open else None
            core = self.of(inner) if inner else Part("", "", target.core.kind, None, {}, {}, ())
            return dataclasses.replace(
                core, name=node.name, type=node.definition.type, result=result
            )
        desired = node.desired or node.opened_with
        return Part(
            node.name,
            node.definition.type,
            target.kind if target else None,
            result,
            desired.properties if desired else {},
            self._outputs(node),
            [self.of(inner) for inner in scope.resources.values()] if scope and is_open else (),
        )

    def from_store(self, instance: Instance, *, done: bool) -> Part:
        if (core := core_of(self._stored, instance)) is not instance:
            return dataclasses.replace(self.from_store(core, done=done), name=instance.name)
        stored, implementation = self._stored, instance.implementation
        members = map(current_of, stored.members(instance.inner_id or "").values())
        made = done and instance.reference is not None
        return Part(
            instance.name,
            instance.type,
            None if implementation in ("", TEMPLATE) else self._catalog.get(implementation),
            StoredResult(instance, stored, self._catalog) if made else None,
            instance.applied.properties,
            stored.outputs(instance.inner_id or ""),
            [self.from_store(each, done=done) for each in members if each and each.implementation],
        )

    def _outputs(self, node: ResourceNode) -> Mapping[str, Any]:
        """One that is not done yet keeps its stored value."""
        if node.inner is None:
            return {}
        stack_id = node.inner.identity.id
        stored = self._stored.outputs(stack_id) if type(stack_id) is str else {}
        return {n: o.value if o.done else stored.get(n) for n, o in node.inner.outputs.items()}

    def _instance_of(self, node: ResourceNode) -> Instance | None:
        stack_id = node.scope.identity.id
        known = self._stored.members(stack_id) if type(stack_id) is str else {}
        found = current_of(known.get(node.name, ()))
        return found if found and found.implementation else None
