"""What background work may do by itself. The rest is held for the user's next update."""

from __future__ import annotations

import time

from stoker.engine.state import State
from stoker.engine.work import Work
from stoker.graph.nodes import ResourceNode
from stoker.graph.scope import Scope
from stoker.graph.steps import Action, Step, harms
from stoker.graph.stored import TEMPLATE, is_dead, with_insides
from stoker.graph.wanted import Wanted
from stoker.plugin import GroupType
from stoker.store.records import FAILED, Instance


def cause_of(work: Work, node: ResourceNode | None) -> str:
    """For the events of background work."""
    if not work.background:
        return ""
    causes = (each.cause for each in (node.lineage() if node else ()) if each.cause)
    return f"because {next(causes, 'the stack had to catch up with its template')}"


def is_repair(wanted: Wanted, instance: Instance) -> bool:
    return wanted.convergence.drift == "repair" and bool(instance.drift or instance.unhealthy)


def stop_propagation(state: State, wanted: Wanted, instance: Instance) -> None:
    """Under `propagate: false`, want what is stored. What is made afresh gets today's values."""
    afresh = is_dead(instance) and is_repair(wanted, instance)
    if wanted.convergence.propagate or wanted.pending or afresh or _never_lived(instance):
        return
    if wanted.target.implementation == instance.implementation:
        stored = state.parameters(instance.inner_id or "")
        wanted.properties, wanted.metadata = instance.properties, instance.template_metadata
        wanted.parameters = {name: stored.get(name, v) for name, v in wanted.parameters.items()}
        wanted.former = None


def may_act(work: Work, node: ResourceNode, wanted: Wanted, step: Step, instance: Instance) -> bool:
    objection = _objection(work, wanted, step, instance)
    _hold(work, instance, objection and f"{objection}, {cause_of(work, node)}")
    waits = is_repair(wanted, instance) and instance.quiet_until > time.time()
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


def _objection(work: Work, wanted: Wanted, step: Step, instance: Instance) -> str:
    kind = wanted.target.kind
    if step.action is Action.REFUSE:
        return step.reason.rstrip(".")
    if step.action is Action.UPDATE and "gone" in instance.drift:
        return "it is gone, and cannot be updated"
    if not harms(step) or wanted.convergence.replace or _never_lived(instance):
        return ""
    if is_dead(instance) and is_repair(wanted, instance):
        broken = "error" in instance.drift and not instance.unhealthy
        if broken and kind and kind.has_disk and not _is_member(work, instance):
            return f"it would be made afresh, with an empty disk, since {instance.drift['error']}"
        return "it holds data, and would be made afresh" if kind and kind.holds_data else ""
    if instance.link or (kind and kind.expendable):
        return ""
    changed = ", ".join(cause.name for cause in step.causes) or "its type"
    harm = "replace" if step.action is Action.REPLACE else "interrupt"
    return f"a change of {changed} would {harm} it"


def _is_member(work: Work, instance: Instance) -> bool:
    """Of a group, at any depth."""
    holders = (each for each in work.state.lineage(instance) if each.implementation != TEMPLATE)
    return any(isinstance(work.actions.around.kind_of(each), GroupType) for each in holders)


def _never_lived(instance: Instance) -> bool:
    failed = (instance.action, instance.status) == ("CREATE", FAILED)
    return instance.inner_id is None and (failed or instance.action in ("INIT", "DELETE"))


def _expendable(work: Work, instance_id: str) -> bool:
    instance = work.state.instances[instance_id]
    kind = work.actions.around.plain_kind_of(instance)
    return kind is None or kind.expendable or _never_lived(instance)


def _hold(work: Work, instance: Instance, why: str) -> None:
    """The first cause stands, for as long as the same thing is held."""
    if why.partition(", because")[0] != instance.held.partition(", because")[0]:
        instance.held = work.state.safe(why, instance)
        work.state.save(instance)
        if why:
            work.state.note(instance, f"held: {why}")
