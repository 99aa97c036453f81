"""What groups share: the definition of a member, and attributes computed from the members'."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stoker.plugin import Failure, GroupState, Members, Resize, Schema, prop


class MemberDefinition(Schema):
    type: str = prop("The members' type, or a template.")
    properties: dict[str, Any] | None = prop("Their properties.", verbatim=True)
    metadata: dict[str, Any] | None = prop("Their metadata.", verbatim=True)


def check_departing(departing: Sequence[str], names: Sequence[str], state: GroupState) -> None:
    for name in departing:
        if name not in names:
            raise Failure(f'it has no member "{name}": choose from {", ".join(names[:20])}')
        if name in state.protected:
            raise Failure(f'its member "{name}" is protected')


def sparing_protected(size: int, names: Sequence[str], state: GroupState, wish: Resize) -> int:
    """A signal takes out as many members as it can. A user's size is granted whole or refused."""
    protected = [name for name in names if name in state.protected]
    if size < len(protected) and wish.by_user:
        raise Failure(
            f"it cannot have fewer members than are protected: {', '.join(protected[:20])}"
        )
    return max(size, len(protected))


def read_members(members: Members, attribute: str, path: Sequence[Any]) -> Any:
    """Any name that is not the group's own gives that attribute of each member, as a list."""
    if attribute.startswith("resource."):
        _, name, *inner = attribute.split(".", 2)
        return (
            members.attribute(name, [*inner, *path]) if inner or path else members.reference(name)
        )
    if attribute == "refs":
        return members.select([members.reference(name) for name in members.names], path)
    if attribute == "refs_map":
        return members.select({name: members.reference(name) for name in members.names}, path)
    if attribute == "attributes":
        if not path:
            raise Failure('"attributes" needs the name of an attribute after it')
        return {name: members.attribute(name, path) for name in members.names}
    return [members.attribute(name, [attribute, *path]) for name in members.names]
