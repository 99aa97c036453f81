"""What a service's status says about a thing. Each type lists its own in a `Statuses` table."""

from __future__ import annotations

import enum
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from stoker.providers.openstack.kinds import Real


class State(enum.StrEnum):
    """Each is a column of the table. After it: what a poll reports, and what an action does."""

    SERVING = enum.auto()
    PENDING = enum.auto()
    """It passes by itself. `Observed.pending`, and an action waits."""
    RETRIED = enum.auto()
    """A change failed, and the service tries it again. As PENDING, but the wait has an end."""
    DEGRADED = enum.auto()
    """Something is amiss that Stoker must leave alone. `Observed.degraded`."""
    FAILED = enum.auto()
    """A change failed, and it serves as before. `Observed.degraded`, and an action fails."""
    STOPPED = enum.auto()
    """It is switched off, with its data. `Observed.stopped`."""
    BROKEN = enum.auto()
    """`Observed.error`, and an action fails."""
    GONE = enum.auto()
    UNKNOWN = enum.auto()
    """It tells nothing, like any status that is not in the table. A poll raises Retry, and an
    action waits."""


class Reading(NamedTuple):
    state: State
    reason: str = ""


Column = Collection[str | None] | Mapping[str, str]
"""Statuses or, in a map, each with what the user is told about it."""


@dataclass(frozen=True, kw_only=True)
class Statuses:
    key: str = field(default="status", kw_only=False)
    """The field that holds the status."""
    serving: Column = ()
    pending: Column = ()
    retried: Column = ()
    degraded: Column = ()
    failed: Column = ()
    stopped: Column = ()
    broken: Column = ()
    gone: Column = ()
    unknown: Column = ()

    def read(self, noun: str, real: Real) -> Reading:
        status = real.get(self.key)
        for state in State if isinstance(status, str | None) else ():
            if status in (column := getattr(self, state)):
                verb = "is in the state" if state in (State.FAILED, State.BROKEN) else "is"
                note = f": {column[status]}" if isinstance(column, Mapping) else ""
                return Reading(state, f"the {noun} {verb} {status}{note}")
        if status is None:
            return Reading(State.UNKNOWN, f"the {noun} is described with no {self.key}")
        unheard = f"the {self.key} {str(status)[:64]}, which Stoker does not know"
        return Reading(State.UNKNOWN, f"the {noun} has {unheard}")
