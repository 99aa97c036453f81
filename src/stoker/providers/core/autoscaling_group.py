"""A group whose size follows signals."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from stoker.plugin import (
    Attribute,
    Expansion,
    Failure,
    GroupState,
    GroupType,
    Member,
    Members,
    Problem,
    Range,
    Resize,
    Schema,
    prop,
)
from stoker.providers.core.batches import Rolling, UpdatePolicy, paced
from stoker.providers.core.members import (
    MemberDefinition,
    check_departing,
    read_members,
    sparing_protected,
)


class AutoScalingGroup(GroupType):
    """Members named m1, m2 and so on, whose number scaling policies change.

    Failed members leave first, and then the oldest. Protected ones are passed over.
    """

    class Properties(Schema):
        resource: MemberDefinition = prop("What each member is.")
        max_size: int = prop("The most members.", constraints=[Range(0)])
        min_size: int = prop("The fewest members.", constraints=[Range(0)])
        cooldown: int | None = prop("Seconds after a scaling in which signals are ignored.")
        desired_capacity: int | None = prop(
            "The size after each create or update of the stack, unless the group has an"
            " autoscaler, or convergence ignores it."
        )
        rolling_updates: Rolling | None = prop("How members are changed; by default one by one.")

    Policy: ClassVar[type[Schema]] = UpdatePolicy
    size_property: ClassVar = "desired_capacity"
    attributes: ClassVar = {
        "outputs": Attribute("The attribute named next, of each member, by name.", "map"),
        "outputs_list": Attribute("The attribute named next, of each member.", "list"),
        "current_size": Attribute("How many members it has.", "integer"),
        "refs": Attribute("The members' ids.", "list"),
        "refs_map": Attribute("The members' ids, by name.", "map"),
    }

    def check(self, props: Properties) -> Iterator[Problem]:
        if props.min_size > props.max_size:
            yield Problem("min_size", "MinSize can not be greater than MaxSize")
        elif props.has("desired_capacity") and not (
            props.min_size <= (props.desired_capacity or 0) <= props.max_size
        ):
            yield Problem("desired_capacity", "DesiredCapacity must be between MinSize and MaxSize")

    def expand(self, props: Properties, state: GroupState) -> Expansion:
        data, desired = state.data, props.desired_capacity
        size = len(_names(state))
        asked = state.requested or data.get("desired", desired) != desired
        left_alone = state.autoscaled or self.size_property in state.ignored
        if desired is not None and (not data or (asked and not left_alone)):
            size = desired
        data = _sized(props, state, max(props.min_size, min(size, props.max_size)))
        names = [*data["members"], *(f"spare{n + 1}" for n in range(state.spares))]
        return self.paced([self.member(name, props, state) for name in names], data, props, state)

    def member(self, name: str, props: Any, state: GroupState) -> Member:
        return Member(
            name,
            props.resource.type,
            props.resource.properties,
            props.resource.metadata,
            written_at=("resource", "properties"),
            type_written_at=("resource", "type"),
        )

    def paced(self, members: list[Member], data: Any, props: Any, state: GroupState) -> Expansion:
        follows_policy = state.has_peers or state.policy.rolling_update
        by_default = None if follows_policy else Rolling.of()
        return paced(members, data, state, props.rolling_updates or by_default)

    def resize(
        self, props: Properties, state: GroupState, wish: Resize
    ) -> tuple[Mapping[str, Any], int]:
        names = _names(state)
        check_departing(wish.remove, names, state)
        asked = wish.to(len(names))
        size = max(props.min_size, min(asked, props.max_size))
        if wish.by_user and size != asked:
            raise Failure(f"the size must be from {props.min_size} to {props.max_size}")
        size = sparing_protected(size, names, state, wish)
        return _sized(props, state, size, wish.remove), size

    def cooldown(self, props: Properties) -> float:
        return props.cooldown or 0

    def read(self, members: Members, attribute: str, path: Sequence[Any]) -> Any:
        names = members.names
        if attribute == "current_size":
            return len(names)
        if attribute in ("refs", "refs_map"):
            return read_members(members, attribute, path)
        if attribute in ("outputs", "outputs_list") and path:
            found = {name: members.attribute(name, path) for name in names}
            return found if attribute == "outputs" else list(found.values())
        kind, _, rest = attribute.partition(".")
        index, dot, inner = rest.partition(".")
        if kind == "resource" and index.isdecimal() and int(index) < len(names):
            return read_members(members, f"resource.{names[int(index)]}{dot}{inner}", path)
        if kind == "resource" and index:
            return read_members(members, attribute, path)
        raise Failure(
            f'an AutoScalingGroup has no attribute "{attribute}" to read so: '
            "for its members', write [GROUP, outputs_list, ATTRIBUTE]"
        )


def _names(state: GroupState) -> list[str]:
    return list(state.data.get("members", state.data.get("adopted", ())))


def _sized(
    props: AutoScalingGroup.Properties, state: GroupState, size: int, remove: Sequence[str] = ()
) -> dict[str, Any]:
    if size > state.room:
        raise Failure(f"the stack has room for {state.room:,} more resources, not that size")
    names = [name for name in _names(state) if name not in remove]
    first_to_leave = sorted(
        names, key=lambda n: (n in state.protected, n in state.members, n not in state.failed)
    )
    departing = set(first_to_leave[: max(0, len(names) - size)])
    names, serial = [name for name in names if name not in departing], state.data.get("serial", 0)
    taken = set(_names(state))
    while len(names) < size:
        serial += 1
        if f"m{serial}" not in taken:
            names.append(f"m{serial}")
    return {"members": names, "serial": serial, "desired": props.desired_capacity}
