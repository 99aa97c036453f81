"""The group of one relationship's links. No template names it. This is not public."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stoker.plugin.group import Expansion, GroupState, GroupType, Member, Members
from stoker.plugin.schema import Schema, prop


class Links(GroupType):
    """One link for each thing that a relationship's source stands for."""

    class Properties(Schema):
        type: str = prop("The type of the links.", status="hidden")
        links: dict[str, Any] = prop("Their properties, by name.", status="hidden", verbatim=True)

    follows = True

    def expand(self, props: Properties, state: GroupState) -> Expansion:
        links = props.entries("links")
        return Expansion([Member(name, props.type, given) for name, given in links.items()])

    def read(self, members: Members, attribute: str, path: Sequence[Any]) -> Any:
        return None
