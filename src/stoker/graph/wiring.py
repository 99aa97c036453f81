"""The edges inside one scope: what functions read, `depends_on`, and what types imply."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from stoker.graph.nodes import Node, ParameterNode, ResourceNode
from stoker.graph.scope import Scope
from stoker.hot.diagnostics import Diagnostic, Place
from stoker.hot.expressions import (
    Constant,
    Expression,
    MapOf,
    first_argument,
    references,
    value_of,
)
from stoker.hot.template import NOTHING
from stoker.hot.values import Unknown, map_leaves, marks, reveal
from stoker.plugin import Sibling
from stoker.plugin.resource import overrides
from stoker.plugin.schema import rules

Edges = dict[ResourceNode, dict[ResourceNode, Place | None]]
"""Each resource's needs, with where each is written. An implied need has no place."""


def wire(scope: Scope, resources: Sequence[ResourceNode]) -> list[ResourceNode]:
    """Connect new resources and the outputs. Returns the resources that are in a cycle."""
    with scope.early():
        edges: Edges = {node: _written_needs(node) for node in resources}
        _add_implied_needs(scope, edges)
        for output in scope.outputs.values():
            for other in _read_by([output.output.value], scope):
                output.wait_for(other)
    for node in resources:
        _add_depends_on(node, edges[node])
    stuck = _break_cycles(scope, edges)
    for node, needs in edges.items():
        node.needs = list(needs)
        for other in needs:
            node.wait_for(other)
    return stuck


def _read_by(expressions: Iterable[Expression], scope: Scope) -> dict[Node, Place]:
    found: dict[Node, Place] = {}
    for expression in expressions:
        for call in () if type(expression) is Constant else references(expression, scope):
            name, reads = first_argument(call, scope), call.function.reads
            if type(name) is not str:
                continue
            if reads != "parameter" and name in scope.resources:
                found.setdefault(scope.resources[name], call.place)
            elif reads != "resource" and name in scope.parameters:
                found.setdefault(scope.parameters[name], call.place)
    return found


def _written_needs(node: ResourceNode) -> dict[ResourceNode, Place | None]:
    written = node.definition
    parts = (written.properties, written.metadata, written.update_policy, written.external_id)
    needs: dict[ResourceNode, Place | None] = {}
    for other, place in _read_by(parts, node.scope).items():
        if isinstance(other, ResourceNode):
            needs[other] = place
        elif isinstance(other, ParameterNode):
            node.wait_for(other)
    return needs


def _add_depends_on(node: ResourceNode, needs: dict[ResourceNode, Place | None]) -> None:
    scope = node.scope
    for index, name in enumerate(node.definition.depends_on):
        place = node.definition.place.at(scope.template.version.spell("depends_on"), index)
        if name in scope.resources:
            needs[scope.resources[name]] = place
        elif name not in scope.template.resources:  # one whose condition is false is no error
            message = f'The specified reference "{name}" (in {node.name}) is incorrect.'
            hint = scope.missing_resource_hint(name)
            scope.report(Diagnostic(message, place, hint, kind="reference", within=node.path))


@dataclass(frozen=True)
class _Sibling:
    node: ResourceNode

    @property
    def name(self) -> str:
        return self.node.name

    def refers_to(self, prop: str) -> frozenset[str]:
        read = _read_by(self._spellings(prop), self.node.scope)
        return frozenset(node.name for node in read if isinstance(node, ResourceNode))

    def value(self, prop: str) -> Any:
        for expression in self._spellings(prop):
            if (value := value_of(expression, self.node.scope)) is not None:
                marks(value)
                return map_leaves(reveal(value), lambda v: None if type(v) is Unknown else v)
        return None

    def _spellings(self, prop: str) -> list[Expression]:
        kind = self.node.target.kind if self.node.target else None
        rule = rules(kind.Properties).get(prop) if kind else None
        names = (prop, *(rule.formerly if rule else ()))
        match self.node.definition.properties:
            case MapOf(items):
                return [items[name] for name in names if name in items]
            case Constant(dict(values)):
                return [Constant(values[name]) for name in names if name in values]
        return []


class _Siblings:
    def __init__(self, scope: Scope) -> None:
        self._by_type: dict[str, list[Sibling]] = collections.defaultdict(list)
        for node in scope.resources.values():
            if node.target:
                self._by_type[node.target.implementation].append(_Sibling(node))

    def of_type(self, name: str) -> Sequence[Sibling]:
        return self._by_type.get(name, ())


def _add_implied_needs(scope: Scope, edges: Edges) -> None:
    siblings = None
    for node, needs in edges.items():
        kind = node.target.kind if node.target else None
        if kind is None or node.definition.external_id is not NOTHING:
            continue
        if overrides(kind, "implicit_dependencies"):
            siblings = siblings or _Siblings(scope)
            try:
                names = list(kind.implicit_dependencies(_Sibling(node), siblings))
            except (TypeError, ValueError, LookupError, AttributeError):
                continue  # the values are not checked yet, and the check will say what is wrong
            for name in names:
                if name != node.name:
                    needs.setdefault(scope.resources[name], None)


def _break_cycles(scope: Scope, edges: Edges) -> list[ResourceNode]:
    """An implied edge gives way to written ones. Any other cycle is an error."""
    stuck = []
    while any(edges.values()) and (cycle := _find_cycle(edges)):
        steps = list(itertools.pairwise([*cycle, cycle[0]]))
        if implied := next(((a, b) for a, b in steps if edges[a][b] is None), None):
            del edges[implied[0]][implied[1]]
            continue
        names = " -> ".join(node.name for node in (*cycle, cycle[0]))
        for index, (node, other) in enumerate(steps[:20]):
            needs, place = f'"{node.name}" waits for "{other.name}"', edges[node][other]
            first = Diagnostic(
                f"Circular Dependency Found: {names[:500]}", place, needs, kind="cycle"
            )
            further = Diagnostic(f"in the cycle, {needs}", place, severity="note")
            scope.report(further if index else first)
        for node in cycle:
            edges[node].clear()
        stuck += cycle
    return stuck


def _find_cycle(edges: Edges) -> list[ResourceNode] | None:
    finished: set[ResourceNode] = set()
    for start in edges:
        trail = {start: iter(edges[start])} if start not in finished else {}
        while trail:
            other = next(trail[next(reversed(trail))], None)
            if other is None:
                finished.add(trail.popitem()[0])
            elif other in trail:
                nodes = list(trail)
                return nodes[nodes.index(other) :]
            elif other not in finished:
                trail[other] = iter(edges.get(other, ()))
    return None
