"""Walking the graph with predicted results: `validate` and `plan`."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from stoker.graph.builder import deadlock
from stoker.graph.builder.walk import Graph
from stoker.graph.evaluation.checks import UNDEPLOYABLE
from stoker.graph.evaluation.results import GroupResult, PlainResult, Unavailable
from stoker.graph.model.blueprint import Blueprint
from stoker.graph.model.desired import RETAIN, Desired
from stoker.graph.model.identity import Identity
from stoker.graph.model.nodes import OutputNode, ResourceNode, Scope, ScopeEnd
from stoker.graph.model.restore import NO_RESTORE, Restore
from stoker.graph.model.stored import Nothing, Stored
from stoker.graph.model.target import Target
from stoker.graph.planner.peer_warnings import PeerWarnings
from stoker.graph.planner.secret_attributes import mark_attributes
from stoker.graph.planner.steps import Action, Cause, Occasion, Repair, Step, choose, collides
from stoker.hot.diagnostics import Diagnostic, Invalid, Problems, Report, reports, soften
from stoker.hot.scrubber import Scrubber
from stoker.hot.values import UNKNOWN, Unknown
from stoker.instance import Instance
from stoker.plugin import ResourceType
from stoker.plugin.catalog import Catalog
from stoker.plugin.resource import overrides
from stoker.plugin.schema import NotKnownYet, build
from stoker.status import IN_PROGRESS, INIT

_FOUND_LATE = ("value", "parameter", "member", "file")
"""In an output, Heat lets these kinds of error through, and shows them with the output."""
Move = Callable[[str, str, Target], None]
"""Moves a stored resource into a wrapper or out of one, as an update would."""


@dataclass(frozen=True)
class Planned:
    path: tuple[str, ...]
    type: str
    action: Action
    causes: tuple[Cause, ...] = ()
    reason: str = ""
    certain: bool = True
    deletes_first: bool = False
    is_scope: bool = False
    instance: Instance | None = None
    node: ResourceNode | None = None
    desired: Desired | None = None


@dataclass
class Plan:
    root: Scope
    resources: list[Planned] = field(default_factory=list)
    """Every resource, those that are kept too."""
    reports: list[Report] = field(default_factory=list)

    @property
    def changes(self) -> list[Planned]:
        return [planned for planned in self.resources if planned.action is not Action.KEEP]

    def checked(self) -> Plan:
        """Raises Invalid if there is an error."""
        if any(report.severity == "error" for report in self.reports):
            raise Invalid(self.reports)
        return self


def validate(
    blueprint: Blueprint,
    catalog: Catalog,
    identity: Identity = Identity(),  # noqa: B008  it is frozen
    *,
    need_values: bool = False,
    stored: Stored = Nothing(),  # noqa: B008
) -> Plan:
    """Find every problem that can be found before anything is made."""
    graph = Graph(blueprint, catalog, stored, Scrubber(), sample=True)
    return _Planner(graph).walk(identity, need_values)


def plan(
    blueprint: Blueprint,
    catalog: Catalog,
    identity: Identity,
    stored: Stored,
    repair: Repair = Repair.NOTHING,
    move: Move | None = None,
    restore: Restore = NO_RESTORE,
) -> Plan:
    planner = _Planner(Graph(blueprint, catalog, stored, Scrubber()), repair, move)
    planner.graph.restore = restore
    result = planner.walk(identity, need_values=True)
    if type(identity.id) is str:
        gone = removals(stored, identity.id, planner.kept, planner.unopened)
        result.resources += [_explained(each, result.root, stored) for each in gone]
    result.resources.sort(key=lambda p: [(len(n), n) if n.isdecimal() else (99, n) for n in p.path])
    return result


def _explained(gone: Planned, root: Scope, stored: Stored) -> Planned:
    """Add the reason for a removal, unless it is only that the stack around it is removed."""
    scope: Scope | None = root
    for name in gone.path[:-1]:
        node = scope.resources.get(name) if scope else None
        scope = node.inner if node else None
    if gone.reason or scope is None or gone.path[-1] in scope.resources:
        return gone
    if type(scope.identity.id) is not str:  # it is being replaced
        return gone
    if not isinstance(scope.result, GroupResult):
        written = gone.path[-1] in scope.template.resources
        return replace(
            gone, reason="its condition is false" if written else "it is no longer in the template"
        )
    sizes = len(stored.members(scope.identity.id)), len(scope.resources)
    change = f"goes from {sizes[0]} members to {sizes[1]}" if sizes[0] > sizes[1] else "drops it"
    return replace(gone, reason=f"{'.'.join(scope.path)} {change}, as the template has it")


def removals(
    stored: Stored,
    stack_id: str,
    kept: Iterable[str] = (),
    unopened: Iterable[str] = (),
    path: tuple[str, ...] = (),
    retained: bool = False,
) -> list[Planned]:
    """What the clean-up will do with the instances that are not kept."""
    kept, unopened = frozenset(kept), frozenset(unopened)
    found = []
    for name, instances in stored.members(stack_id).items():
        for instance in instances:
            goes = instance.id not in kept
            stays = retained or (
                goes and (instance.spec.external or instance.spec.deletion_policy == RETAIN)
            )
            if goes and instance.action != INIT:
                found.append(
                    Planned(
                        (*path, name),
                        instance.type,
                        Action.RETAIN if stays else Action.DELETE,
                        reason="" if len(instances) == 1 else "left over from an earlier update",
                        is_scope=instance.inner_id is not None,
                        instance=instance,
                    )
                )
            if instance.inner_id and instance.id not in unopened:
                found += removals(stored, instance.inner_id, kept, unopened, (*path, name), stays)
    return found


class _Planner:
    def __init__(
        self, graph: Graph, repair: Repair = Repair.NOTHING, move: Move | None = None
    ) -> None:
        self.move = move
        self.graph, self.occasion = graph, Occasion("the next", repair)
        self.peers = PeerWarnings(graph)
        self.problems = Problems()
        self.resources: dict[tuple[str, ...], Planned] = {}
        self.kept: set[str] = set()
        """Instances that stay, or whose going is already shown as a replacement."""
        self.unopened: set[str] = set()
        self.over_limit = self.to_deploy = False

    def walk(self, identity: Identity, need_values: bool) -> Plan:
        self.to_deploy = need_values
        root, problems = self.graph.open_root(identity, need_values=need_values)
        self.note(problems)
        while not self.over_limit and (node := self.graph.next()):
            match node:
                case ResourceNode():
                    self.resource(node)
                case OutputNode():
                    self.note(soften(p) if p.kind in _FOUND_LATE else p for p in node.problems)
                case ScopeEnd():
                    self.graph.close(node)
        if not self.over_limit and (parked := self.graph.flow.parked()):
            self.note(deadlock.explain(parked[0]))
        planned = [p for p in self.resources.values() if p.node and p.node.live]
        return Plan(root, planned, reports(self.problems, self.graph.scrubber.scrub))

    def note(self, problems: Iterable[Diagnostic]) -> None:
        for problem in problems:
            later = problem.kind == UNDEPLOYABLE and not self.to_deploy
            self.problems.add(soften(problem) if later else problem)
            self.over_limit |= problem.kind == "limit" and problem.severity == "error"

    def resource(self, node: ResourceNode) -> None:
        desired = node.desired
        self.note(node.problems)
        if desired is None or desired.faulty:
            self.graph.shut(node)
            kind = desired.target.kind if desired and not desired.is_scope else None
            result = PlainResult(node.name, kind, UNKNOWN, {}, UNKNOWN) if kind else Unavailable()
            self.graph.settle(node, result)
            return
        stack_id = node.scope.identity.id
        if self.move and type(stack_id) is str and node.certain:
            self.move(stack_id, node.name, desired.target)
        known = self.graph.stored.members(stack_id) if type(stack_id) is str else {}
        instances = known.get(node.name, ())
        self.note(self.peers.about(node, desired))
        desired, step = choose(desired, instances, self.occasion)
        if step.action is Action.REFUSE:
            refusal = Diagnostic(step.reason, node.definition.place.key(), within=node.path)
            self.problems.add(refusal if step.certain else soften(refusal))
        if step.instance:
            self.kept.add(step.instance.id)
        opened = self.open(node, desired, step) if desired.is_scope else True
        if not desired.is_scope and desired.target.kind:
            self.graph.settle(node, _predict(node, desired.target.kind, desired, step))
        self.record(node, desired, step, instances, opened)

    def open(self, node: ResourceNode, desired: Desired, step: Step) -> bool:
        instance = step.instance if step.action in (Action.KEEP, Action.UPDATE) else None
        identity = Identity(project=node.scope.identity.project)
        if instance and instance.inner_id:
            name = self.graph.stored.name(instance.inner_id)
            identity = Identity(instance.inner_id, name, identity.project)
        self.note(self.graph.open(node, desired, identity, instance))
        if node.entered is not desired and not desired.pending:
            self.graph.shut(node)
            self.graph.settle(node, Unavailable())
            self.unopened.update([instance.id] if instance else [])
        return node.inner is not None and node.inner.certain == node.scope.certain

    def record(
        self,
        node: ResourceNode,
        desired: Desired,
        step: Step,
        instances: Sequence[Instance],
        opened: bool,
    ) -> None:
        action, reason, certain = step.action, step.reason, step.certain
        if not node.certain:
            action = Action.DELETE if step.instance else action
            reason, certain = "its condition is not known yet", False
        elif not opened:
            reason = "its members are not known yet"
            if action is Action.KEEP:
                action, certain = Action.UPDATE, False
        elif action is Action.KEEP and step.instance and not step.instance.current:
            action, reason = Action.UPDATE, "the original comes back"
        elif step.causes and desired.target.kind and desired.target.kind.update_may_replace:
            reason = reason or "its service may answer with a new one"
        if action is Action.REFUSE:
            action = Action.UPDATE
        if action is Action.CREATE and not node.scope.certain:
            certain = False
        kind = desired.target.kind
        deletes_first = (
            action is Action.REPLACE
            and kind is not None
            and not overrides(kind, "release")
            and any(collides(desired, other) for other in instances)
        )
        self.resources[node.path] = Planned(
            node.path,
            node.definition.type,
            action,
            step.causes,
            reason,
            certain,
            deletes_first,
            desired.is_scope,
            step.instance,
            node,
            desired,
        )


def _predict(node: ResourceNode, kind: ResourceType, desired: Desired, step: Step) -> PlainResult:
    instance = step.instance
    if instance and step.action is Action.KEEP and instance.status != IN_PROGRESS:
        return PlainResult(node.name, kind, instance.reference, instance.attributes)
    attributes: dict[str, Any] = {}
    if desired.external_id is None and overrides(kind, "predict"):
        with contextlib.suppress(NotKnownYet):
            predicted = kind.predict(build(kind.Properties, desired.properties))
            attributes = mark_attributes(kind, desired.properties, predicted)
    reference: Any = Unknown.NEW_ID if step.certain and not kind.reference else UNKNOWN
    if instance and step.action is Action.UPDATE and not kind.reference:
        reference = UNKNOWN if kind.update_may_replace else instance.reference or UNKNOWN
    elif desired.external_id is not None and not kind.reference:
        reference = desired.external_id
    return PlainResult(node.name, kind, reference, attributes, UNKNOWN)
