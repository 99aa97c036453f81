"""Several types with the same properties, one after another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from stoker.plugin import (
    Attribute,
    Expansion,
    GroupState,
    GroupType,
    Member,
    Members,
    Schema,
    prop,
)
from stoker.providers.core.members import read_members


class ResourceChain(GroupType):
    """One member for each type in a list, all with the same properties."""

    class Properties(Schema):
        resources: list[str] = prop("The members' types, or templates.")
        concurrent: bool = prop(
            "Make them side by side, not in order.", default=False, replaces=True
        )
        resource_properties: dict[str, Any] | None = prop(
            "The properties of each.", verbatim=True, replaces=True
        )

    attributes: ClassVar = {
        "refs": Attribute("The members' ids.", "list"),
        "attributes": Attribute("The attribute named next, of each member, by name.", "map"),
    }
    any_attribute = True

    def expand(self, props: Properties, state: GroupState) -> Expansion:
        return Expansion(
            [
                Member(
                    str(index),
                    kind,
                    props.resource_properties,
                    after=[] if props.concurrent or index == 0 else [str(index - 1)],
                    written_at=("resource_properties",),
                    type_written_at=("resources", index),
                )
                for index, kind in enumerate(props.resources)
            ]
        )

    def read(self, members: Members, attribute: str, path: Sequence[Any]) -> Any:
        return read_members(members, attribute, path)
