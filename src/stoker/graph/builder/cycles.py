"""Cycles among one scope's resources. Those through a nested stack or a group are peers.

There, reading the nested stack no longer waits for all of it, and the nested stack no longer waits
for all that it reads. Each goes on as soon as the values that it needs are there.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence

from stoker.graph.model.nodes import Node, OutputNode, ResourceNode, Scope
from stoker.hot.diagnostics import Diagnostic, Place

Edges = dict[ResourceNode, dict[ResourceNode, Place | None]]
"""Each resource's needs, with where each is written. An implied need has no place."""


def is_facade(node: ResourceNode) -> bool:
    return bool(node.target and node.target.is_scope)


def relax(
    edges: Edges, outputs: dict[OutputNode, list[ResourceNode]], open_ended: Sequence[ResourceNode]
) -> dict[Node, list[ResourceNode]]:
    """Take out the edges that peers do without, and return them by reader.

    `open_ended` are nested stacks that wait for a cycle further out, which may lead through them.
    """
    early: dict[Node, list[ResourceNode]] = {}
    facades = [node for node, needs in edges.items() if needs and is_facade(node)]
    if facades and _find_cycle(edges):
        users: dict[ResourceNode, list[ResourceNode]] = {}
        for node, needs in edges.items():
            for other in needs:
                users.setdefault(other, []).append(node)
        for ring in {reach(edges, edges[f]) & reach(users, users.get(f, ())) for f in facades}:
            for node in (node for node in edges if node in ring):
                early[node] = [o for o in edges[node] if o in ring and _only_reads(node, o, edges)]
    if open_ended:
        feeding = reach(edges, itertools.chain(*outputs.values()))
        for node in (node for node in edges if node in feeding):
            read = [o for o in edges[node] if o in open_ended and _only_reads(node, o, edges)]
            early[node] = list(dict.fromkeys([*early.get(node, ()), *read]))
        for output, read in outputs.items():
            early[output] = [other for other in read if other in open_ended]
            read[:] = [other for other in read if other not in open_ended]
    for reader, read in early.items():
        for other in read:
            other.early_readers = [*other.early_readers, reader]
            if isinstance(reader, ResourceNode):
                del edges[reader][other]
    return early


def _only_reads(node: ResourceNode, other: ResourceNode, edges: Edges) -> bool:
    written = edges[node][other] is not None and other.name not in node.definition.depends_on
    return written and (is_facade(node) or is_facade(other))


def reach(
    edges: Mapping[ResourceNode, Iterable[ResourceNode]], start: Iterable[ResourceNode]
) -> frozenset[ResourceNode]:
    found, pending = set(), list(start)
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending.extend(edges.get(node, ()))
    return frozenset(found)


def break_cycles(scope: Scope, edges: Edges) -> list[ResourceNode]:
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
