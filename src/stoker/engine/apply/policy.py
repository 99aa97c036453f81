"""What background work may do by itself. The rest is held for the user's next update."""

from __future__ import annotations

from stoker.engine.apply.work import Work
from stoker.engine.runtime import clock
from stoker.engine.state.stack import State
from stoker.graph.model.desired import Desired
from stoker.graph.model.nodes import ResourceNode, Scope
from stoker.graph.model.stored import is_dead, with_insides
from stoker.graph.planner.steps import Action, Step, harms
from stoker.status import CREATE, DELETE, FAILED, INIT
from stoker.store.records import Instance


def cause_of(work: Work, node: ResourceNode | None) -> str:
    """For the events of background work."""
    if not work.background:
        return ""
    causes = (each.cause for each in (node.lineage() if node else ()) if each.cause)
    return f"because {next(causes, 'the stack had to catch up with its template')}"


def is_repair(desired: Desired, instance: Instance) -> bool:
    return desired.convergence.drift == "repair" and bool(instance.drift or instance.unhealthy)


def stop_propagation(state: State, desired: Desired, instance: Instance) -> None:
    """Under `propagate: false`, want what is stored. What is made afresh gets today's values."""
    afresh = is_dead(instance) and is_repair(desired, instance)
    if desired.convergence.propagate or desired.pending or afresh or _never_lived(instance):
        return
    if desired.target.implementation == instance.implementation:
        stored = state.parameters(instance.inner_id or "")
        desired.properties, desired.metadata = instance.properties, instance.template_metadata
        desired.parameters = {name: stored.get(name, v) for name, v in desired.parameters.items()}
        desired.former = None


def may_act(
    work: Work, node: ResourceNode, desired: Desired, step: Step, instance: Instance
) -> bool:
    objection = _objection(desired, step, instance)
    _hold(work, instance, objection and f"{objection}, {cause_of(work, node)}")
    waits = is_repair(desired, instance) and instance.quiet_until > clock.now()
    return not objection and (step.action is Action.KEEP or not waits)


def may_delete(work: Work, scope: Scope, instance: Instance) -> bool:
    """Of an instance whose name is no longer in its stack."""
    facade = work.state.facade_of(work.state.stacks[instance.stack_id])
    allowed = (
        not work.background
        or instance.convergence.get("replace", False)
        or not instance.current
        or instance.link
        or (facade is not None and instance.name in facade.dismissed)
        or all(_expendable(work, inner.id) for inner in with_insides(work.state, instance))
    )
    _hold(
        work,
        instance,
        "" if allowed else f"it would be deleted, {cause_of(work, scope.facade_node)}",
    )
    return bool(allowed)


def _objection(desired: Desired, step: Step, instance: Instance) -> str:
    kind = desired.target.kind
    if step.action is Action.REFUSE:
        return step.reason.rstrip(".")
    if step.action is Action.UPDATE and "gone" in instance.drift:
        return "it is gone, and cannot be updated"
    if not harms(step) or desired.convergence.replace or _never_lived(instance):
        return ""
    if is_dead(instance) and is_repair(desired, instance):
        return "it holds data, and would be made afresh" if kind and kind.holds_data else ""
    if instance.link or (kind and kind.expendable):
        return ""
    changed = ", ".join(cause.name for cause in step.causes) or "its type"
    harm = "replace" if step.action is Action.REPLACE else "interrupt"
    return f"a change of {changed} would {harm} it"


def _never_lived(instance: Instance) -> bool:
    failed = (instance.action, instance.status) == (CREATE, FAILED)
    return instance.inner_id is None and (failed or instance.action in (INIT, DELETE))


def _expendable(work: Work, instance_id: str) -> bool:
    instance = work.state.instances[instance_id]
    kind = work.actions.context.plain_kind_of(instance)
    return kind is None or kind.expendable or _never_lived(instance)


def _hold(work: Work, instance: Instance, why: str) -> None:
    """The first cause stands, for as long as the same thing is held."""
    if why.partition(", because")[0] != instance.held.partition(", because")[0]:
        instance.held = work.state.safe(why, instance)
        work.state.save(instance)
        if why:
            work.state.note(instance, f"held: {why}")
