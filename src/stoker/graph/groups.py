"""Asking a group for its members, and writing each as a definition."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from stoker.graph.nodes import ResourceNode
from stoker.graph.stored import Instance, Stored, current_of
from stoker.hot.expressions import Constant
from stoker.hot.functions.base import spread
from stoker.hot.template import NOTHING, Definition
from stoker.hot.values import Secret, Unknown, map_leaves, reveal
from stoker.plugin import Expansion, GroupState, GroupType, Member
from stoker.plugin.schema import NotKnownYet, build, rules


def group_state(instance: Instance | None, stored: Stored, room: int) -> GroupState:
    if instance is None or instance.inner_id is None:
        return GroupState(room=room)
    members = {
        name: member
        for name, instances in stored.members(instance.inner_id).items()
        if (member := current_of(instances))
    }
    return GroupState(
        instance.action == "CREATE" and instance.status != "COMPLETE" and not members,
        instance.data,
        {name: reveal(member.reference) for name, member in members.items()},
        frozenset(name for name, member in members.items() if member.status == "FAILED"),
        room,
    )


def expand(
    kind: GroupType, properties: Mapping[str, Any], instance: Instance | None, state: GroupState
) -> tuple[Expansion | None, bool]:
    """The members, and whether they are certain. Raises Failure.

    Where a plan does not know the size yet, the present size or the default stands in for it.
    """
    try:
        return kind.expand(build(kind.Properties, properties), state), True
    except NotKnownYet:
        schema, old = rules(kind.Properties), instance.properties if instance else {}
    guessed = dict(properties)
    for name, value in properties.items():
        if type(value) is Unknown and (guess := old.get(name, schema[name].default)) is not None:
            guessed[name] = guess
    try:
        return kind.expand(build(kind.Properties, guessed), state), False
    except NotKnownYet:
        return None, False


def definition_of(member: Member, group: ResourceNode) -> Definition:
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
