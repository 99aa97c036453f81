"""Implicit dependencies that cross the border of a nested stack or a group.

A port in a nested template needs the subnet beside that template, though it names only the network.
Edges join the resources of one scope, so the whole nested stack waits for the subnet. That must be
known before it is opened, so its inside is previewed, with a marker in place of each resource's id.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from stoker.graph.builder import groups
from stoker.graph.builder.edges import Siblings, Written, implied_by
from stoker.graph.evaluation.definitions import evaluate
from stoker.graph.evaluation.type_resolution import find_target
from stoker.graph.model.blueprint import Blueprint
from stoker.graph.model.desired import Desired
from stoker.graph.model.identity import Identity
from stoker.graph.model.nodes import Reading, ResourceNode, Scope
from stoker.graph.model.target import Target
from stoker.hot import limits
from stoker.hot.diagnostics import Diagnostic
from stoker.hot.expressions import decide, value_of
from stoker.hot.properties import check_properties
from stoker.hot.scrubber import StackScrubber
from stoker.hot.template import ALWAYS, NOTHING, Definition, Template
from stoker.hot.values import UNKNOWN, Unknown, leaves, map_leaves, reveal, select
from stoker.plugin import Failure, GroupState, GroupType, Member
from stoker.plugin.catalog import LINKS, Catalog
from stoker.plugin.schema import build, rules
from stoker.plugin.stack import StackType

_MARKER = re.compile("\ue000[0-9]+\ue001")
_MEMBERS = 16
"""How many members of each type stand for a group. They may differ by their index."""


def find(
    scope: Scope, blueprint: Blueprint, catalog: Catalog
) -> Iterator[tuple[ResourceNode, ResourceNode]]:
    """Pairs of a scope's resources. The first is, or holds, what must wait for the second."""
    nodes = [n for n in scope.resources.values() if n.target and n.target.implementation != LINKS]
    if len(nodes) < 2 or not any(_has_inside(node.target) for node in nodes):
        return
    preview = _Preview(blueprint, catalog)
    known = {name: node.value if node.done else UNKNOWN for name, node in scope.parameters.items()}
    outer = _PreviewScope(preview, scope.template, scope, None, lambda: known)
    outer.resources = {
        node.name: ResourceNode(outer, definition=node.definition, target=node.target)
        for node in nodes
    }
    plain = {each.name: each for each in map(_Previewed, outer.flattened())}
    siblings = Siblings(plain.values())
    for me in plain.values():
        kind = me.node.target.core.kind if me.node.target else None
        if kind and me.node.definition.external_id is NOTHING:
            for other in filter(None, map(plain.get, implied_by(kind, me, siblings))):
                if (mine := me.node.path[0]) != (theirs := other.node.path[0]):
                    yield scope.resources[mine], scope.resources[theirs]


def _has_inside(target: Target | None) -> bool:
    return bool(target and target.core.is_scope)


class _Preview:
    def __init__(self, blueprint: Blueprint, catalog: Catalog) -> None:
        self.blueprint, self.catalog, self.room = blueprint, catalog, limits.RESOURCES
        self._markers: dict[ResourceNode, str] = {}

    def marker(self, node: ResourceNode) -> str:
        return self._markers.setdefault(node, f"\ue000{len(self._markers)}\ue001")


class _PreviewScope(Scope):
    """A scope that evaluates only what is asked for, and reports nothing."""

    def __init__(
        self,
        preview: _Preview,
        template: Template,
        around: Scope,
        facade: ResourceNode | None,
        given: Callable[[], Mapping[str, Any]],
    ) -> None:
        registry = around.registry
        if facade and facade.target:
            registry = registry.inside(facade.name, facade.target.entry)
        super().__init__(Identity(), template, registry, around.files, Reading(), facade)
        self.preview, self._given = preview, functools.cache(given)
        self._inner: dict[str, _PreviewScope | None] = {}
        self._outputs: dict[str, Any] = {}
        self._giving = False

    def flattened(self) -> Iterator[ResourceNode]:
        for name, node in self.resources.items():
            if not _has_inside(node.target):
                yield node
            elif inner := self._inside(name):
                yield from inner.flattened()

    def report(self, diagnostic: Diagnostic) -> None:
        """The real scope will report it."""

    def facade(self, key: str) -> Any:
        return UNKNOWN

    def parameter(self, name: str) -> Any:
        if self._giving:  # peers are given their own outputs
            return UNKNOWN
        self._giving = True
        given, self._giving = self._given(), False
        return given.get(name, UNKNOWN)

    def reference(self, resource: str) -> Any:
        return self.attribute(resource, ["OS::stack_id"])

    def attribute(self, resource: str, path: list[Any]) -> Any:
        node = self.resources.get(resource)
        if node and not _has_inside(node.target):
            return self.preview.marker(node)
        inner = self._inside(resource) if node and path else None
        if inner and path[0] == "outputs" and node and node.target and node.target.kind:
            path = path[1:]
        return inner._read(str(path[0]), path[1:]) if inner and path else UNKNOWN

    def _read(self, name: str, path: list[Any]) -> Any:
        if name.startswith("resource."):
            _, member, *attribute = name.split(".", 2)
            path = [*attribute, *path]
            return self.attribute(member, path) if path else self.reference(member)
        if name not in self._outputs:
            self._outputs[name] = UNKNOWN  # for a cycle that leads back here
            if output := self.template.outputs.get(name):
                self._outputs[name] = value_of(output.value, self)
        value = self._outputs[name]
        return value if type(value) is str else select(value, path)

    def _inside(self, name: str) -> _PreviewScope | None:
        if name not in self._inner:
            self._inner[name], node = None, self.resources[name]
            if node.target and len(node.path) <= limits.STACK_DEPTH and self.preview.room > 0:
                self._open(node, node.target)
        return self._inner[name]

    def _open(self, node: ResourceNode, target: Target) -> None:
        preview, kind = self.preview, target.kind
        want = functools.cache(
            lambda: evaluate(node, target, preview.blueprint, StackScrubber(), {})
        )

        def given() -> Mapping[str, Any]:
            """A marker is kept even where a parameter's type or constraints would refuse it."""
            values = dict(want().parameters)
            if kind is None and UNKNOWN in values.values():
                written = value_of(node.definition.properties, self)
                items = written.items() if type(written) is dict else ()
                values |= {k: v for k, v in items if values.get(k) is UNKNOWN and _markers(v)}
            return values

        template = want().template if isinstance(kind, StackType) else target.template
        template = template or Template(self.template.source)
        inner = self._inner[node.name] = _PreviewScope(preview, template, self, node, given)
        definitions = list(filter(inner._may_exist, template.resources.values()))
        if isinstance(kind, GroupType):
            members = _some_members(kind, value_of(node.definition.properties, self))
            definitions = [groups.definition_of(each, node, Desired(target)) for each in members]
        preview.room -= len(definitions)
        for written in definitions:
            made = inner.resources[written.name] = ResourceNode(inner, definition=written)
            made.target = find_target(made, preview.blueprint, preview.catalog)

    def _may_exist(self, written: Definition) -> bool:
        condition = written.condition
        return condition is ALWAYS or decide(condition, written.place, self) is not False


def _some_members(kind: GroupType, given: Any) -> Iterable[Member]:
    """An empty group may grow, so it is asked for a spare member."""
    if type(given) is not dict:
        return
    given = {key: UNKNOWN if type(v) is str and _markers(v) else v for key, v in given.items()}
    properties, mistakes = check_properties(rules(kind.Properties), given, "")
    if mistakes:
        return
    policy, seen = kind.Policy and build(kind.Policy, {}), collections.Counter[str]()
    state = GroupState(spares=1, room=limits.RESOURCES, policy=policy)
    with contextlib.suppress(Failure):
        expansion = groups.expand(kind, properties, None, state)[0]
        for member in expansion.members if expansion else ():
            seen[member.type] += 1
            if seen[member.type] <= _MEMBERS:
                yield member


class _Previewed(Written):
    @property
    def name(self) -> str:
        scope = self.node.scope
        assert isinstance(scope, _PreviewScope)
        return scope.preview.marker(self.node)

    def refers_to(self, prop: str) -> frozenset[str]:
        return frozenset(_markers(self._values(prop)))

    def value(self, prop: str) -> Any:
        given = next((each for each in self._values(prop) if each is not None), None)
        return map_leaves(given, lambda v: None if type(v) is Unknown or _markers(v) else v)

    def _values(self, prop: str) -> Sequence[Any]:
        return [reveal(value_of(each, self.node.scope)) for each in self.spellings(prop)]


def _markers(value: Any) -> list[str]:
    texts = (leaf for leaf in leaves(reveal(value)) if type(leaf) is str)
    return [marker for text in texts for marker in _MARKER.findall(text)]
