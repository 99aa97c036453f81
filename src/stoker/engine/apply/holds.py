"""Putting each change to the policy, and storing the holds that it answers with."""

from __future__ import annotations

from stoker.engine.apply import protection
from stoker.engine.apply.policy import Case, Change, Verdict, decide
from stoker.engine.apply.work import Work
from stoker.engine.runtime import clock
from stoker.engine.state import blocked
from stoker.engine.state.stack import State
from stoker.graph.evaluation.results import GroupResult
from stoker.graph.model.desired import Desired
from stoker.graph.model.nodes import ResourceNode, Scope
from stoker.graph.model.stored import is_dead, with_insides
from stoker.graph.planner.steps import Action, Step, harms
from stoker.instance import Hold, Instance, Trigger
from stoker.plugin.catalog import PluginError
from stoker.status import CREATE, DELETE, FAILED, INIT

_CHANGES = {
    Action.KEEP: Change.NONE,
    Action.CREATE: Change.CREATE,
    Action.USE: Change.CREATE,
    Action.REPLACE: Change.REPLACE,
    Action.REFUSE: Change.FORBIDDEN,
}


def trigger_of(node: ResourceNode | None) -> Trigger:
    triggers = (each.trigger for each in (node.lineage() if node else ()))
    return next(filter(None, triggers), Trigger())


def because(work: Work, node: ResourceNode | None) -> str:
    """The reason to give in the events of background work."""
    return f"because {trigger_of(node)}" if work.background else ""


def is_repair(desired: Desired, instance: Instance) -> bool:
    seen = instance.observed
    return desired.convergence.drift == "repair" and bool(seen.drift or seen.unhealthy)


def stop_propagation(state: State, desired: Desired, instance: Instance) -> None:
    """Under `propagate: false`, desire what is stored. What is recreated gets today's values."""
    afresh = is_dead(instance) and is_repair(desired, instance)
    if desired.convergence.propagate or desired.pending or afresh or _never_lived(instance):
        return
    if desired.target.implementation == instance.implementation:
        stored = state.parameters(instance.inner_id or "")
        desired.properties, desired.metadata = instance.applied
        desired.parameters = {name: stored.get(name, v) for name, v in desired.parameters.items()}
        desired.former = None


def may_act(
    work: Work, node: ResourceNode, desired: Desired, step: Step, instance: Instance
) -> bool:
    kind, changed = desired.target.kind, ", ".join(cause.name for cause in step.causes)
    case = Case(
        _CHANGES.get(step.action) or (Change.INTERRUPT if harms(step) else Change.UPDATE),
        work.background,
        step.reason.rstrip(".") if step.action is Action.REFUSE else changed,
        protected=protection.against(work, desired, step, instance),
        may_replace=desired.convergence.replace,
        repair=is_repair(desired, instance),
        gone=instance.observed.drift.gone,
        dead=is_dead(instance),
        error=None if instance.observed.unhealthy else instance.observed.drift.error,
        never_lived=_never_lived(instance),
        expendable=bool(instance.spec.link or (kind and kind.expendable)),
        holds_data=bool(kind and kind.holds_data),
        has_disk=bool(kind and kind.has_disk),
        member=any(isinstance(each.scope.result, GroupResult) for each in node.lineage()),
        quiet=instance.observed.quiet_until > clock.now(),
    )
    return _ask(work, node, instance, case)


def may_delete(work: Work, scope: Scope, instance: Instance, protected: str) -> bool:
    """Whether an instance whose name is no longer in its stack may be deleted."""
    facade = work.state.facade_of(work.state.stacks[instance.stack_id])
    inside = (_is_expendable(work, each) for each in with_insides(work.state, instance))
    case = Case(
        Change.DELETE,
        work.background,
        protected=protected,
        may_replace=instance.spec.convergence.replace,
        expendable=bool(instance.spec.link) or all(inside),
        dismissed=not instance.current or bool(facade and instance.name in facade.group.dismissed),
    )
    return _ask(work, scope.facade_node, instance, case)


def _ask(work: Work, node: ResourceNode | None, instance: Instance, case: Case) -> bool:
    verdict = decide(case)
    hold = verdict._replace(trigger=trigger_of(node)) if isinstance(verdict, Hold) else None
    blocked.set_hold(work.state, instance, hold)
    return verdict is Verdict.ALLOW


def _never_lived(instance: Instance) -> bool:
    failed = (instance.action, instance.status) == (CREATE, FAILED)
    return instance.inner_id is None and (failed or instance.action in (INIT, DELETE))


def _is_expendable(work: Work, instance: Instance) -> bool:
    try:
        kind = work.actions.context.plain_kind_of(instance)
    except PluginError:  # its plug-in has been removed, so nothing is known about it
        return False
    return kind is None or kind.expendable or _never_lived(instance)
