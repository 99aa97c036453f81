"""Checking evaluated values against their type. Problems are reported to the node's scope."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from stoker.graph.model import wrappers
from stoker.graph.model.blueprint import Blueprint
from stoker.graph.model.desired import Desired
from stoker.graph.model.nodes import ResourceNode
from stoker.hot.constraints import CustomConstraint
from stoker.hot.diagnostics import Diagnostic, Place
from stoker.hot.expressions import value_of
from stoker.hot.properties import Mistake, Property, check_properties, fill_nulls
from stoker.hot.scrubber import Scrubber
from stoker.hot.suggestions import did_you_mean
from stoker.hot.values import Unknown, reveal, same, select
from stoker.plugin import GroupType, ResourceType
from stoker.plugin.resource import overrides
from stoker.plugin.schema import NotKnownYet, build, rules

UNDEPLOYABLE = "undeployable"
"""The kind of problem where the template is right, and this cloud or server cannot make it."""
UNAVAILABLE = "unavailable"
"""Like `UNDEPLOYABLE`, of a whole type."""


def check_given(node: ResourceNode, kind: ResourceType, desired: Desired, given: Any) -> None:
    """Set `desired.properties` from those that the template gives."""
    scope, written, schema = node.scope, node.definition, rules(kind.Properties)
    if type(given) is Unknown:
        desired.properties = dict.fromkeys(schema, given)
        return
    if rest := kind.other_properties:
        others = {
            name: value for name, value in given.items() if name not in schema or name == rest
        }
        given = {name: value for name, value in given.items() if name not in others} | {
            rest: others
        }
    meant = _with_description(node, desired, schema, fill_nulls(schema, given))
    desired.properties, mistakes = check_properties(schema, meant, written.type)
    desired.given = tuple(name for name, value in meant.items() if value is not None)
    if implied := [name for name in meant if not same(meant[name], given.get(name))]:
        literal, _ = check_properties(schema, given, written.type)
        desired.literal = {name: literal.get(name) for name in implied}
    if desired.external_id is not None:  # Heat does not look at them, so they may be missing
        return
    for name in given:
        if name in schema and schema[name].status == "deprecated":
            message = f'the property "{name}" of {written.type} is deprecated'
            scope.report(Diagnostic(message, written.properties_place.key(name), None, "warning"))
    desired.faulty |= bool(mistakes)
    for mistake in mistakes:
        scope.report(_diagnostic(mistake, _written_at(node, mistake), schema))
    if not mistakes and not kind.virtual:
        _check_required_names(node, desired, schema)
    if not mistakes and overrides(kind, "check"):
        _ask_the_type(node, kind, desired)


def _with_description(
    node: ResourceNode, desired: Desired, schema: Mapping[str, Property], given: dict[str, Any]
) -> dict[str, Any]:
    """In Heat's types, a `description` that can be updated defaults to the resource's own."""
    rule, text = schema.get("description"), node.definition.description
    inherits = rule and rule.default is None and not rule.replaces
    if text and inherits and desired.target.implementation.startswith("OS::"):
        return {"description": text, **given}
    return given


def check_update_policy(node: ResourceNode, desired: Desired, place: Place) -> None:
    kind = desired.target.kind
    if isinstance(kind, GroupType) and kind.Policy and type(desired.update_policy) is dict:
        schema, owner = rules(kind.Policy), f"the update_policy of {node.definition.type}"
        desired.update_policy, mistakes = check_properties(schema, desired.update_policy, owner)
        desired.faulty = bool(mistakes)
        for mistake in mistakes:
            node.scope.report(_diagnostic(mistake, place, schema))
    elif type(desired.update_policy) is dict and desired.update_policy and kind:
        message = f"update_policy has no effect on {node.definition.type}"
        node.scope.report(Diagnostic(message, place.key(), severity="warning"))


def check_final_snapshot(node: ResourceNode, kind: ResourceType, desired: Desired) -> None:
    """Check that `deletion_policy: Snapshot` can save all that a delete would destroy."""
    if desired.faulty or desired.external_id is not None:
        return
    props = build(kind.Properties, desired.properties)
    with contextlib.suppress(NotKnownYet):
        if why := kind.snapshot_refusal(props, final=True):
            message = f'"Snapshot" deletion policy not supported by this {node.definition.type}'
            place = node.definition.place.key()
            node.scope.report(Diagnostic(f"{message}: {why}", place, kind=UNDEPLOYABLE))


def check_connection(
    node: ResourceNode, kind: ResourceType, desired: Desired, blueprint: Blueprint
) -> None:
    """Check that the template may use its connection. Closed ones are for the operator's."""
    desired.by_operator = node.definition.properties_place.source.is_operators
    path = kind.connects.split(".") if isinstance(kind.connects, str) else ["connection"]
    name = reveal(select(desired.properties, list(path))) if kind.connects else None
    if wrappers.is_wrapped(node):
        desired.by_operator = _written_at(node, Mistake(tuple(path), "")).source.is_operators
    usable = [
        key for key, is_open in blueprint.connections.items() if is_open or desired.by_operator
    ]
    if type(name) is str and name not in usable:
        message = f'there is no connection "{name}" that this template may use'
        place = node.definition.properties_place.at(*path)
        hint = did_you_mean(name, usable) or "the operator defines them, and opens them to users"
        node.scope.report(Diagnostic(message, place, hint, kind=UNDEPLOYABLE))


def _check_required_names(node: ResourceNode, desired: Desired, schema: Mapping[str, Any]) -> None:
    """Null counts as empty text, which Heat's validation accepts and no cloud can look up."""
    for name, rule in schema.items():
        if rule.required and reveal(desired.properties.get(name)) == "":
            lookups = (each for each in rule.constraints if isinstance(each, CustomConstraint))
            if any("." in each.name for each in lookups):
                message = f'the property "{name}" of {node.definition.type} is empty'
                place = node.definition.properties_place.key(name)
                node.scope.report(
                    Diagnostic(message, place, "give a name or an id", kind=UNDEPLOYABLE)
                )


def _ask_the_type(node: ResourceNode, kind: ResourceType, desired: Desired) -> None:
    with contextlib.suppress(NotKnownYet):
        for problem in kind.check(build(kind.Properties, desired.properties)):
            own = Scrubber()
            own.learn(desired.properties)
            desired.faulty |= not (problem.warning or problem.undeployable)
            steps = (int(s) if s.isdecimal() else s for s in problem.property.split(".") if s)
            node.scope.report(
                Diagnostic(
                    own.scrub(problem.message),
                    node.definition.properties_place.key(*steps),
                    problem.hint and own.scrub(problem.hint),
                    "warning" if problem.warning else "error",
                    UNDEPLOYABLE if problem.undeployable else "property",
                )
            )


def _written_at(node: ResourceNode, mistake: Mistake) -> Place:
    """A wrapped resource's property may have been written by the wrapper's user."""
    while wrappers.is_wrapped(node) and node.scope.facade_node:
        with node.scope.early():
            own = value_of(node.definition.properties, node.scope)
        if mistake.path and type(own) is dict and mistake.path[0] in own:
            break
        node = node.scope.facade_node
    return node.definition.properties_place


def _diagnostic(mistake: Mistake, place: Place, schema: Mapping[str, Any]) -> Diagnostic:
    at = place.key(*mistake.path) if mistake.at_key else place.at(*mistake.path)
    rule = schema.get(str(mistake.path[0])) if mistake.path else None
    private = bool(rule and rule.secret)
    return Diagnostic(mistake.message, at, mistake.hint, kind="property", private=private)
