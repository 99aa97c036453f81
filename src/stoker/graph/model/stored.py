"""What the graph reads of stored state. The store's records fit these, and so do a test's."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from stoker.graph.model.target import Target
from stoker.status import Action, Status

TEMPLATE = "template"
"""The implementation of a resource that is a nested template."""


class Instance(Protocol):
    """One real thing. A resource's name has several while it is being replaced."""

    id: str
    name: str
    type: str
    implementation: str
    """The type after aliases are followed, or TEMPLATE."""
    action: Action
    status: Status
    current: bool
    physical_id: str | None
    inner_id: str | None
    """The id of the nested stack, for a template or a group."""
    reference: Any
    properties: dict[str, Any]
    """What the last create or update aimed for."""
    previous: dict[str, Any] | None
    """What the properties were before an update that has not succeeded."""
    attributes: dict[str, Any]
    template_metadata: dict[str, Any]
    data: dict[str, Any]
    deletion_policy: str
    external: bool
    operation_id: str
    """The operation that created it."""
    requires: list[str]
    """The instances of its own stack that it depends on."""
    once_required: list[str]
    """Those that it depended on earlier, until the next clean-up has succeeded."""
    drift: dict[str, Any]
    """What the last look found: `gone`, an `error`, `stopped`, or `properties` as they are."""
    intact: bool
    unhealthy: bool
    """A user has asked for its replacement."""
    founded: bool
    applied_by: str
    """The last operation whose template gave this group its size."""
    spares: int
    link: list[Any]
    """If it is a link, the ids of its source and its target."""


class Stored(Protocol):
    def members(self, stack_id: str) -> Mapping[str, Sequence[Instance]]:
        """A stack's instances by name. Both the names and the instances come oldest first."""

    def name(self, stack_id: str) -> str: ...

    def parameters(self, stack_id: str) -> Mapping[str, Any]: ...

    def outputs(self, stack_id: str) -> Mapping[str, Any]: ...

    def declared(self, stack_id: str) -> Iterable[str]:
        """The names that a stack should hold, in order."""

    def by_reference(self, reference: str) -> Instance | None: ...

    def rehouse(self, stack_id: str, name: str, target: Target) -> None:
        """Move what this name stands for into a wrapper or out of one, as its type now has it."""


class Nothing:
    """The state of a stack that does not exist."""

    def members(self, stack_id: str) -> Mapping[str, Sequence[Instance]]:
        return {}

    def name(self, stack_id: str) -> str:
        return ""

    def parameters(self, stack_id: str) -> Mapping[str, Any]:
        return {}

    def outputs(self, stack_id: str) -> Mapping[str, Any]:
        return {}

    def declared(self, stack_id: str) -> Iterable[str]:
        return ()

    def by_reference(self, reference: str) -> Instance | None:
        return None

    def rehouse(self, stack_id: str, name: str, target: Target) -> None:
        pass


def with_insides(stored: Stored, instance: Instance) -> Iterator[Instance]:
    yield instance
    for instances in list(stored.members(instance.inner_id or "").values()):
        for inner in instances:
            yield from with_insides(stored, inner)


def is_dead(instance: Instance) -> bool:
    return instance.unhealthy or "gone" in instance.drift or "error" in instance.drift


def current_of(instances: Sequence[Instance]) -> Instance | None:
    return next((instance for instance in instances if instance.current), None)
