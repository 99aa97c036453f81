"""Keeping a stack alive after its update has failed.

Background work then walks the last good revision. It leaves alone each resource that differs from
that revision, since the update has changed it, and all of any group's member that holds one.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from stoker.engine.apply.work import BACKGROUND
from stoker.engine.state.stack import State
from stoker.engine.state.unfinished import Unfinished, missing
from stoker.graph.builder.walk import Graph
from stoker.graph.evaluation.results import GroupResult
from stoker.graph.model.desired import Desired
from stoker.graph.model.identity import Identity
from stoker.graph.model.nodes import ResourceNode
from stoker.graph.model.stored import current_of, instances_in, with_insides
from stoker.graph.planner import forecast
from stoker.graph.planner.steps import Action, Step
from stoker.hot.values import marks
from stoker.instance import Instance
from stoker.store.records import Operation


def survey(state: State, graph: Graph, revision_id: str) -> dict[str, Any]:
    """Find what differs from the revision, whose blueprint `graph` has. `Unfinished` reads this."""
    stack = state.root
    root, steps = forecast.forecast(graph, Identity(stack.id, stack.name, stack.project_id))
    entries: set[str] = set()
    touched: list[tuple[ResourceNode | None, Instance]] = []
    moved_away = {instance.spec.first_name for instance in state.instances.values()}
    for each in steps:
        node, stack_id = each.node, each.node.scope.identity.id
        instances = state.members(stack_id).get(node.name, ())
        if instances and _differs(each, instances):
            touched += [(node, instance) for instance in instances]
        elif not instances and (
            not forecast.is_scalable(node.scope)
            or f"{state.name(stack_id)}-{node.name}" in moved_away
        ):
            entries.add(missing(stack_id, node.name))
            entries.update(i.id for i in _in_member_around(state, node.scope.facade_node))
    for scope in (root, *(each.node.inner for each in steps if each.node.inner)):
        added = (i for i in instances_in(state, scope.identity.id) if i.name not in scope.resources)
        around = None if isinstance(scope.result, GroupResult) else scope.facade_node
        touched += [(around, instance) for instance in added]
    for place, instance in touched:
        entries.update(i.id for i in with_insides(state, instance))
        entries.update(i.id for i in _in_member_around(state, place))
    surged = [instance.id for instance in state.instances.values() if instance.group.surge]
    return {"revision": revision_id, "entries": sorted(entries), "surged": surged}


def has_delayed(state: State, operation: Operation) -> bool:
    """Whether work that no poll would start again has had to wait for the update."""
    return any(
        each.blocked.failures or each.observed.unhealthy or each.group.resized_in == operation.id
        for each in state.instances.values()
    )


def leaves_alone(
    unfinished: Unfinished, graph: Graph, node: ResourceNode, instances: Sequence[Instance]
) -> bool:
    """If so, the node is settled with what its readers saw under the last good revision."""
    desired, current = node.desired, current_of(instances)
    if unfinished.holds(node.scope.identity.id, node.name, instances) or (
        current and not (desired and desired.is_scope) and reads_the_unfinished(node)
    ):
        left = forecast.decide(graph, node)
        node.instance_id = left.step.instance.id if left.step.instance else None
        graph.freeze(node, forecast.result_as_left(graph, left))
        return True
    if desired and current:  # these have taken effect, and are the user's last word
        forecast.keep_size(desired, current)
        desired.deletion_policy = current.spec.deletion_policy
        desired.convergence = desired.convergence if desired.is_scope else current.spec.convergence
    return False


def reads_the_unfinished(node: ResourceNode) -> bool:
    desired = node.desired
    if desired is None or desired.pending:
        return False
    return marks([desired.properties, desired.parameters, desired.metadata]).unknown


def _differs(of: forecast.Forecast, instances: Sequence[Instance]) -> bool:
    node, desired, step = of
    if desired is None or step.instance is None:
        return True
    if _is_background_work(desired, step):
        return False
    if len(instances) > 1:
        return True
    if desired.is_scope:
        return node.inner is None
    external = desired.external_id is not None
    return step.action is not Action.KEEP or external != step.instance.spec.external


def _is_background_work(desired: Desired, step: Step) -> bool:
    """Whether a repair had it in hand, and the update never came to it."""
    it = step.instance
    if it is None or not it.current or it.implementation != desired.target.implementation:
        return False
    ours = desired.external_id is None and not it.spec.external
    return ours and it.execution.actor == BACKGROUND and not step.causes


def _in_member_around(state: State, node: ResourceNode | None) -> Iterator[Instance]:
    """The resources of the innermost member that is or holds this node, but not its stacks."""
    around = (each for each in (node.lineage() if node else ()))
    if member := next((m for m in around if isinstance(m.scope.result, GroupResult)), None):
        for one in state.members(member.scope.identity.id).get(member.name, ()):
            yield from (each for each in with_insides(state, one) if each.inner_id is None)
