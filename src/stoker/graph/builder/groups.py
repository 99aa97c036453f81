"""Asking a group for its members, and writing each as a definition."""

from __future__ import annotations

import collections
from collections.abc import Mapping
from typing import Any

from stoker.graph.model.desired import Desired
from stoker.graph.model.nodes import ResourceNode, Scope
from stoker.graph.model.protection import lost_with
from stoker.graph.model.stored import Stored, current_of, is_dead, with_insides
from stoker.hot.expressions import Constant
from stoker.hot.functions.base import spread
from stoker.hot.template import NOTHING, Definition
from stoker.hot.values import Secret, Unknown, leaves, map_leaves, reveal
from stoker.instance import Instance
from stoker.plugin import Expansion, GroupState, GroupType, Member
from stoker.plugin.catalog import Catalog
from stoker.plugin.schema import NotKnownYet, build, rules
from stoker.status import COMPLETE, CREATE, FAILED


def group_state(
    instance: Instance | None, stored: Stored, catalog: Catalog, **facts: Any
) -> GroupState:
    def servers_in(reference: str) -> Mapping[str, str] | None:
        found = stored.by_reference(reference)
        nested = found and found.inner_id and reference.endswith(found.inner_id)
        return _servers(found, stored, catalog) if found and nested else None

    if instance is None or instance.inner_id is None:
        return GroupState(servers_in=servers_in, **facts)
    members = {
        name: member
        for name, instances in stored.members(instance.inner_id).items()
        if (member := current_of(instances))
    }
    failed = (
        name
        for name, member in members.items()
        if member.status == FAILED
        or any(i.current and is_dead(i) for i in with_insides(stored, member))
    )
    return GroupState(
        new=instance.action == CREATE and instance.status != COMPLETE and not members,
        data=instance.data,
        members={name: reveal(member.reference) for name, member in members.items()},
        failed=frozenset(failed),
        protected=frozenset(name for name, each in members.items() if any(lost_with(stored, each))),
        spares=instance.group.surge,
        founded=instance.group.founded,
        servers_in=servers_in,
        **facts,
    )


def _servers(facade: Instance, stored: Stored, catalog: Catalog) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, instances in stored.members(facade.inner_id or "").items():
        if (one := current_of(instances)) and one.inner_id:
            found |= {f"{name}-{k}": v for k, v in _servers(one, stored, catalog).items()}
        elif one and one.physical_id and catalog.get(one.implementation).role == "server":
            found[name] = one.physical_id
    return found


def make_members(
    scope: Scope,
    kind: GroupType,
    desired: Desired,
    expansion: Expansion,
    state: GroupState,
    sample: bool,
    frozen: Mapping[str, ResourceNode],
) -> list[ResourceNode]:
    """With `sample`, one member stands for all those of its type. The `frozen` have their nodes."""
    group = scope.facade_node
    assert group is not None
    members = list(expansion.members)
    alike = collections.Counter(member.type for member in members)
    if sample and not any(member.after for member in members):
        members = list({member.type: member for member in reversed(members)}.values())[::-1]
    whole = len(members) == len(expansion.members)
    earlier = desired.former and expand(kind, desired.former.properties, None, state)[0]
    former = {member.name: member for member in earlier.members} if earlier else {}
    nodes = []
    for member in members:
        if member.name in frozen:
            nodes.append(frozen[member.name])
            continue
        node = ResourceNode(scope, definition=definition_of(member, group, desired))
        node.copies = 1 if whole else alike[member.type]
        if member.name in former:
            node.former_definition = definition_of(former[member.name], group, desired)
        if desired.pending and Unknown.PENDING in leaves([member.properties, member.metadata]):
            node.held_by = [scope.start]
        nodes.append(node)
    return nodes


def expand(
    kind: GroupType, properties: Mapping[str, Any], instance: Instance | None, state: GroupState
) -> tuple[Expansion | None, bool]:
    """The members, and whether they are certain. Raises Failure.

    Where a plan does not know the size yet, the present size or the default stands in for it.
    """
    try:
        return kind.expand(build(kind.Properties, properties), state), True
    except NotKnownYet:
        schema, old = rules(kind.Properties), instance.applied.properties if instance else {}
    guessed = dict(properties)
    for name, value in properties.items():
        if type(value) is Unknown and (guess := old.get(name, schema[name].default)) is not None:
            guessed[name] = guess
    try:
        return kind.expand(build(kind.Properties, guessed), state), False
    except NotKnownYet:
        return None, False


def definition_of(member: Member, group: ResourceNode, desired: Desired) -> Definition:
    properties, place = spread(member.properties), group.definition.properties_place
    if member.skip_nulls and type(properties) is dict:
        properties = {name: value for name, value in properties.items() if value is not None}
    if member.substitute:
        properties = _substitute(properties, member.substitute)
    return Definition(
        member.name,
        member.type,
        group.definition.place,
        place.at(*member.type_written_at),
        place.at(*member.written_at),
        Constant(properties),
        Constant(member.metadata) if member.metadata else NOTHING,
        tuple(member.after),
        hooks=Constant(desired.member_webhooks) if desired.member_webhooks else NOTHING,
    )


def _substitute(value: Any, replacements: Mapping[str, str]) -> Any:
    def replaced(leaf: Any) -> Any:
        if type(leaf) is Secret:
            return Secret(_substitute(leaf.value, replacements))
        if type(leaf) is str:
            for old, new in replacements.items():
                leaf = leaf.replace(old, new)
        return leaf

    return map_leaves(value, replaced)
