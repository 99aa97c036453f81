"""A group: a type that has no actions of its own, and expands into members."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

from stoker.plugin.context import Resize
from stoker.plugin.outcomes import Failure
from stoker.plugin.resource import ResourceType
from stoker.plugin.schema import Schema


@dataclass(frozen=True)
class Member:
    """One resource of a group. `properties` and `metadata` come from `verbatim` properties."""

    name: str
    """It is shown and stored in clear, so it must not be made of a secret."""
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
    """What the last expansion asked to keep. A group that is being adopted has `adopted`,
    the names of its members."""
    members: Mapping[str, Any] = field(default_factory=dict)
    """The members that exist, oldest first, each with its reference."""
    failed: frozenset[str] = frozenset()
    room: int = 0
    """How many more resources the stack may hold. Refuse more before building the list."""
    policy: Any = None
    """Its `update_policy`, as a `Policy`."""
    requested: bool = True
    """A user's create or update has just reached it, so the template's size applies again."""
    has_peers: bool = False
    """Its members are given its own attributes."""
    founded: bool = False
    """It has been complete once."""
    spares: int = 0
    """How many extra members to have, while others are out of service."""
    servers_in: Callable[[str], Mapping[str, str] | None] = lambda reference: None
    """The ids of the servers in the nested stack with this reference, by their paths."""
    protected: frozenset[str] = frozenset()
    """The members that may not be deleted. Pass over them when choosing who leaves."""
    ignored: Collection[str] = ()
    """The properties that its `convergence` leaves to someone else."""
    autoscaled: bool = False
    """It has an autoscaler, so the template gives only its first size."""
    reference: Any = None
    """What `get_resource` gives for the group. Pass it on unread."""


@dataclass(frozen=True)
class Batch:
    size: int
    pause: float = 0
    """Seconds between batches."""


@dataclass(frozen=True)
class Expansion:
    members: Sequence[Member]
    data: Mapping[str, Any] = field(default_factory=dict)
    joins: Batch | None = None
    """How many members are made at a time, if not all."""
    changes: Batch | None = None
    """How many are changed at a time."""
    min_in_service: int = 0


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

    def join(self, values: Sequence[Any], separator: str) -> Any:
        """One text of those that are not null, or null if there are none."""

    def conceal(self, value: Any) -> Any:
        """Mark a value as secret, with its keys."""


class GroupType(ResourceType):
    """Its methods are pure. They raise `Failure` to refuse."""

    virtual = True
    Policy: ClassVar[type[Schema] | None] = None
    """The keys of its `update_policy`."""
    follows: ClassVar[bool] = False
    """Its members are links. It reads other groups between their batches, and not only after."""
    members_move: ClassVar[bool] = False
    """Its members' names follow from its properties alone, so `moved` may name one."""

    def expand(self, props: Any, state: GroupState) -> Expansion:
        """The members that the group should have."""
        raise NotImplementedError

    def read(self, members: Members, attribute: str, path: Sequence[Any]) -> Any:
        """What `get_attr: [group, attribute, *path]` gives."""
        raise NotImplementedError

    def resize(self, props: Any, state: GroupState, wish: Resize) -> tuple[Mapping[str, Any], int]:
        """Optional. The data under which `expand` grants the wish, and the size that it gives."""
        raise Failure("this sort of group has no size of its own")

    def cooldown(self, props: Any) -> float:
        """Seconds after a resize in which signals are ignored."""
        return 0
