"""What even an operation may not destroy: what is protected, and what its plan did not show.

An update or a delete fails rather than do that. A rollback or a revert keeps what is protected
and goes on, as background work does. Both limits are stored, so they hold after a crash.
"""

from __future__ import annotations

from collections.abc import Collection

from stoker.engine.apply import protection
from stoker.engine.apply.instances import set_protection
from stoker.engine.apply.promise import unshown
from stoker.engine.apply.work import Work
from stoker.engine.state import blocked
from stoker.graph.model.desired import Desired
from stoker.graph.model.nodes import Scope
from stoker.graph.model.protection import lost_with
from stoker.graph.planner.harm import HOW_TO_LIFT, Harm, harm_of, protected_from, refusal
from stoker.graph.planner.steps import Step
from stoker.instance import Hold, HoldKind, Instance
from stoker.status import DELETE, FAILED, ROLLBACK


def keep_protected(work: Work, going: Collection[Instance]) -> Collection[Instance]:
    """Hold those that a rollback must not delete, and return them."""
    kept = protection.among(work, going)
    for instance, why in kept.items():
        blocked.set_hold(work.state, instance, Hold(HoldKind.PROTECTED, why))
    return kept


def what_was_kept(work: Work) -> str:
    """The end of the status reason of a rollback or a revert."""
    held = work.state.unconverged() if work.goes_back else ()
    kept = (i for i in held if i.blocked.hold and i.blocked.hold.kind is HoldKind.PROTECTED)
    names = sorted(".".join(work.state.path_of(each)) for each in kept)
    return f", but kept what is protected or needed by that: {', '.join(names)}" if names else ""


def keeps(work: Work, desired: Desired, step: Step, current: Instance) -> bool:
    """Whether an operation leaves a protected resource as it is, and goes on.

    A rollback does. So does the update that sets or lifts the protection: a resource that is due
    to be replaced whatever its template says could otherwise neither gain nor lose it.
    """
    if work.background or not protection.against(work, desired, step, current):
        return False
    set_protection(work, current, desired.lifecycle)
    changed = current.spec.protect_set_in == work.actor and not desired.is_scope
    if not (changed or work.goes_back):
        return False
    why = protection.against(work, desired, step, current)
    blocked.set_hold(work.state, current, Hold(HoldKind.PROTECTED, why))
    return True


def objection(work: Work, desired: Desired, step: Step, current: Instance) -> str:
    """Why the operation must fail rather than take this step. Empty if it may."""
    if work.background or work.operation.action == ROLLBACK:
        return ""
    harm = harm_of(desired, step, current)
    hit = protected_from(harm, work.state, desired, current, work.actor)
    return _objection(work, current, harm, hit)


def refuses_to_delete(work: Work, going: Collection[Instance], *, replacing: bool = False) -> bool:
    """Fail the operation if it may not delete all of these. True if it has."""
    if work.background or work.operation.action == ROLLBACK:
        return False
    harm = Harm.REPLACE if replacing else Harm.DELETE
    kept = protection.among(work, going) if work.goes_back else {}
    for instance in (each for each in going if each not in kept):
        hit = next(lost_with(work.state, instance, work.actor), None)
        if why := _objection(work, instance, harm, hit):
            work.state.note(instance, why, DELETE, FAILED)
            work.fail(instance, DELETE, why)
            return True
    return False


def refuses_departures(work: Work, scope: Scope) -> bool:
    """Ask this before a stack's new contents are stored, so that a refusal changes nothing."""
    stored = work.state.members(scope.identity.id)
    gone = (each for name, each in stored.items() if name not in scope.resources)
    return not work.background and refuses_to_delete(work, [i for each in gone for i in each])


def _objection(work: Work, instance: Instance, harm: Harm, protected: Instance | None) -> str:
    state, catalog = work.state, work.actions.context.catalog
    if protected:
        suffered = harm if protected is instance else Harm.DELETE
        return f"{refusal(state.path_of(protected), suffered)}: {HOW_TO_LIFT}"
    if work.promise is None:
        return ""
    hit = next(unshown(work.promise, state, catalog, instance, harm, work.actor), None)
    if hit is None:
        return ""
    step = f"{harm.verb if hit is instance else 'delete'} {'.'.join(state.path_of(hit))}"
    return f"this would now {step}, which its plan did not show: plan again"
