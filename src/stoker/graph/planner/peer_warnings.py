"""Warning where a change of peers would replace the members that are told of it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from stoker.graph.builder.edges import Written
from stoker.graph.builder.walk import Graph
from stoker.graph.model.desired import Desired
from stoker.graph.model.nodes import ResourceNode
from stoker.hot.diagnostics import Diagnostic
from stoker.plugin import Change
from stoker.plugin.schema import NotKnownYet, build


class PeerWarnings:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._passing_on: set[tuple[str, ...]] = set()
        """Values and configs that are made of peers."""

    def about(self, node: ResourceNode, desired: Desired) -> Iterator[Diagnostic]:
        kind = desired.target.kind
        if kind is None or desired.is_scope or not self._graph.awaiting_peers:
            return
        lacking = self._graph.awaiting_peers.get(node.path)
        fed = {path[1] for path in (lacking.pending if lacking else ()) if path[:1] == (0,)}
        with node.scope.early():
            fed |= {
                name
                for name in desired.properties
                for other in Written(node).refers_to(name)
                if (*node.scope.path, other) in self._passing_on
            }
        props = build(kind.Properties, desired.properties)
        for name in sorted(fed & desired.properties.keys()):
            change = Change.HARMLESS
            with contextlib.suppress(NotKnownYet):
                change = kind.change(name, props, props)
            if (
                kind.virtual
                and not kind.leaves_first
                and (kind.expendable or change is Change.HARMLESS)
            ):
                self._passing_on.add(node.path)
            elif change is Change.REPLACING and not kind.expendable:
                yield Diagnostic(
                    f'peers feed "{name}", so each change of the group needs a new {node.name}',
                    node.definition.properties_place.key(name),
                    "pass them to a software deployment, which is updated in place",
                    "warning",
                    within=node.path,
                )
