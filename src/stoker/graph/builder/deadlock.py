"""Explaining a true cycle among peers: each value on it waits for the next."""

from __future__ import annotations

from stoker.graph.builder.edges import parts_of, read_by
from stoker.graph.model.nodes import Node, OutputNode, ParameterNode, ResourceNode
from stoker.hot.diagnostics import Diagnostic, Place

_MOST_STEPS = 20


def explain(parked: Node) -> list[Diagnostic]:
    trail: dict[Node, Node] = {}
    node: Node | None = parked
    while node is not None and node not in trail:
        awaited = _awaited(node)
        trail[node], node = awaited or node, awaited
    nodes = list(trail)
    cycle = [n for n in nodes[nodes.index(node) if node else 0 :] if _name(n)]
    names = " -> ".join(map(_name, [*cycle, cycle[0]]))
    found: list[Diagnostic] = []
    for step, following in list(zip(cycle, [*cycle[1:], cycle[0]], strict=True))[:_MOST_STEPS]:
        waits, place = f"{_name(step)} waits for {_name(following)}", _place(step, following)
        first = Diagnostic(f"Circular Dependency Found: {names[:500]}", place, waits, kind="cycle")
        found.append(
            Diagnostic(f"in the cycle, {waits}", place, severity="note") if found else first
        )
    return found


def _awaited(node: Node) -> Node | None:
    scope = node.scope
    if not isinstance(node, ResourceNode | OutputNode):
        return scope.facade_node
    waiting = (n for n in scope.resources.values() if not n.done and node in n.dependents)
    blockers = (n for n in node.blockers if not n.done)
    inner = node.inner if isinstance(node, ResourceNode) else None
    inside = (n for n in (inner.resources.values() if inner else ()) if not n.done)
    return next(waiting, None) or next(blockers, None) or next(inside, None)


def _name(node: Node) -> str:
    if isinstance(node, ResourceNode):
        return ".".join(node.path)
    around = ".".join(node.scope.path)
    if isinstance(node, OutputNode):
        return f"the output {node.output.name} of {around}"
    names = [name for name, other in node.scope.parameters.items() if other is node]
    return f"the parameter {names[0]} of {around}" if names else ""


def _place(node: Node, awaited: Node) -> Place | None:
    scope = node.scope
    if isinstance(node, ParameterNode):
        name = next(name for name, other in scope.parameters.items() if other is node)
        return scope.template.parameters[name].place.key()
    with scope.early():
        if isinstance(node, OutputNode):
            return read_by([node.output.value], scope).get(awaited, node.output.place.key())
        assert isinstance(node, ResourceNode)
        read = read_by(parts_of(node.definition), scope)
    holders = awaited.scope.facade_node.lineage() if awaited.scope.facade_node else ()
    return next((read[n] for n in (awaited, *holders) if n in read), node.definition.place.key())
