"""How a create or an update is to be carried out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from stoker.graph.model.restore import NO_RESTORE, Restore
from stoker.graph.planner.steps import Repair


class FromHeat(NamedTuple):
    """What an operator's import brings of Heat's, beside the adopt data."""

    trust: str | None
    projects: list[str]
    """Those that hold the stack's users."""
    version: str
    paused: bool


@dataclass(frozen=True)
class Options:
    """On an update, None keeps what the stack has."""

    timeout_mins: int | None = None
    rollback: bool | None = None
    tags: Sequence[str] | None = None
    cloud: str | None = None
    after_operation: str | None = None
    """Refuse the update if this is no longer the stack's last operation: its plan is stale."""
    repair: Repair = Repair.NOTHING
    adopt: dict[str, Any] | None = None
    """Take over the resources that this names, in place of making them."""
    imported: bool = False
    """The stack and those in it keep the ids and names in `adopt`, and it starts paused."""
    heat: FromHeat | None = None
    restore: Restore = NO_RESTORE
    plan_digest: str | None = None
    """Refuse the request unless it is that plan, and hold its operation to what the plan showed."""
    keep_sizes: bool = False
    replace: Sequence[str] = ()
    """The paths of the resources to make afresh."""
    planned: bool = False
    """A create makes all the checks of a plan, in place of one that nobody would read."""
    reverts_to: int | None = None
    """The update is a revert to the revision with this number."""

    @property
    def resizes(self) -> bool:
        """Whether groups that have been scaled get their template's size again."""
        return not (self.keep_sizes or self.replace or self.repair is Repair.ALL)
