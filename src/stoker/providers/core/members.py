"""The attributes that every group has, computed from its members'."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stoker.plugin import Failure, Members


def read_members(members: Members, attribute: str, path: Sequence[Any]) -> Any:
    """Any name that is not the group's own gives that attribute of each member, as a list."""
    if attribute.startswith("resource."):
        _, name, *inner = attribute.split(".", 2)
        return (
            members.attribute(name, [*inner, *path]) if inner or path else members.reference(name)
        )
    if attribute == "refs":
        return members.select([members.reference(name) for name in members.names], path)
    if attribute == "attributes":
        if not path:
            raise Failure('"attributes" needs the name of an attribute after it')
        return {name: members.attribute(name, path) for name in members.names}
    return [members.attribute(name, [attribute, *path]) for name in members.names]
