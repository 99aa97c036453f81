"""Walking the graph with predicted results: `validate` and `plan`."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from stoker.graph.builder import deadlock
from stoker.graph.builder.walk import Graph
from stoker.graph.evaluation.checks import UNAVAILABLE, UNDEPLOYABLE
from stoker.graph.evaluation.results import GroupResult, PlainResult, Unavailable
from stoker.graph.model.blueprint import Blueprint
from stoker.graph.model.desired import Desired
from stoker.graph.model.identity import Identity
from stoker.graph.model.nodes import OutputNode, ResourceNode, ScopeEnd
from stoker.graph.model.restore import NO_RESTORE, Restore
from stoker.graph.model.stored import Nothing, Stored, begun_of
from stoker.graph.model.target import Target
from stoker.graph.planner import boot_configs, safeguards
from stoker.graph.planner.choice import choose, collides
from stoker.graph.planner.conflicts import Conflicts
from stoker.graph.planner.delete_first import replaced_with
from stoker.graph.planner.harm import Harm, harm_of
from stoker.graph.planner.outputs import changed_outputs
from stoker.graph.planner.peer_warnings import PeerWarnings
from stoker.graph.planner.planned import Plan, Planned
from stoker.graph.planner.removals import removals, with_conflicts, with_reason
from stoker.graph.planner.secret_attributes import mark_attributes
from stoker.graph.planner.steps import Action, Occasion, Repair, Step
from stoker.hot.diagnostics import Diagnostic, Problems, reports, soften
from stoker.hot.scrubber import StackScrubber, secret_texts
from stoker.hot.values import UNKNOWN, Unknown
from stoker.instance import Instance
from stoker.plugin import GroupType, ResourceType
from stoker.plugin.catalog import Catalog
from stoker.plugin.resource import overrides
from stoker.plugin.schema import NotKnownYet, build
from stoker.status import IN_PROGRESS

_FOUND_LATE = ("value", "parameter", "member", "file")
"""In an output, Heat lets these kinds of error through, and shows them with the output."""
Move = Callable[[str, str, Target], None]
"""Moves a stored resource into a wrapper or out of one, as an update would."""


class Advice(NamedTuple):
    """What other stacks tell of one resource."""

    step: Step
    attributes: Mapping[str, Any] | None = None
    """Those that it will have."""
    problems: Sequence[Diagnostic] = ()


Advise = Callable[[ResourceNode, Desired, Step, Sequence[Instance]], Advice]


def validate(
    blueprint: Blueprint,
    catalog: Catalog,
    identity: Identity = Identity(),  # noqa: B008  it is frozen
    *,
    need_values: bool = False,
    stored: Stored = Nothing(),  # noqa: B008
) -> Plan:
    """Find every problem that can be found before anything is made."""
    graph = Graph(blueprint, catalog, stored, StackScrubber(), sample=True)
    return _Planner(graph).walk(identity, need_values)


def plan(
    blueprint: Blueprint,
    catalog: Catalog,
    identity: Identity,
    stored: Stored,
    repair: Repair = Repair.NOTHING,
    move: Move | None = None,
    restore: Restore = NO_RESTORE,
    *,
    resize: bool = True,
    afresh: frozenset[str] = frozenset(),
    is_due: safeguards.IsDue = lambda path, step: False,
    reverts: bool = False,
    advise: Advise | None = None,
    scrubber: StackScrubber | None = None,
) -> Plan:
    """Without `resize`, a group that has been scaled keeps its size.

    `scrubber` has the secrets of what is `stored`.
    """
    planner = _Planner(Graph(blueprint, catalog, stored, scrubber or StackScrubber()), repair, move)
    planner.graph.restore, planner.advise = restore, advise
    planner.occasion = replace(planner.occasion, afresh=afresh)
    planner.resize, planner.safeguards.is_due = resize, is_due
    if reverts:
        planner.safeguards.reverts, planner.occasion = True, Occasion(None, repair)
    result = planner.walk(identity, need_values=True)
    if type(identity.id) is str:
        result.outputs = changed_outputs(stored.outputs(identity.id), result.root)
        gone = removals(stored, identity.id, planner.kept, planner.unopened)
        if reverts:
            going = {g.instance: g.path for g in gone if g.instance and g.action is Action.DELETE}
            kept = planner.kept | planner.safeguards.kept_by_revert(going)
            gone = removals(stored, identity.id, kept, planner.unopened)
        gone = [with_reason(each, result.root, stored) for each in gone]
        result.resources += gone
        result.resources = with_conflicts(
            result.resources, planner.graph, planner.conflicts, planner.safeguards.problems
        )
        for each in gone:
            if each.instance and each.action is Action.DELETE:
                planner.safeguards.check_removal(each.path, each.instance, each.reason)
    result.reports += reports(planner.safeguards.problems, planner.graph.scrubber.scrub)
    result.resources.sort(key=lambda p: [(len(n), n) if n.isdecimal() else (99, n) for n in p.path])
    return result


class _Planner:
    def __init__(
        self, graph: Graph, repair: Repair = Repair.NOTHING, move: Move | None = None
    ) -> None:
        self.move = move
        self.advise: Advise | None = None
        self.graph, self.occasion = graph, Occasion("the next", repair)
        self.peers = PeerWarnings(graph)
        self.problems = Problems()
        self.resources: dict[tuple[str, ...], Planned] = {}
        self.kept: set[str] = set()
        """Instances that stay, or whose going is already shown as a replacement."""
        self.unopened: set[str] = set()
        self.over_limit = self.to_deploy = False
        self.resize, self.safeguards = True, safeguards.Safeguards(graph.stored)
        self.deleted_first: dict[Instance, bool] = {}
        """What must go before something that it uses, each with whether that is certain."""

    def walk(self, identity: Identity, need_values: bool) -> Plan:
        self.to_deploy = need_values
        self.conflicts = Conflicts(self.graph.stored, self.graph.catalog, str(identity.id))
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
        found = reports(self.problems, self.graph.scrubber.scrub)
        return Plan(self.graph.blueprint, root, planned, found, scrubber=self.graph.scrubber)

    def note(self, problems: Iterable[Diagnostic]) -> None:
        for problem in problems:
            later = problem.kind in (UNAVAILABLE, UNDEPLOYABLE) and not self.to_deploy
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
        self.note(boot_configs.warnings(node, desired))
        desired, step = choose(desired, instances, self.occasion)
        if step.instance in self.deleted_first and step.action in (Action.KEEP, Action.UPDATE):
            certain, reason = self.deleted_first[step.instance], "what it uses is deleted first"
            step = Step(Action.REPLACE, step.instance, step.causes, reason, certain)
        foreseen = None
        if self.advise and not desired.is_scope:
            step, foreseen, problems = self.advise(node, desired, step, instances)
            self.note(problems)
            self.graph.scrubber.originals.add(secret_texts(dict(foreseen or {})))
        step = self.safeguards.check(node, desired, step, begun_of(instances))
        if step.instance:
            self.kept.add(step.instance.id)
        opened = self.open(node, desired, step) if desired.is_scope else True
        if not desired.is_scope and desired.target.kind:
            result = _predict(node, desired.target.kind, desired, step)
            self.graph.settle(node, replace(result, attributes=foreseen) if foreseen else result)
        self.record(node, desired, step, instances, opened)

    def open(self, node: ResourceNode, desired: Desired, step: Step) -> bool:
        instance = step.instance if step.action in (Action.KEEP, Action.UPDATE) else None
        identity = Identity(project=node.scope.identity.project)
        if instance and instance.inner_id:
            name = self.graph.stored.name(instance.inner_id)
            identity = Identity(instance.inner_id, name, identity.project)
        self.note(self.graph.open(node, desired, identity, instance, requested=self.resize))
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
        current, members_unknown = begun_of(instances), False
        harm, protect = harm_of(desired, step, current), desired.lifecycle.protect
        if not node.certain:
            action, harm = (Action.DELETE, Harm.DELETE) if step.instance else (action, harm)
            reason, certain = "its condition is not known yet", False
        elif not opened:
            members_unknown = self.may_lose_members(desired, step)
            reason = "its members are not known yet" + ", so any may be deleted" * members_unknown
            if action is Action.KEEP:
                action, certain = Action.UPDATE, False
        elif action is Action.KEEP and step.instance and not step.instance.current:
            action, reason = Action.UPDATE, "the original comes back"
        elif step.causes and desired.target.kind and desired.target.kind.update_may_replace:
            reason = reason or "its service may answer with a new one"
        if (
            current
            and action in (Action.KEEP, Action.UPDATE)
            and protect is (not current.spec.protect)
            and (protect or not self.safeguards.reverts)
        ):
            change = "it becomes protected" if protect else "it is no longer protected"
            action, reason = Action.UPDATE, "; ".join(filter(None, [change, reason]))
        if action is Action.REFUSE:
            action = Action.UPDATE
        if action is Action.CREATE and not node.scope.certain:
            certain = False
        deletes_first = action is Action.REPLACE and self.deletes_first(
            node, desired, step, instances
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
            harm,
            members_unknown,
        )

    def may_lose_members(self, desired: Desired, step: Step) -> bool:
        """A group of links only follows another, whose own plan says what goes."""
        kind, facade = desired.target.kind, step.instance
        follows = isinstance(kind, GroupType) and kind.follows
        return bool(facade and self.graph.stored.members(facade.inner_id or "") and not follows)

    def deletes_first(
        self, node: ResourceNode, desired: Desired, step: Step, instances: Sequence[Instance]
    ) -> bool:
        kind, graph = desired.target.kind, self.graph
        if desired.lifecycle.delete_first:
            for old in () if isinstance(node.scope.result, GroupResult) else instances:
                users = replaced_with(graph.stored, graph.catalog, old)
                self.deleted_first |= dict.fromkeys(users, step.certain)
            return True
        releases = kind is None or overrides(kind, "release")
        colliding = [] if releases else [old for old in instances if collides(desired, old)]
        for old in colliding:
            users = replaced_with(graph.stored, graph.catalog, old)
            self.deleted_first |= dict.fromkeys(
                filter(self.conflicts.holds_nothing, users), step.certain
            )
        return step.instance in self.deleted_first or bool(colliding)


def _predict(node: ResourceNode, kind: ResourceType, desired: Desired, step: Step) -> PlainResult:
    instance = step.instance
    if instance and step.action in (Action.KEEP, Action.ADOPT) and instance.status != IN_PROGRESS:
        unfetched = {*desired.costly} - {*instance.spec.costly}
        known = instance.attributes | dict.fromkeys(unfetched, UNKNOWN)
        return PlainResult(node.name, kind, instance.reference, known)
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
    elif step.action is Action.ADOPT and not kind.reference:
        reference = desired.adopt or UNKNOWN
    return PlainResult(node.name, kind, reference, attributes, UNKNOWN)
