"""Constraints that only a cloud can check, such as `nova.flavor`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from stoker.graph.model.nodes import ResourceNode, Scope
from stoker.graph.model.stored import Stored
from stoker.graph.planner.planned import Plan, Planned
from stoker.graph.planner.steps import Action
from stoker.hot.constraints import Constraint, CustomConstraint
from stoker.hot.diagnostics import Diagnostic, Place, Report, reports
from stoker.hot.formats import LOOKUPS
from stoker.hot.properties import Path, Property, native_type
from stoker.hot.scrubber import Scrubber
from stoker.hot.values import Unknown, leaves, marks, reveal, same, show, unwrap
from stoker.plugin.schema import rules
from stoker.plugin.stack import REGION, no_region

Ask: TypeAlias = Callable[[str, str, str], str | None]
"""From a constraint's name, a value and a region if not the stack's own, to what is wrong."""


class _Question(NamedTuple):
    constraint: CustomConstraint
    value: Any
    place: Place
    within: tuple[str, ...]
    subject: str


def skipped(plan: Plan) -> list[str]:
    """Return the names of the cloud constraints in a plan, even on values that are not known."""
    return sorted({question.constraint.name for question in _questions(plan, None)})


def unmet(plan: Plan, stored: Stored, ask: Ask) -> list[Report]:
    """Ask the cloud about new values only, so that a long-deleted image stops no update."""
    names = [p.desired.properties.get("name") for p in plan.resources if p.desired]
    ours, scrubber, problems = set(leaves(reveal(names))), Scrubber(), []
    if wrong := list(_wrong_regions(plan, ask)):
        return reports(wrong, scrubber.scrub)
    regions = {p.path: region for p in plan.resources if p.node and (region := _region(p.node))}
    for question in _questions(plan, stored):
        value = reveal(question.value)
        if type(value) is not str or not value or value in ours or stored.by_reference(value):
            continue
        if objection := ask(question.constraint.name, value, regions.get(question.within, "")):
            scrubber.learn(question.value)
            secret = marks(question.value).secret
            why = "the cloud has no such thing" if secret else objection
            said = f"Error validating value {show(question.value)}: {why}"
            message = f"{question.subject}{question.constraint.description or said}"
            problems.append(
                Diagnostic(message, question.place, within=question.within, private=secret)
            )
    return reports(problems, scrubber.scrub)


def _region(node: ResourceNode | None) -> str:
    """That of the nearest nested stack which names one: this node, or one around it."""
    named = (each.desired.region for each in (node.lineage() if node else ()) if each.desired)
    return next(filter(None, named), "")


def _wrong_regions(plan: Plan, ask: Ask) -> Iterator[Diagnostic]:
    """A nested stack may start or stop naming its region, but only if that is the same one."""
    for planned in plan.resources:
        node, desired = planned.node, planned.desired
        if not (node and desired and desired.template and planned.certain):
            continue
        place = node.definition.properties_place.key()
        kept = planned.instance if planned.action in (Action.KEEP, Action.UPDATE) else None
        before, around = kept.data.get(REGION, "") if kept else "", _region(node.scope.facade_node)
        if desired.region == before:
            continue
        if not kept:
            if why := ask("region", desired.region, ""):
                yield Diagnostic(no_region(desired.region), place, why, within=planned.path)
        elif why := ask("this region", desired.region or before, around):
            message = f"a nested stack cannot be moved by adding or dropping region_name: {why}"
            hint = "name its present region first, and then the other, to have it replaced"
            yield Diagnostic(message, place, hint, within=planned.path)


def _questions(plan: Plan, stored: Stored | None) -> Iterator[_Question]:
    yield from _of_parameters(plan.root, (), stored)
    for planned in plan.resources:
        if planned.node and (planned.certain or stored is None):
            if planned.node.inner:
                yield from _of_parameters(planned.node.inner, planned.path, stored)
            yield from _of_properties(planned, planned.node.definition.properties_place)


def _of_parameters(
    scope: Scope, path: tuple[str, ...], stored: Stored | None
) -> Iterator[_Question]:
    stack_id = scope.identity.id
    before = stored.parameters(stack_id) if stored and type(stack_id) is str else {}
    for name, parameter in scope.template.parameters.items():
        node = scope.parameters[name]
        if not node.done or (name in before and same(before[name], node.value)):
            continue
        subject = f"Parameter '{name}' is invalid: "
        for constraint in _looking_up(parameter.constraints):
            for value in node.value if type(node.value) is list else [node.value]:
                yield _Question(constraint, value, parameter.place.key(), path, subject)


def _of_properties(planned: Planned, place: Place) -> Iterator[_Question]:
    desired = planned.desired
    if desired is None or desired.target.kind is None or desired.external_id is not None:
        return
    afresh = planned.action in (Action.CREATE, Action.REPLACE)
    changed = {cause.name for cause in planned.causes}
    given = {k: v for k, v in desired.properties.items() if afresh or k in changed}
    for path, constraint, value in _in_map(rules(desired.target.kind.Properties), given, ()):
        yield _Question(constraint, value, place.at(*path), planned.path, "")


def _in_map(
    schema: Mapping[str, Property], values: Mapping[str, Any], path: Path
) -> Iterator[tuple[Path, CustomConstraint, Any]]:
    for name, value in values.items():
        if name in schema and value != schema[name].default:
            yield from _in_value(schema[name], value, (*path, name))


def _in_value(
    rule: Property, value: Any, path: Path
) -> Iterator[tuple[Path, CustomConstraint, Any]]:
    for constraint in _looking_up(rule.constraints):
        yield path, constraint, value
    if type(value) is not Unknown and rule.keys and type(unwrap(value)) is dict:
        yield from _in_map(rule.keys, unwrap(value), path)
    elif rule.items and type(value) is list:
        for index, item in enumerate(value):
            yield from _in_value(rule.items, item, (*path, index))
    elif rule.items and type(value) is dict:
        for key, item in value.items():
            yield from _in_value(rule.items, item, (*path, key))
    for arm in rule.one_of:
        if arm.type == native_type(unwrap(value)):
            yield from _in_value(arm, value, path)


def _looking_up(constraints: Sequence[Constraint]) -> list[CustomConstraint]:
    return [c for c in constraints if type(c) is CustomConstraint and c.name in LOOKUPS]
