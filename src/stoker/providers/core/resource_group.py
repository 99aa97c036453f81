"""A number of copies of one resource."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, ClassVar

from stoker.plugin import (
    AllowedValues,
    Attribute,
    Expansion,
    Failure,
    GroupState,
    GroupType,
    Length,
    Member,
    Members,
    Range,
    Schema,
    prop,
)
from stoker.providers.core.members import read_members


class MemberDefinition(Schema):
    type: str = prop("The members' type, or a template.")
    properties: dict[str, Any] | None = prop("Their properties.", verbatim=True)
    metadata: dict[str, Any] | None = prop("Their metadata.", verbatim=True)


class RemovalPolicy(Schema):
    resource_list: list[Any] = prop("Members, by name or by id.", default=[])


class ResourceGroup(GroupType):
    """Members named 0, 1, 2 and so on, all from one definition."""

    class Properties(Schema):
        count: int = prop("How many members.", default=1, constraints=[Range(0)])
        index_var: str = prop(
            "Text that stands for the member's name in its properties.",
            default="%index%",
            constraints=[Length(3)],
            replaces=True,
        )
        resource_def: MemberDefinition = prop("What each member is.")
        removal_policies: list[RemovalPolicy] = prop(
            "Members to remove. Their names are not used again.", default=[]
        )
        removal_policies_mode: str = prop(
            "append adds to the names removed earlier; update replaces that list.",
            default="append",
            constraints=[AllowedValues(["append", "update"])],
        )

    attributes: ClassVar = {
        "refs": Attribute("The members' ids.", "list"),
        "refs_map": Attribute("The members' ids, by name.", "map"),
        "attributes": Attribute("The attribute named next, of each member, by name.", "map"),
        "removed_rsrc_list": Attribute("The names that removal policies have taken out.", "list"),
    }
    any_attribute = True

    def expand(self, props: Properties, state: GroupState) -> Expansion:
        if props.count > state.room:
            raise Failure(f"the stack has room for {state.room:,} more resources, not that count")
        removed = _removed(props, state)
        names = (name for name in map(str, itertools.count()) if name not in removed)
        definition = props.resource_def
        members = [
            Member(
                name,
                definition.type,
                definition.properties,
                definition.metadata,
                substitute={props.index_var: name},
                skip_nulls=True,
                written_at=("resource_def", "properties"),
                type_written_at=("resource_def", "type"),
            )
            for name in itertools.islice(names, props.count)
        ]
        return Expansion(members, {"removed": sorted(removed)} if removed else {})

    def read(self, members: Members, attribute: str, path: Sequence[Any]) -> Any:
        if attribute == "removed_rsrc_list":
            return members.select(list(members.data.get("removed", ())), path)
        if attribute == "refs_map":
            return members.select({name: members.reference(name) for name in members.names}, path)
        return read_members(members, attribute, path)


def _removed(props: ResourceGroup.Properties, state: GroupState) -> set[str]:
    """An entry that names no member removes nothing, unless the group is new."""
    earlier = set(state.data.get("removed", ()))
    removed = set(earlier) if props.removal_policies_mode == "append" else set()
    by_reference = {str(reference): name for name, reference in state.members.items()}
    for policy in props.removal_policies:
        for entry in map(str, policy.resource_list):
            if entry in earlier or entry in state.members or state.new:
                removed.add(entry)
            elif entry in by_reference:
                removed.add(by_reference[entry])
    return removed
