"""The edges inside one scope: what functions read, `depends_on`, and what types imply."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from stoker.graph.builder.cycles import Edges, break_cycles, is_facade, reach, relax
from stoker.graph.model.nodes import Node, ParameterNode, ResourceNode, Scope
from stoker.hot.diagnostics import Diagnostic, Place
from stoker.hot.expressions import (
    Constant,
    Expression,
    MapOf,
    first_argument,
    references,
    value_of,
)
from stoker.hot.functions.references import GET_RESOURCE
from stoker.hot.template import NOTHING, Definition
from stoker.hot.values import Unknown, map_leaves, marks, reveal
from stoker.plugin import GroupType, ResourceType, Sibling
from stoker.plugin.catalog import LINKS
from stoker.plugin.relationship import ENDS
from stoker.plugin.resource import overrides
from stoker.plugin.schema import rules


def wire(
    scope: Scope,
    resources: Sequence[ResourceNode],
    nested_needs: Iterable[tuple[ResourceNode, ResourceNode]],
    *,
    follow: bool,
) -> list[ResourceNode]:
    """Connect new resources and the outputs. Returns the resources that are in a cycle."""
    with scope.early():
        edges: Edges = {node: _written_needs(node) for node in resources}
        _add_implied_needs(scope, edges)
        outputs = {
            output: [
                n for n in read_by([output.output.value], scope) if isinstance(n, ResourceNode)
            ]
            for output in scope.outputs.values()
        }
        open_ended = [] if scope.start.done else [n for n in resources if _passes_on_peers(n)]
    for node in resources:
        _add_depends_on(node, edges[node])
    _add_nested_needs(scope, edges, nested_needs)
    early = relax(edges, outputs, open_ended)
    stuck = break_cycles(scope, edges)
    for node, needs in edges.items():
        node.needs = [*needs, *(n for n in early.get(node, ()) if n is not node)]
        for other in needs:
            if follow and _follows(node, other, needs[other]):
                node.leaders, other.followers = [*node.leaders, other], [*other.followers, node]
            else:
                node.wait_for(other)
    for output, read in outputs.items():
        for other in read:
            output.wait_for(other)
    return stuck


def _follows(node: ResourceNode, other: ResourceNode, written_at: Place | None) -> bool:
    kind = node.target.kind if node.target else None
    reads = written_at is not None and other.name not in node.definition.depends_on
    return isinstance(kind, GroupType) and kind.follows and reads and is_facade(other)


def parts_of(written: Definition) -> tuple[Expression, ...]:
    return (
        *(written.properties, written.metadata, written.update_policy),
        *(written.external_id, written.adopt, written.convergence, written.hooks),
        *(expression for _, expression in written.lifecycle),
    )


def _passes_on_peers(node: ResourceNode) -> bool:
    read = read_by([node.definition.properties], node.scope)
    return is_facade(node) and any(isinstance(n, ParameterNode) and not n.done for n in read)


def read_by(expressions: Iterable[Expression], scope: Scope) -> dict[Node, Place]:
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


def attributes_read_by(node: ResourceNode) -> list[ResourceNode]:
    """The resources of which it reads more than the id."""
    scope, parts = node.scope, (e for e in parts_of(node.definition) if type(e) is not Constant)
    with scope.early():
        calls = [call for part in parts for call in references(part, scope)]
        names = [
            first_argument(call, scope)
            for call in calls
            if call.function.reads == "resource" and call.function is not GET_RESOURCE
        ]
    return [scope.resources[n] for n in names if type(n) is str and n in scope.resources]


def _written_needs(node: ResourceNode) -> dict[ResourceNode, Place | None]:
    read = read_by(parts_of(node.definition), node.scope)
    for link in node.links:
        written = link.written
        by_id = [] if isinstance(written.other, str) else [written.other]
        read |= read_by([*by_id, *written.options.values()], node.scope)
        ends = (end for end in (link.source, link.target) if end and end is not node)
        read |= dict.fromkeys(ends, written.other_place)
    return {other: place for other, place in read.items() if isinstance(other, ResourceNode)}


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
class Written:
    """A resource as its template has it: `plugin.Sibling`."""

    node: ResourceNode

    @property
    def name(self) -> str:
        return self.node.name

    def refers_to(self, prop: str) -> frozenset[str]:
        if prop in ENDS and self.node.links:
            end = self.node.links[0].at(prop)
            return frozenset([end.name] if end else ())
        read = read_by(self.spellings(prop), self.node.scope)
        return frozenset(node.name for node in read if isinstance(node, ResourceNode))

    def value(self, prop: str) -> Any:
        for expression in self.spellings(prop):
            if (value := value_of(expression, self.node.scope)) is not None:
                marks(value)
                return map_leaves(reveal(value), lambda v: None if type(v) is Unknown else v)
        return None

    def spellings(self, prop: str) -> list[Expression]:
        kind = self.node.target.core.kind if self.node.target else None
        rule = rules(kind.Properties).get(prop) if kind else None
        names = (prop, *(rule.formerly if rule else ()))
        match self.node.definition.properties:
            case MapOf(items):
                return [items[name] for name in names if name in items]
            case Constant(dict(values)):
                return [Constant(values[name]) for name in names if name in values]
        return []


class Siblings:
    def __init__(self, resources: Iterable[Written]) -> None:
        self._by_type: dict[str, list[Sibling]] = collections.defaultdict(list)
        for each in resources:
            if each.node.target:
                self._by_type[each.node.target.core.implementation].append(each)

    def of_type(self, name: str) -> Sequence[Sibling]:
        return self._by_type.get(name, ())


def implied_by(kind: ResourceType, me: Sibling, siblings: Siblings) -> list[str]:
    try:
        return [name for name in kind.implicit_dependencies(me, siblings) if name != me.name]
    except (TypeError, ValueError, LookupError, AttributeError):
        return []  # the values are not checked yet, and the check will say what is wrong


def _add_implied_needs(scope: Scope, edges: Edges) -> None:
    siblings = None
    for node, needs in edges.items():
        kind = node.target.core.kind if node.target else None
        if node.target and node.target.implementation == LINKS:
            kind = node.links[0].resolved.kind
        if kind is None or node.definition.external_id is not NOTHING:
            continue
        if overrides(kind, "implicit_dependencies"):
            siblings = siblings or Siblings(map(Written, scope.resources.values()))
            for name in implied_by(kind, Written(node), siblings):
                needs.setdefault(scope.resources[name], None)


def _add_nested_needs(
    scope: Scope, edges: Edges, pairs: Iterable[tuple[ResourceNode, ResourceNode]]
) -> None:
    """These are only a guess at what is inside, so none may close a cycle, or wait for peers."""
    upstream: dict[ResourceNode, frozenset[ResourceNode]] = {}
    for node, other in pairs:
        if other in edges[node]:
            continue
        if other not in upstream:
            upstream[other] = reach(edges, [other])
        if node in upstream[other] or (not scope.start.done and _awaits_peers(upstream[other])):
            continue
        edges[node][other] = None
        upstream = {key: found for key, found in upstream.items() if node not in found}


def _awaits_peers(nodes: Iterable[ResourceNode]) -> bool:
    for node in nodes:
        with node.scope.early():
            read = read_by(parts_of(node.definition), node.scope)
        if node.held_by or any(isinstance(n, ParameterNode) and not n.done for n in read):
            return True
    return False
