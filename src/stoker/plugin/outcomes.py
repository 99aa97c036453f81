"""What a type can answer. Waiting, a passing error and a final error are three different things."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Ready:
    """The action is done. `attributes` are JSON data, and are merged over the stored ones."""

    attributes: Mapping[str, Any] = field(default_factory=dict)
    secrets: Sequence[Sequence[str]] = ()
    """The paths of the parts of `attributes` that turn out to be secret."""


@dataclass(frozen=True)
class NotReady:
    """Call the same method again in `seconds`.

    That is sooner if this resource gets a signal, or one whose metadata it has read does. No
    thread is held meanwhile, and the wait survives a restart. `reason` tells the user what is being
    waited for.
    """

    seconds: float
    reason: str = ""
    revocable: bool = False
    """In a `delete`: nothing is lost yet. If it is wanted again, `restore` is called instead."""


@dataclass(frozen=True)
class Observed:
    """The resource exists. `properties` holds those of its real values that the type can read."""

    attributes: Mapping[str, Any] = field(default_factory=dict)
    properties: Mapping[str, Any] = field(default_factory=dict)
    error: str | None = None
    """Why the resource, though it exists, is broken. Repair may interrupt or replace it for this,
    so one that is known to be serving is only `degraded`."""
    stopped: str | None = None
    """How it has been switched off. It is whole, so its repair is `resume`."""
    secrets: Sequence[Sequence[str]] = ()
    degraded: str | None = None
    """What does not work, though all is as the template says. It is reported, and not repaired."""
    pending: str | None = None
    """A state that it will leave by itself, such as a migration. Nothing is repaired meanwhile,
    and its properties and attributes are not believed."""
    healthy: bool | None = None
    """Whether it passes its health monitor. None if it has none, or has not been checked yet."""


@dataclass(frozen=True)
class Gone:
    """The resource certainly does not exist. An error or a time-out is never this."""


class Failure(Exception):
    """A final error, worded for the user. Any other exception is final too, and is logged."""

    untouched = False
    """Set it if a delete was refused before it changed anything, so the resource can be kept."""


class Retry(Exception):
    """A passing error. The method is called again, with back-off, until the stack times out."""
