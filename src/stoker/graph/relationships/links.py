"""Turning a scope's `relationships` into nodes.

A link is a resource beside its two ends. Where the source stands for several things, as a group
does, that resource is a group of links, which keeps step with it.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from stoker.graph.evaluation.type_resolution import find_target
from stoker.graph.model.blueprint import Blueprint
from stoker.graph.model.nodes import Link, ResourceNode
from stoker.graph.model.target import Target
from stoker.hot.diagnostics import Diagnostic, Place
from stoker.hot.expressions import Call, Constant
from stoker.hot.relationships import Relationship
from stoker.hot.suggestions import did_you_mean
from stoker.hot.template import Definition
from stoker.plugin import GroupType, RelationshipType
from stoker.plugin.catalog import LINKS, Catalog, PluginError
from stoker.plugin.relationship import ENDS, PREFIX, fed_property
from stoker.plugin.schema import rules


def add_links(
    nodes: Sequence[ResourceNode], blueprint: Blueprint, catalog: Catalog
) -> list[ResourceNode]:
    """Add a node to the scope for each relationship, report problems, and return the nodes."""
    made: list[ResourceNode] = []
    for node in nodes:
        for written in node.definition.relationships if node.target else ():
            link = _resolve(node, written, blueprint, catalog)
            if link is None or any(_same(link, other.links[0]) for other in made):
                continue
            if fed_property(link.resolved.kind):
                node.links = [*node.links, link]
            else:
                made.append(_node_for(link, node, catalog))
                node.scope.resources[made[-1].name] = made[-1]
    return made


def roles_of(link: Link, end: str) -> tuple[str, ...]:
    kind = link.resolved.kind
    if not isinstance(kind, RelationshipType):
        return ()
    return kind.sources if end == "source" else kind.targets


def names_taken(target: Target) -> Collection[str]:
    """The properties of a relationship type, or the parameters of its template."""
    if target.kind:
        return rules(target.kind.Properties)
    return target.template.parameters if target.template else ()


def address_output(link: Link, outputs: Collection[str]) -> str | None:
    """The output by which a nested template is one end, in place of the servers inside it."""
    name, by_address = link.written.address_from or "address", names_taken(link.resolved)
    return name if name in outputs and "source_address" in by_address else None


def misfit(link: Link, end: str, name: str, written_type: str, role: str | None) -> str:
    """Say why a resource cannot be this end of the link."""
    takes = " or ".join(f"a {each}" for each in roles_of(link, end))
    short = link.type.removeprefix(PREFIX)
    is_a = f"a {role}" if role else written_type
    return f'"{name}" cannot be the {end} of {short}, which is {takes}: it is {is_a}'


def _resolve(
    node: ResourceNode, written: Relationship, blueprint: Blueprint, catalog: Catalog
) -> Link | None:
    scope, key = node.scope, written.place.key()
    name, inverse = _type_name(node, written, catalog)
    if name is None or not _names_another(node, written):
        return None
    stand_in = ResourceNode(scope, definition=Definition(node.name, name, key, key, key))
    target = find_target(stand_in, blueprint, catalog)
    other = scope.resources.get(written.other) if isinstance(written.other, str) else None
    switched_off = any(map(_does_nothing, (target, node.target, other.target if other else None)))
    if target is None or switched_off or (isinstance(written.other, str) and not other):
        return None
    link = Link(written, name, target, *((other, node) if inverse else (node, other)))
    return link if _is_sound(link, node, catalog) else None


def _names_another(node: ResourceNode, written: Relationship) -> bool:
    other, scope = written.other, node.scope
    if other == node.name:
        _report(node, f'"{node.name}" cannot be linked to itself', written.other_place)
    elif isinstance(other, str) and other not in scope.template.resources:
        message = f'The specified reference "{other}" (in {node.name}) is incorrect.'
        _report(node, message, written.other_place, scope.missing_resource_hint(other))
    else:
        return True
    return False


def _type_name(
    node: ResourceNode, written: Relationship, catalog: Catalog
) -> tuple[str | None, bool]:
    """Return the relationship's type, and whether it is declared by its target."""
    registry = node.scope.registry
    if registry.resolve(PREFIX + written.name, node.name, catalog):
        return PREFIX + written.name, False
    inverses = {kind.inverse: name for name, kind in _installed(catalog).items() if kind.inverse}
    if written.name in inverses:
        return PREFIX + inverses[written.name], True
    known = [n for n in (*catalog.names(), *registry.entries) if n.startswith(PREFIX)]
    hint = did_you_mean(written.name, [*(name.removeprefix(PREFIX) for name in known), *inverses])
    message = f'there is no relationship "{written.name}"'
    mapping = (
        f"map {PREFIX}{written.name} to a template of your own. A new plug-in needs `stoker stop`"
    )
    _report(node, message, written.place.key(), hint or mapping)
    return None, False


def _is_sound(link: Link, node: ResourceNode, catalog: Catalog) -> bool:
    written, takes = link.written, names_taken(link.resolved)
    faults: list[tuple[str, Place, str | None]] = []
    options = [name for name in takes if not name.startswith(ENDS)]
    for key in (key for key in written.options if key not in takes or key in ENDS):
        message = f'{written.name} has no option "{key}"'
        faults.append((message, written.place.key(key), did_you_mean(key, options)))
    ends = dict(zip(ENDS, (link.source, link.target), strict=True))
    for end, each in ends.items():
        if each and each.target and not _may_be(link, end, each.target):
            message = misfit(link, end, each.name, each.definition.type, each.target.role)
            able = "; ".join(_abilities(one, catalog) for one in ends.values() if one)
            faults.append((message, written.place.key(), able))
    source = link.source.target if link.source else None
    if written.address_from and source and source.kind and not isinstance(source.kind, GroupType):
        message = "address_from names an output, and so needs a template as the source"
        faults.append((message, written.place.key("address_from"), None))
    for fault in faults:
        _report(node, *fault)
    return not faults and all(each is None or each.target for each in ends.values())


def _may_be(link: Link, end: str, target: Target) -> bool:
    """Whether the type fits this end. A template or a group is checked once it is opened."""
    roles, role = roles_of(link, end), target.role
    exact = end == "source" and fed_property(link.resolved.kind)
    return not roles or role in roles or (role is None and target.is_scope and not exact)


def _abilities(node: ResourceNode, catalog: Catalog) -> str:
    if node.target is None or (node.target.is_scope and not node.target.role):
        return f'"{node.name}" can do what the resources in it can'
    role, found = node.target.role, []
    for name, kind in _installed(catalog).items():
        found += [name] if role in kind.sources else []
        found += [kind.inverse or f"be the target of {name}"] if role in kind.targets else []
    return f'"{node.name}" can: {", ".join(found)}' if found else f'"{node.name}" has no such links'


def _installed(catalog: Catalog) -> Mapping[str, RelationshipType]:
    def loaded() -> Iterator[tuple[str, Any]]:
        for name in (name for name in catalog.names() if name.startswith(PREFIX)):
            try:
                yield name.removeprefix(PREFIX), catalog.get(name)
            except PluginError:
                continue  # it is reported where it is used

    return {name: kind for name, kind in loaded() if isinstance(kind, RelationshipType)}


def _node_for(link: Link, declarer: ResourceNode, catalog: Catalog) -> ResourceNode:
    """Make a link's node. It has one name from either end, so its declaration can move."""
    scope, place = declarer.scope, link.written.place
    first, last = (each.name if each else _outside(link) for each in (link.source, link.target))
    name = stem = f"{first}-{link.type.removeprefix(PREFIX)}-{last}".replace("/", "-")
    number = 1
    while name in scope.resources or name in scope.template.resources:
        name = f"{stem}-{(number := number + 1)}"
    ruling = (link.source or declarer).definition
    definition = Definition(
        *(name, link.type, place, place.key(), place),
        convergence=ruling.convergence,
        convergence_place=ruling.convergence_place,
    )
    target = Target(LINKS, catalog.get(LINKS)) if _fans_out(link) else link.resolved
    certain = all(each.certain for each in (link.source, link.target) if each)
    return ResourceNode(scope, definition=definition, target=target, certain=certain, links=[link])


def _fans_out(link: Link) -> bool:
    source = link.source.target.core if link.source and link.source.target else None
    if source is None or not source.is_scope:
        return False
    if isinstance(source.kind, GroupType):
        return True
    outputs = source.template.outputs if source.template else ()
    return bool(roles_of(link, "source")) and not address_output(link, outputs)


def _outside(link: Link) -> str:
    """A name for an end that a function gives: that of the parameter, if it is one."""
    other = link.written.other
    named = type(other) is Call and type(other.args) is Constant and other.args.value
    return named if type(named) is str else "outside"


def _same(one: Link, other: Link) -> bool:
    """Whether two links are one that is declared at both ends."""
    if None in (one.source, one.target):
        return False
    ends = [(link.type, link.source, link.target) for link in (one, other)]
    return ends[0] == ends[1] and one.written.options == other.written.options


def _does_nothing(target: Target | None) -> bool:
    return bool(target and target.kind and target.kind.any_property)


def _report(node: ResourceNode, message: str, place: Place, hint: str | None = None) -> None:
    node.scope.report(Diagnostic(message, place, hint, kind="relationship", within=node.path))
