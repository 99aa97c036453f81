"""Why `protect` stands against a change, in the words of a hold."""

from __future__ import annotations

from collections.abc import Collection

from stoker.engine.apply.work import Work
from stoker.graph.model.desired import Desired
from stoker.graph.model.protection import spared
from stoker.graph.planner.harm import Harm, harm_of, protected_from
from stoker.graph.planner.steps import Step
from stoker.instance import Instance

_DONE = {Harm.REBUILD: "rebuilt", Harm.REPLACE: "replaced"}


def against(work: Work, desired: Desired, step: Step, current: Instance) -> str:
    """Why `protect` forbids the step. Empty if it allows it."""
    harm = harm_of(desired, step, current)
    hit = protected_from(harm, work.state, desired, current, work.actor)
    if hit is current and not (current.spec.protect or desired.lifecycle.protect):
        return f"{_DONE[harm]} (it was protected until this update)"
    return f"{_DONE[harm]} ({_name(work, current, hit)} is protected)" if hit else ""


def among(work: Work, going: Collection[Instance]) -> dict[Instance, str]:
    """Those that must not be deleted, each with why."""
    return {
        kept: f"deleted ({_name(work, kept, hit)} is protected"
        + (")" if kept in work.state.lineage(hit) else ", and needs it)")
        for kept, hit in spared(work.state, going, work.actor).items()
    }


def _name(work: Work, subject: Instance, protected: Instance) -> str:
    return "it" if protected is subject else ".".join(work.state.path_of(protected))
