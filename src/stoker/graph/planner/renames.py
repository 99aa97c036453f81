"""Suggesting an entry of `moved`, where a plan deletes a resource and creates one just like it."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from stoker.graph.evaluation.results import GroupResult
from stoker.graph.model.nodes import Scope
from stoker.graph.model.protection import can_be_lost
from stoker.graph.planner.choice import choose
from stoker.graph.planner.planned import Plan, Planned
from stoker.graph.planner.steps import Action, Occasion
from stoker.hot.diagnostics import Diagnostic, reports
from stoker.hot.values import marks
from stoker.plugin import Change, GroupType

_MOST_COMPARED = 100
"""Of one type, on each side."""


def suggest_moves(plan: Plan) -> None:
    """Add a warning for each entry, and the entry to the reason of each delete."""
    warnings: dict[tuple[str, str], Diagnostic] = {}
    reasons: dict[tuple[str, ...], str] = {}
    for old, new in _pairs(plan):
        if new.node and (scope := _template_of(old, new)):
            source, target = (".".join(each.path[len(scope.path) :]) for each in (old, new))
            entry = f"moved: [{{from: {_quoted(source)}, to: {_quoted(target)}}}]"
            file = scope.template.source.name
            where = f" to {file.rpartition('/')[2]}" if scope.path else ""
            reasons[old.path] = f"to keep it as {'.'.join(new.path)}, add `{entry}`{where}"
            message = f"{source} is deleted, and {target} is created just like it"
            hint = f"if that is a rename, keep the real thing by adding{where}: {entry}"
            warning = Diagnostic(
                message, new.node.definition.place.key(), hint, "warning", "rename"
            )
            warnings.setdefault((file, entry), warning)
    plan.reports += reports(warnings.values(), plan.scrubber.scrub)
    plan.resources = [
        replace(each, reason="; ".join(filter(None, [each.reason, reasons[each.path]])))
        if each.path in reasons and each.action is Action.DELETE
        else each
        for each in plan.resources
    ]


def _pairs(plan: Plan) -> Iterator[tuple[Planned, Planned]]:
    """The outermost come first, and what is within a pair needs no entry of its own."""
    deleted: dict[str, list[Planned]] = {}
    created: dict[str, list[Planned]] = {}
    for each in sorted(plan.changes, key=lambda each: len(each.path)):
        if each.action is Action.DELETE and each.instance and can_be_lost(each.instance):
            deleted.setdefault(each.type, []).append(each)
        elif each.action is Action.CREATE and each.desired and not each.desired.link:
            kind = each.desired.target.kind
            if not (kind and (kind.expendable or (isinstance(kind, GroupType) and kind.follows))):
                created.setdefault(each.type, []).append(each)
    candidates = [
        (len(old.path), differences, old.path[-1] != new.path[-1], old, new)
        for kind in deleted.keys() & created.keys()
        for old, new in itertools.product(*(s[kind][:_MOST_COMPARED] for s in (deleted, created)))
        if (differences := _differences(old, new)) is not None
        if not differences or len(deleted[kind]) == len(created[kind]) == 1
    ]
    taken: set[tuple[str, ...]] = set()
    for *_, old, new in sorted(candidates, key=lambda each: (*each[:3], each[3].path)):
        if taken.isdisjoint([*_holders(old.path), *_holders(new.path)]):
            taken |= {old.path, new.path}
            yield old, new


def _differences(old: Planned, new: Planned) -> int | None:
    """How many known values differ. None if the move would replace it all the same."""
    assert old.instance is not None and new.desired is not None
    if not new.desired.target.is_type(old.instance.implementation):
        return None
    step = choose(replace(new.desired), [old.instance], Occasion())[1]
    known = [cause for cause in step.causes if not marks(cause.after).unknown]
    return None if any(cause.change is Change.REPLACING for cause in known) else len(known)


def _template_of(old: Planned, new: Planned) -> Scope | None:
    """The innermost template around both, if an entry there would have an effect."""
    assert new.node is not None
    lineage = list(new.node.lineage())
    common = next(n.scope for n in lineage if old.path[: len(n.scope.path)] == n.scope.path)
    for node in lineage[1 : len(new.path) - len(common.path)]:
        kind = node.target.kind if node.target else None
        if isinstance(kind, GroupType) and not kind.members_move:
            return None
    scope: Scope | None = common
    for name in old.path[len(common.path) : -1]:
        holder = scope.resources.get(name) if scope else None
        scope = holder.inner if holder else None
        if scope and isinstance(scope.result, GroupResult) and not scope.result.kind.members_move:
            return None
    still_written = scope is not None and old.path[-1] in scope.template.resources
    return None if still_written or isinstance(common.result, GroupResult) else common


def _holders(path: Sequence[str]) -> Iterator[tuple[str, ...]]:
    return (tuple(path[:end]) for end in range(1, len(path) + 1))


def _quoted(path: str) -> str:
    return path if re.fullmatch(r"[A-Za-z_][\w.-]*", path) else json.dumps(path)
