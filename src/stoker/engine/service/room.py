"""Warning where a plan's replacements need more of a quota or a subnet than is free."""

from __future__ import annotations

import contextlib
import heapq
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from stoker.engine.apply.batches import surge
from stoker.graph.evaluation.results import GroupResult
from stoker.graph.model.desired import RETAIN
from stoker.graph.model.nodes import Scope
from stoker.graph.planner.planned import Plan, Planned
from stoker.graph.planner.steps import Action
from stoker.hot.diagnostics import Diagnostic
from stoker.plugin import Failure, ResourceType, Retry
from stoker.plugin.cloud import Needs
from stoker.plugin.schema import NotKnownYet, build

KIND = "room"
_MOST_NAMED = 3


@dataclass
class _Use:
    """How much more of each limited thing a part of the update takes."""

    lasting: Counter[str] = field(default_factory=Counter)
    passing: Counter[str] = field(default_factory=Counter)
    """What comes back when the old resources are deleted."""
    whole: Counter[str] = field(default_factory=Counter)
    """All that the new resources take."""


def shortages(plan: Plan, needs: Callable[[], Needs]) -> list[Diagnostic]:
    """The cloud is asked only if something real is replaced."""
    replaced = (each for each in plan.resources if each.action is Action.REPLACE)
    if not any(each.is_scope or _real_kind(each) for each in replaced):
        return []
    try:
        return list(_Demand(plan, needs()).shortages())
    except (Failure, Retry) as error:
        message = f"Stoker could not tell whether there is room for the replacements: {error}"
        return [Diagnostic(message, severity="warning", kind=KIND)]


class _Demand:
    def __init__(self, plan: Plan, needs: Needs) -> None:
        self._root, self._needs = plan.root, needs
        self._planned = {each.path: each for each in plan.resources if each.node}
        self._free: dict[str, int] = {}
        self._replacers: dict[str, dict[tuple[str, ...], Planned]] = {}

    def shortages(self) -> Iterator[Diagnostic]:
        use = self._of_scope(self._root, None)
        for what, replacers in self._replacers.items():
            free, peak = self._free[what], use.lasting[what] + use.passing[what]
            if peak > free:
                yield _warning(what, peak, free, use.lasting[what], list(replacers.values()))

    def _of_scope(self, scope: Scope, within: Planned | None) -> _Use:
        """`within` is the nested stack around it that is being replaced, if one is."""
        planned = filter(None, (self._planned.get(node.path) for node in scope.resources.values()))
        parts, total = [self._of_resource(each, within) for each in planned], _Use()
        for part in parts:
            total.lasting += part.lasting
            total.passing += part.passing
            total.whole += part.whole
        group, facade = scope.result, scope.facade_node
        if isinstance(group, GroupResult) and group.expansion.changes and facade and not within:
            spares = 0 if facade.early_readers else max(0, surge(group.expansion))
            for what in total.whole:  # each batch's old members are deleted before the next
                batch = heapq.nlargest(
                    group.expansion.changes.size, (p.passing[what] for p in parts)
                )
                total.passing[what] = sum(batch) + spares * max(p.whole[what] for p in parts)
        return total

    def _of_resource(self, planned: Planned, within: Planned | None) -> _Use:
        replacer = within or (planned if planned.action is Action.REPLACE else None)
        if planned.desired and planned.desired.region:  # which may have quotas of its own
            return _Use()
        if planned.node and planned.node.inner:
            return self._of_scope(planned.node.inner, replacer)
        kind, old = _real_kind(planned), planned.instance
        if not (kind and planned.desired and planned.action in (Action.CREATE, Action.REPLACE)):
            return _Use()
        new, freed = self._taken(kind, planned.desired.properties), Counter[str]()
        if replacer is None:
            return _Use(lasting=new)
        if within:
            freed = new
        elif old and old.implementation == planned.desired.target.implementation:
            stays = old.spec.deletion_policy == RETAIN or old.observed.drift.gone
            freed = freed if stays else new & self._taken(kind, old.applied.properties)
        for what in new:
            self._replacers.setdefault(what, {})[replacer.path] = replacer
        return _Use(new - freed, Counter() if replacer.deletes_first else freed, new)

    def _taken(self, kind: ResourceType, properties: Mapping[str, Any]) -> Counter[str]:
        taken = Counter[str]()
        with contextlib.suppress(NotKnownYet):
            for what, amount, free in self._needs(kind, build(kind.Properties, properties)):
                taken[what] += amount
                self._free[what] = free
        return taken


def _real_kind(planned: Planned) -> ResourceType | None:
    kind = planned.desired.target.kind if planned.desired else None
    return None if kind is None or kind.virtual else kind


def _warning(what: str, peak: int, free: int, lasting: int, replacers: list[Planned]) -> Diagnostic:
    first, more = replacers[0], len(replacers) - _MOST_NAMED
    names = ", ".join(".".join(each.path) for each in replacers[:_MOST_NAMED])
    names += f" and {more} more" * (more > 0)
    verb = "needs" if any(each.certain for each in replacers) else "may need"
    message = f"there is no room to replace {names}: of {what}, the update {verb} {peak:,} more"
    ways = ["free some, or have the limit raised"]
    holders = (holder for each in replacers if each.node for holder in each.node.lineage())
    if lasting <= free and any(isinstance(each.scope.result, GroupResult) for each in holders):
        ways.insert(0, "roll the group with a lower max_batch_size and min_in_service")
    if lasting <= free and not all(each.deletes_first for each in replacers):
        ways.insert(0, "set `replacement: delete_first`, so that the old one goes first")
    place = first.node.definition.place.key() if first.node else None
    message += f", and {free:,} {'is' if free == 1 else 'are'} free"
    return Diagnostic(message, place, "; or ".join(ways), "warning", KIND, first.path)
