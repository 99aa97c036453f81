"""The steps that can be taken on one resource. `choice.py` chooses among them."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from stoker.hot.values import Unknown, leaves
from stoker.instance import Instance
from stoker.plugin import Change


class Action(enum.StrEnum):
    KEEP = "keep"
    CREATE = "create"
    UPDATE = "update"
    REPLACE = "replace"
    DELETE = "delete"
    RETAIN = "retain"
    """Forget it, and leave the real thing alone."""
    USE = "use"
    """Refer to an external resource."""
    ADOPT = "adopt"
    MOVE = "move"
    """Only a plan has this, in place of KEEP. A resource has moved before its step is chosen."""
    REFUSE = "refuse"


@dataclass(frozen=True, slots=True)
class Cause:
    """A property that differs. If its value is not known yet, it may turn out not to."""

    name: str
    before: Any
    after: Any
    change: Change
    certain: bool = True


@dataclass(frozen=True, slots=True)
class Step:
    action: Action
    instance: Instance | None = None
    """The one to keep, to update, or that is replaced."""
    causes: tuple[Cause, ...] = ()
    reason: str = ""
    """Why, where no property is the cause."""
    certain: bool = True
    old: Mapping[str, Any] | None = None
    """For an update: the old properties, with real values where those have drifted."""
    resumes: bool = False
    """The update is only to start what has been stopped."""
    mends: bool = False
    """It is mended in place first, and this replacement follows only if that does not help."""


class Repair(enum.IntEnum):
    """How much drift to undo, even where `convergence` does not ask for repair."""

    NOTHING = 0
    CHANGES = 1
    """Put properties back, and recreate what is gone."""
    ALL = 2
    """Also mend or replace what is broken."""


@dataclass(frozen=True, slots=True)
class Occasion:
    operation_id: str | None = None
    """None in a rollback or in the background, which replace nothing for the sake of it."""
    repair: Repair = Repair.NOTHING
    background: bool = False
    ignores_drift: bool = False
    """Compare the template with what was last applied, whatever has been seen since."""
    afresh: frozenset[str] = frozenset()
    """The ids of the instances that a user has asked this update to replace."""


def harms(step: Step) -> bool:
    disrupts = any(cause.change is not Change.HARMLESS for cause in step.causes)
    return disrupts or step.action in (Action.REPLACE, Action.REFUSE)


def surely_differs(value: Any) -> bool:
    """Whether a value is certain to differ, given that it does not equal the stored one."""
    unknowns = {leaf for leaf in leaves(value) if type(leaf) is Unknown}
    return not unknowns or Unknown.NEW_ID in unknowns
