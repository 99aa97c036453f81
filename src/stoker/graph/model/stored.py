"""What the graph reads of stored state."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from stoker.instance import Instance
from stoker.status import CREATE, DELETE, FAILED, INIT

TEMPLATE = "template"
"""The implementation of a resource that is a nested template."""


class Stored(Protocol):
    def members(self, stack_id: str) -> Mapping[str, Sequence[Instance]]:
        """A stack's instances by name. Both the names and the instances come oldest first."""

    def name(self, stack_id: str) -> str: ...

    def parameters(self, stack_id: str) -> Mapping[str, Any]: ...

    def outputs(self, stack_id: str) -> Mapping[str, Any]: ...

    def declared(self, stack_id: str) -> Iterable[str]:
        """The names that a stack should hold, in order."""

    def by_reference(self, reference: str) -> Instance | None: ...

    def autoscalers(self) -> Sequence[Instance]: ...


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

    def autoscalers(self) -> Sequence[Instance]:
        return ()


def instances_in(stored: Stored, stack_id: str) -> list[Instance]:
    return [instance for named in stored.members(stack_id).values() for instance in named]


def with_insides(stored: Stored, instance: Instance) -> Iterator[Instance]:
    yield instance
    for inner in instances_in(stored, instance.inner_id) if instance.inner_id else ():
        yield from with_insides(stored, inner)


def is_dead(instance: Instance) -> bool:
    seen = instance.observed
    return seen.unhealthy or seen.drift.gone or seen.drift.error is not None


def never_lived(instance: Instance) -> bool:
    """Whether it was never made whole, or its delete has begun, so that nothing is lost with it."""
    failed = (instance.action, instance.status) == (CREATE, FAILED)
    return instance.inner_id is None and (failed or instance.action in (INIT, DELETE))


def begun_of(instances: Sequence[Instance]) -> Instance | None:
    """The current instance, unless it is a placeholder on which no action has begun."""
    return next((each for each in instances if each.current and each.action != INIT), None)


def current_of(instances: Sequence[Instance]) -> Instance | None:
    return next((instance for instance in instances if instance.current), None)
