"""A stack's resources and the edges between them, as plain data."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from stoker.graph.model.nodes import ResourceNode, Scope
from stoker.plugin.relationship import PREFIX

Declared = Mapping[str, Mapping[str, Any]]
DEPENDS = "depends_on"


def declared(scope: Scope) -> dict[str, dict[str, Any]]:
    """Each resource's `type`, what it `needs`, and the `links` that it is or is given."""
    return {name: _entry(node) for name, node in scope.resources.items()}


def all_declared(scope: Scope) -> Iterator[tuple[Sequence[str], Declared]]:
    yield scope.path, declared(scope)
    for node in scope.resources.values():
        yield from all_declared(node.inner) if node.inner else ()


def outline(stacks: Iterable[tuple[Sequence[str], Declared]]) -> dict[str, Any]:
    """From each stack's path and resources. A relationship is an edge from source to target."""
    resources: list[dict[str, Any]] = []
    edges: list[dict[str, str]] = []
    shown: set[tuple[str, ...]] = {()}
    for path, entries in sorted(stacks, key=lambda stack: tuple(stack[0])):
        for name, entry in entries.items() if tuple(path) in shown else ():
            links = [link for link in entry.get("links", ()) if None not in link]
            pairs = [(kind, source, target) for kind, source, target in links]
            if not (links and entry["type"].startswith(PREFIX)):
                shown.add((*path, name))
                resources.append({"resource": ".".join((*path, name)), "type": entry["type"]})
                resources[-1]["within"] = ".".join(path) or None
                linked = {target for _, _, target in links}
                pairs += [(DEPENDS, name, need) for need in entry["needs"] if need not in linked]
            edges += [
                {"from": ".".join((*path, one)), "to": ".".join((*path, other)), "kind": kind}
                for kind, one, other in pairs
            ]
    return {"resources": resources, "edges": edges}


def links_in(stacks: Iterable[tuple[Sequence[str], Declared]]) -> Iterator[tuple[str, ...]]:
    """The source, target and kind of each edge that is a resource, and that resource's path."""
    for path, entries in stacks:
        for name, entry in entries.items():
            for kind, *ends in entry.get("links", ()) if entry["type"].startswith(PREFIX) else ():
                if None not in ends:
                    source, target, own = (".".join((*path, each)) for each in (*ends, name))
                    yield source, target, kind, own


def _entry(node: ResourceNode) -> dict[str, Any]:
    entry = {"type": node.definition.type, "needs": [need.name for need in node.needs]}
    links = [
        [link.type.removeprefix(PREFIX), *(end and end.name for end in (link.source, link.target))]
        for link in node.links
    ]
    return {**entry, "links": links} if links else entry
