"""A group: a type that has no actions of its own, and expands into members."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from stoker.plugin.resource import ResourceType


@dataclass(frozen=True)
class Member:
    """One resource of a group. `properties` and `metadata` come from `verbatim` properties."""

    name: str
    type: str
    properties: Any = None
    metadata: Any = None
    after: Sequence[str] = ()
    """Members to wait for."""
    substitute: Mapping[str, str] = field(default_factory=dict)
    """Text to replace in each string of the properties, such as `%index%`."""
    skip_nulls: bool = False
    """Treat a null property as one that is not given."""
    written_at: Sequence[str | int] = ()
    """The group's property that holds `properties`, so that errors point to it."""
    type_written_at: Sequence[str | int] = ()


@dataclass(frozen=True)
class GroupState:
    """What is stored of a group."""

    new: bool = True
    """The group has never been expanded."""
    data: Mapping[str, Any] = field(default_factory=dict)
    """What the last expansion asked to keep."""
    members: Mapping[str, Any] = field(default_factory=dict)
    """The members that exist, oldest first, each with its reference."""
    failed: frozenset[str] = frozenset()
    room: int = 0
    """How many more resources the stack may hold. Refuse more before building the list."""


@dataclass(frozen=True)
class Expansion:
    members: Sequence[Member]
    data: Mapping[str, Any] = field(default_factory=dict)


class Members(Protocol):
    """A group's members, to compute its attributes from. Pass their values on unread."""

    @property
    def names(self) -> Sequence[str]: ...

    @property
    def data(self) -> Mapping[str, Any]: ...

    def reference(self, name: str) -> Any: ...

    def attribute(self, name: str, path: Sequence[Any]) -> Any:
        """What `get_attr: [name, *path]` gives."""

    def select(self, value: Any, path: Sequence[Any]) -> Any:
        """Follow keys and indexes into a value."""


class GroupType(ResourceType):
    """Both methods are pure. They raise `Failure` to refuse."""

    virtual = True

    def expand(self, props: Any, state: GroupState) -> Expansion:
        """The members that the group should have."""
        raise NotImplementedError

    def read(self, members: Members, attribute: str, path: Sequence[Any]) -> Any:
        """What `get_attr: [group, attribute, *path]` gives."""
        raise NotImplementedError
