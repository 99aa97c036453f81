"""A number of copies of one resource."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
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
    Resize,
    Schema,
    prop,
)
from stoker.providers.core.batches import UpdatePolicy, paced
from stoker.providers.core.members import (
    MemberDefinition,
    check_departing,
    read_members,
    sparing_protected,
)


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
    any_attribute = members_move = True
    Policy = UpdatePolicy

    def expand(self, props: Properties, state: GroupState) -> Expansion:
        data = _data(props, state)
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
            for name in _names(data, data.get("size", props.count) + state.spares, state)
        ]
        return paced(members, data, state)

    def resize(
        self, props: Properties, state: GroupState, wish: Resize
    ) -> tuple[Mapping[str, Any], int]:
        """Failed members leave first, and then the highest numbers. Protected ones stay."""
        data = _data(props, state)
        names = _names(data, data.get("size", props.count), state)
        check_departing(wish.remove, names, state)
        size = sparing_protected(max(0, wish.to(len(names))), names, state, wish)
        others = [name for name in names if name not in wish.remove]
        free = [name for name in others if name not in state.protected]
        failed = [name for name in free if name in state.failed]
        first_to_leave = [*failed, *(name for name in reversed(free) if name not in state.failed)]
        leaving = set(first_to_leave[: max(0, len(others) - size)])
        highest = max((int(name) for name in others if name not in leaving), default=-1)
        gaps = (name for name in leaving if name in state.failed or int(name) < highest)
        dropped = sorted({*data.get("dropped", ()), *wish.remove, *gaps})
        data |= {"size": size, "count": props.count, "dropped": dropped}
        return data, len(_names(data, size, state))

    def read(self, members: Members, attribute: str, path: Sequence[Any]) -> Any:
        if attribute == "removed_rsrc_list":
            return members.select(list(members.data.get("removed", ())), path)
        return read_members(members, attribute, path)


def _data(props: ResourceGroup.Properties, state: GroupState) -> dict[str, Any]:
    """`size` is set while a resize overrides `count`. `dropped` are the names that it took out."""
    data = {"removed": sorted(_removed(props, state)), "dropped": state.data.get("dropped")}
    if adopted := state.data.get("adopted"):
        last = min(max((int(n) for n in adopted if n.isdecimal()), default=0), state.room)
        data["dropped"] = [str(n) for n in range(last) if str(n) not in adopted]
    kept = {key: names for key, names in data.items() if names}
    if adopted:
        return kept | {"size": len(adopted), "count": props.count}
    if state.autoscaled or "count" in state.ignored:
        size = len(state.members) - state.spares if state.members else props.count
        return kept | {"size": state.data.get("size", size), "count": props.count}
    if not state.requested and state.data.get("count") == props.count:
        return kept | {"size": state.data["size"], "count": props.count}
    return kept


def _names(data: Mapping[str, Any], size: int, state: GroupState) -> list[str]:
    if size > state.room:
        raise Failure(f"the stack has room for {state.room:,} more resources, not that count")
    out = {*data.get("removed", ()), *data.get("dropped", ())}
    return list(itertools.islice((n for n in map(str, itertools.count()) if n not in out), size))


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
