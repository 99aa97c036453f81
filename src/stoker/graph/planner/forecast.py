"""Walking the graph as background work would, doing nothing, to see what a change leads to.

Unlike a plan, a forecast takes no notice of drift, resizes no group, and assumes that a real
resource keeps its attributes through an update.
"""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

from stoker.graph.builder.walk import Graph
from stoker.graph.evaluation.results import GroupResult, PlainResult, Unavailable
from stoker.graph.evaluation.stored_results import StoredResult
from stoker.graph.model.desired import Desired
from stoker.graph.model.identity import Identity
from stoker.graph.model.nodes import ResourceNode, Result, Scope, ScopeEnd
from stoker.graph.model.stored import current_of, never_lived
from stoker.graph.planner.choice import choose, stop_propagation
from stoker.graph.planner.secret_attributes import mark_attributes
from stoker.graph.planner.steps import Action, Occasion, Step
from stoker.hot.scrubber import StackScrubber
from stoker.hot.values import UNKNOWN, Unknown, marks, same, unwrap
from stoker.instance import Instance
from stoker.plugin import GroupType, ResourceType
from stoker.plugin.resource import overrides
from stoker.plugin.schema import NotKnownYet, build

AS_APPLIED = Occasion(background=True, ignores_drift=True)


class Forecast(NamedTuple):
    node: ResourceNode
    desired: Desired | None
    """None if its definition cannot be evaluated."""
    step: Step


def forecast(
    like: Graph, root: Identity, replaced: Instance | None = None
) -> tuple[Scope, list[Forecast]]:
    """The step for each resource of a graph's blueprint. That graph itself is left as it is."""
    graph, found = Graph(like.blueprint, like.catalog, like.stored, StackScrubber()), {}
    scope, _ = graph.open_root(root)
    while node := graph.next():
        if isinstance(node, ScopeEnd):
            graph.close(node)
        elif isinstance(node, ResourceNode):
            found[node.path] = each = decide(graph, node, replaced)
            if not _open(graph, each):
                graph.freeze(node, (result_of if replaced else result_as_left)(graph, each))
    return scope, [each for each in found.values() if each.node.live]


def followers(like: Graph, root: Identity, replaced: Instance) -> Iterator[Forecast]:
    """The resources that would, or might, have to change if this one were made afresh."""
    for each in forecast(like, root, replaced)[1]:
        unknown = any(marks(cause.after).unknown for cause in each.step.causes)
        if unknown and each.step.instance is not replaced and _reads(each.node, replaced):
            yield each


def result_of(graph: Graph, of: Forecast) -> Result:
    """What readers would see of a resource after its step, as far as that is known."""
    node, desired, step = of
    kind = desired.target.kind if desired and not desired.is_scope else None
    instance = step.instance if step.action in (Action.KEEP, Action.UPDATE) else None
    if desired is None or kind is None:
        return StoredResult(instance, graph.stored, graph.catalog) if instance else Unavailable()
    predicts = step.action is not Action.KEEP and overrides(kind, "predict")
    known = dict(instance.attributes) if instance and not (predicts and kind.virtual) else {}
    if predicts and desired.external_id is None:
        with contextlib.suppress(NotKnownYet):
            predicted = kind.predict(build(kind.Properties, desired.properties))
            known |= mark_attributes(kind, desired.properties, predicted)
    if instance is None:
        return PlainResult(node.name, kind, Unknown.NEW_ID, known, UNKNOWN)
    reference = known.get(kind.reference, UNKNOWN) if kind.reference else instance.reference
    return PlainResult(
        node.name, kind, reference or node.name, known, UNKNOWN if predicts else None
    )


def result_as_left(graph: Graph, of: Forecast) -> Result:
    """What readers see of a resource whose step is not taken.

    A rollout deletes what it has replaced as it goes. The replacement then stands in for that, or
    nothing that lists the group's members could follow the others any more. An attribute that only
    repeats a changed property is read as this blueprint has it.
    """
    instance = of.step.instance
    made = instance and not never_lived(instance) and instance.reference is not None
    if instance and made and of.step.action is Action.REPLACE and in_scalable_group(of.node):
        return StoredResult(instance, graph.stored, graph.catalog)
    result = result_of(graph, of)
    if instance and of.step.action is Action.UPDATE and isinstance(result, PlainResult):
        now = instance.attributes
        repeated = (c for c in of.step.causes if c.name in now and same(now[c.name], c.before))
        attributes = {**result.attributes, **{cause.name: cause.after for cause in repeated}}
        return dataclasses.replace(result, attributes=attributes)
    return result


def is_scalable(scope: Scope) -> bool:
    """Whether it is a group of like members, unlike a chain or a group of links."""
    return isinstance(scope.result, GroupResult) and can_resize(scope.result.kind)


def in_scalable_group(node: ResourceNode) -> bool:
    return any(is_scalable(each.scope) for each in node.lineage())


def can_resize(kind: ResourceType | None) -> bool:
    return isinstance(kind, GroupType) and type(kind).resize is not GroupType.resize


def decide(graph: Graph, node: ResourceNode, replaced: Instance | None = None) -> Forecast:
    instances = graph.stored.members(node.scope.identity.id).get(node.name, ())
    current = current_of(instances)
    if (desired := node.desired) is None or desired.faulty:
        return Forecast(node, None, Step(Action.REFUSE, current))
    if replaced and replaced is current:
        return Forecast(node, desired, Step(Action.REPLACE, replaced))
    if current:
        keep_size(desired, current)
    if current and not node.early_readers:
        stop_propagation(graph.stored, desired, current)
    return Forecast(node, *choose(desired, instances, AS_APPLIED))


def keep_size(desired: Desired, facade: Instance) -> None:
    """Give a group that can be resized the numbers that it was last given, such as its count."""
    if can_resize(desired.target.kind) and facade.implementation == desired.target.implementation:
        for name, value in facade.applied.properties.items():
            if int in (type(unwrap(value)), type(unwrap(desired.properties.get(name)))):
                desired.properties[name] = value


def _open(graph: Graph, of: Forecast) -> bool:
    node, desired, step = of
    facade = step.instance if step.action in (Action.KEEP, Action.UPDATE) else None
    if not (desired and desired.is_scope and facade and facade.inner_id and facade.current):
        return False
    name, project = graph.stored.name(facade.inner_id), node.scope.identity.project
    graph.open(node, desired, Identity(facade.inner_id, name, project), facade, requested=False)
    return node.entered is desired or bool(desired.pending)


def _reads(node: ResourceNode, replaced: Instance) -> bool:
    """Whether it, or a stack around it, depends on the instance or on a stack around that."""
    pending, seen = [need for each in node.lineage() for need in each.needs], set()
    while pending:
        if (need := pending.pop()) not in seen:
            if (need.scope.identity.id, need.name) == (replaced.stack_id, replaced.name):
                return True
            seen.add(need)
            pending += [*need.needs, *(need.inner.resources.values() if need.inner else ())]
    return False
