"""Putting each change to the policy, and storing the holds and waits that it answers with."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from stoker.engine.apply import protection, repair_limits
from stoker.engine.apply.policy import Case, Change, Verdict, decide, is_limited
from stoker.engine.apply.work import Then, Work
from stoker.engine.runtime import clock, repair_controls
from stoker.engine.state import blocked, drift
from stoker.graph.builder.walk import Graph
from stoker.graph.model.desired import Desired
from stoker.graph.model.nodes import ResourceNode, Scope
from stoker.graph.model.stored import never_lived, with_insides
from stoker.graph.planner.choice import deletes_data
from stoker.graph.planner.forecast import followers, in_scalable_group
from stoker.graph.planner.steps import Action, Step, harms
from stoker.instance import Hold, Instance, Trigger, TriggerKind, Wait
from stoker.plugin.catalog import PluginError
from stoker.status import FAILED

_CHANGES = {
    Action.KEEP: Change.NONE,
    Action.CREATE: Change.CREATE,
    Action.USE: Change.CREATE,
    Action.ADOPT: Change.CREATE,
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


def may_act(
    work: Work, graph: Graph, node: ResourceNode, desired: Desired, step: Step, instance: Instance
) -> bool:
    if not work.background:
        return _store(work, instance, Verdict.ALLOW, Trigger())
    case, trigger = _case(work, node, desired, step, instance), trigger_of(node)
    if case.repair:
        case = _with_drift(work, case, instance)
        if instance.observed.drift:
            trigger = Trigger(
                TriggerKind.DRIFTED, ".".join(node.path), str(instance.observed.drift)
            )
    verdict = decide(case)
    if verdict is Verdict.ALLOW and is_limited(case) and work.granted.get(instance) != case.change:
        for facts in _limits(work, graph, node, instance, case):
            if (verdict := decide(case := case._replace(**facts))) is not Verdict.ALLOW:
                break
        else:
            work.granted[instance] = case.change
            drift.set_disturbed(work.state, instance)
    elif verdict is not Verdict.ALLOW:
        work.granted.pop(instance, None)
    return _store(work, instance, verdict, trigger)


def retry_waits(work: Work, instance: Instance, then: Then) -> bool:
    """Whether it is a repair's failed replacement, which maintenance keeps from another try."""
    failed = instance.observed.repairs and instance.status == FAILED and never_lived(instance)
    if failed and repair_controls.in_maintenance(work.actions.context.runtime.database):
        work.later(clock.now() + instance.spec.convergence.interval, then)
        return True
    return False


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
    return _store(work, instance, decide(case), trigger_of(scope.facade_node))


def _case(work: Work, node: ResourceNode, desired: Desired, step: Step, instance: Instance) -> Case:
    kind, changed = desired.target.kind, ", ".join(cause.name for cause in step.causes)
    change = _CHANGES.get(step.action) or (Change.INTERRUPT if harms(step) else Change.UPDATE)
    return Case(
        Change.MEND if step.mends else change,
        work.background,
        step.reason.rstrip(".") if step.action is Action.REFUSE else changed,
        protected=protection.against(work, desired, step, instance),
        may_replace=desired.convergence.replace,
        repair=is_repair(desired, instance),
        gone=instance.observed.drift.gone,
        never_lived=never_lived(instance),
        expendable=bool(instance.spec.link or (kind and kind.expendable)),
        member=in_scalable_group(node),
    )


def _with_drift(work: Work, case: Case, instance: Instance) -> Case:
    """Add the facts that only a repair needs."""
    seen, context = instance.observed, work.actions.context
    case = case._replace(
        broken=seen.drift.error is not None,
        marked=seen.unhealthy,
        uncertain=drift.is_uncertain(instance),
        in_grace=not drift.has_lasted(instance),
        serving=instance.blocked.wait is Wait.SERVING,
        quiet=seen.quiet_until > clock.now(),
        maintenance=repair_controls.in_maintenance(context.runtime.database),
    )
    if kind := context.plain_kind_of(instance):
        return case._replace(
            holds_data=kind.holds_data,
            deletes_data=deletes_data(kind, instance.applied.properties),
            has_disk=kind.has_disk,
            carries_traffic=kind.carries_traffic,
        )
    return case


def _limits(
    work: Work, graph: Graph, node: ResourceNode, instance: Instance, case: Case
) -> Iterator[dict[str, Any]]:
    """The facts of each limit in turn. The rate comes last, since asking for it uses it up."""
    yield {"too_many": repair_limits.too_many(work.state, node, instance)}
    yield {"anothers_turn": repair_limits.is_anothers_turn(work.state, node)}
    if case.change is Change.REPLACE:
        yield {"held_follower": next(_held_followers(work, graph, node, instance), "")}
    runtime, project = work.actions.context.runtime, work.state.root.project
    interval = instance.spec.convergence.interval
    yield {
        "over_rate": not repair_controls.take_turn(
            runtime.database, runtime.repair_rate, project, asks_again_in=interval
        )
    }


def _held_followers(
    work: Work, graph: Graph, node: ResourceNode, instance: Instance
) -> Iterator[str]:
    root = list(node.lineage())[-1].scope.identity
    for reader, desired, step in followers(graph, root, instance):
        if step.instance and desired:
            case = _case(work, reader, desired, step, step.instance)._replace(repair=False)
            name, kind = ".".join(reader.path), desired.target.kind
            real = kind and not kind.virtual and not desired.link
            if isinstance(hold := decide(case), Hold):
                yield f"{name} could not follow ({hold.kind.value.format(detail=hold.detail)})"
            elif real and work.unfinished.holds(
                reader.scope.identity.id, reader.name, [step.instance]
            ):
                yield f"{name} could not follow (the failed update has left it unfinished)"


def _store(work: Work, instance: Instance, verdict: Verdict | Hold | Wait, why: Trigger) -> bool:
    hold = verdict._replace(trigger=why) if isinstance(verdict, Hold) else None
    blocked.set_hold(work.state, instance, hold)
    if hold and instance.inner_id is None:  # nothing is being tried, and the user must see why
        blocked.reset_failures(work.state, instance)
    blocked.set_wait(work.state, instance, verdict if isinstance(verdict, Wait) else None)
    return verdict is Verdict.ALLOW


def _is_expendable(work: Work, instance: Instance) -> bool:
    try:
        kind = work.actions.context.plain_kind_of(instance)
    except PluginError:  # its plug-in has been removed, so nothing is known about it
        return False
    return kind is None or kind.expendable or never_lived(instance)
