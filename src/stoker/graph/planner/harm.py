"""What a step costs the thing that exists. Protection and a plan's promise both ask this."""

from __future__ import annotations

import enum
from collections.abc import Iterable

from stoker.graph.model.desired import Desired
from stoker.graph.model.protection import can_be_lost, is_protected, lost_with
from stoker.graph.model.stored import Stored
from stoker.graph.planner.steps import Action, Step, harms
from stoker.instance import Instance
from stoker.plugin import Change

HOW_TO_LIFT = "lift that with `protect: false` first, in an update of its own"


class Harm(enum.IntEnum):
    """From least to most."""

    NONE = 0
    INTERRUPT = 1
    REBUILD = 2
    """It keeps its id, and loses what it has stored."""
    REPLACE = 3
    DELETE = 4

    @property
    def verb(self) -> str:
        return self.name.lower()


def harm_of(desired: Desired, step: Step, current: Instance | None) -> Harm:
    """What the step does to the resource's current instance."""
    if step.action is Action.ADOPT:
        return Harm.INTERRUPT if harms(step) else Harm.NONE
    if current is None or step.action in (Action.CREATE, Action.REFUSE):
        return Harm.NONE
    if step.action is Action.REPLACE or step.instance is not current:  # an older one comes back
        return Harm.NONE if current.spec.external else Harm.REPLACE
    kind = desired.target.kind
    disruptive = {cause.name for cause in step.causes if cause.change is Change.DISRUPTIVE}
    if disruptive.difference(kind.only_interrupts if kind else ()):
        return Harm.REBUILD
    return Harm.INTERRUPT if harms(step) or step.mends else Harm.NONE


def protected_from(
    harm: Harm, stored: Stored, desired: Desired, current: Instance, actor: str = ""
) -> Instance | None:
    """The protected instance that this harm to a resource would hit: its own, or one inside."""
    if harm < Harm.REBUILD:
        return None
    asked = desired.lifecycle.protect and not desired.restoring
    if is_protected(current, actor) or (asked and can_be_lost(current)):
        return current
    return next(lost_with(stored, current, actor), None)


def refusal(path: Iterable[str], harm: Harm, *, certain: bool = True) -> str:
    return f"{'.'.join(path)} is protected, and this {'would' if certain else 'may'} {harm.verb} it"
