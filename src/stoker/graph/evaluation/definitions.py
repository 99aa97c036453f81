"""From a resource's definition to a `Desired`."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

from stoker.graph.evaluation.checks import (
    UNAVAILABLE,
    check_connection,
    check_final_snapshot,
    check_given,
    check_update_policy,
)
from stoker.graph.evaluation.embedding import embed
from stoker.graph.evaluation.parameters import bind_nested, bind_root
from stoker.graph.model import wrappers
from stoker.graph.model.blueprint import Blueprint
from stoker.graph.model.desired import DELETE, RETAIN, SNAPSHOT, Desired
from stoker.graph.model.nodes import ResourceNode, Scope
from stoker.graph.model.target import Target
from stoker.hot.convergence import Convergence, check_convergence
from stoker.hot.diagnostics import Diagnostic, Place
from stoker.hot.environment import Given
from stoker.hot.expressions import Expression, value_of
from stoker.hot.functions.base import spread
from stoker.hot.lifecycle import PROTECT, UNSET, Lifecycle, check_setting
from stoker.hot.limits import TooLarge
from stoker.hot.scrubber import StackScrubber
from stoker.hot.suggestions import did_you_mean
from stoker.hot.template import NOTHING, Template
from stoker.hot.values import UNKNOWN, Unknown, kind_of, leaves, marks, paths_to, reveal, show
from stoker.hot.webhooks import MEMBERS, check_hooks
from stoker.plugin import GroupType, ResourceType
from stoker.plugin.catalog import LINKS, deployable
from stoker.plugin.relationship import ENDS, PREFIX
from stoker.plugin.resource import overrides
from stoker.plugin.schema import NotKnownYet, build
from stoker.plugin.stack import StackType


def evaluate(
    node: ResourceNode,
    target: Target,
    blueprint: Blueprint,
    scrubber: StackScrubber,
    linked: Mapping[str, Any],
) -> Desired:
    """`linked` are the properties from its relationships. Problems are reported to its scope."""
    written, spell = node.definition, node.scope.template.version.spell
    desired = Desired(target, template=target.template)
    _read_settings(node, desired)
    desired.lifecycle = lifecycle_of(node)
    if written.metadata is not NOTHING:
        desired.metadata = _map(node, written.metadata, written.place.at(spell("metadata")))
    elif wrappers.is_wrapped(node):
        desired.metadata = node.scope.facade("metadata")
    if written.update_policy is not NOTHING or wrappers.is_wrapped(node):
        place = written.place.at(spell("update_policy"))
        own = _map(node, written.update_policy, place)
        desired.update_policy = (
            own or (wrappers.is_wrapped(node) and node.scope.facade("update_policy")) or {}
        )
        check_update_policy(node, desired, place)
    if written.deletion_policy is not NOTHING:
        desired.deletion_policy = deletion_policy(node)
    elif wrappers.is_wrapped(node) and node.scope.facade("deletion_policy") == SNAPSHOT:
        desired.deletion_policy = SNAPSHOT
    if written.external_id is not NOTHING:
        desired.external_id = _external_id(node, desired)
    if written.has_adopt:
        desired.adopt = _adopt(node, desired)
    elif wrappers.is_wrapped(node):
        desired.adopt = node.scope.facade("adopt")
    if written.hooks is not NOTHING:
        _read_hooks(node, desired)
    if target.template is not None:
        _read_parameters(node, target.template, desired, blueprint, scrubber, linked)
    elif target.kind is not None:
        _read_properties(node, target.kind, desired, blueprint, linked)
        if desired.deletion_policy == SNAPSHOT:
            check_final_snapshot(node, target.kind, desired)
        if isinstance(target.kind, StackType) and not desired.faulty:
            _read_stack(node, target.kind, desired, blueprint, scrubber)
    if written.type.startswith(PREFIX) and target.implementation != LINKS:
        desired.link = [(desired.properties or desired.parameters).get(end) for end in ENDS]
    if node.scope.deferred:
        values = [desired.properties, desired.parameters, desired.metadata]
        desired.pending = frozenset([(), *paths_to(values, Unknown.PENDING)])
    return desired


def convergence_of(
    scope: Scope, around: Convergence, written: Expression, place: Place | None
) -> Convergence:
    if written is NOTHING or place is None:
        return around
    settings, problems = check_convergence(value_of(written, scope), place)
    for problem in problems:
        scope.report(problem)
    return dataclasses.replace(around, **settings)


def has_lifecycle(node: ResourceNode) -> bool:
    """Whether anything may give it `protect` or `replacement`."""
    scope = node.scope
    return bool(node.definition.lifecycle or scope.registry.resources or any(scope.lifecycle))


def lifecycle_of(node: ResourceNode) -> Lifecycle:
    """A link goes with its ends. What holds nothing of its own does not inherit `protect`."""
    scope, written, around = node.scope, node.definition, node.scope.lifecycle
    if not has_lifecycle(node):
        return UNSET
    if written.type.startswith(PREFIX) and node.links:
        return UNSET
    if node.target and node.target.kind and node.target.kind.expendable:
        around = around.without(PROTECT)
    own = dict(around.written)
    for key, expression in written.lifecycle:
        setting, problems = check_setting(key, value_of(expression, scope), written.place.at(key))
        own |= setting
        for problem in problems:
            scope.report(problem)
    return Lifecycle(own, {**around.overrides, **scope.registry.lifecycle(node.name)})


def deletion_policy(node: ResourceNode) -> str:
    scope, written = node.scope, node.definition
    value = reveal(value_of(written.deletion_policy, scope))
    names = [DELETE, RETAIN, SNAPSHOT]
    if scope.template.version.since("2016-10-14"):
        names += [name.lower() for name in names]
    place = written.place.at(scope.template.version.spell("deletion_policy"))
    if value is None:
        return DELETE
    if value not in names:
        if type(value) is not Unknown:
            hint = did_you_mean(str(value), names[:3])
            scope.report(Diagnostic(f"Invalid deletion policy {show(value)}", place, hint))
    elif value.title() == SNAPSHOT:
        kind = node.target.core.kind if node.target else None
        if kind and overrides(kind, "snapshot"):
            return SNAPSHOT
        if node.target and node.target.kind and not deployable(node.target.kind):
            return RETAIN  # the type is refused anyway
        message = f'"Snapshot" deletion policy not supported by {written.type}'
        scope.report(Diagnostic(message, place, "use Retain to keep it"))
    else:
        return str(value.title())
    return RETAIN  # when in doubt, keep


def _read_settings(node: ResourceNode, desired: Desired) -> None:
    scope, written = node.scope, node.definition
    own = convergence_of(scope, scope.convergence, written.convergence, written.convergence_place)
    desired.overrides = scope.overrides
    if scope.registry.resources:
        ruling = (node.links and node.links[0].source) or node
        desired.overrides = {**scope.overrides, **scope.registry.convergence(ruling.name)}
        desired.restricted = scope.registry.setting(node.name, "restricted_actions")
        desired.hooks = scope.registry.setting(node.name, "hooks")
    if written.type.startswith(PREFIX) and node.links:  # a link always goes with its ends
        desired.overrides = {**desired.overrides, "propagate": True}
    desired.convergence = (
        dataclasses.replace(own, **desired.overrides) if desired.overrides else own
    )


def _read_hooks(node: ResourceNode, desired: Desired) -> None:
    place = node.definition.place.at(node.scope.template.version.spell("hooks"))
    hooks, problems = check_hooks(value_of(node.definition.hooks, node.scope), place)
    desired.webhooks = [hook for hook in hooks if reveal(hook["scope"]) != MEMBERS]
    desired.member_webhooks = [
        h | {"scope": "self"} for h in hooks if reveal(h["scope"]) == MEMBERS
    ]
    if desired.member_webhooks and not isinstance(desired.target.kind, GroupType):
        message = f"a hook on members needs a group, and this is {node.definition.type}"
        problems.append(Diagnostic(message, place.key(), 'remove "scope: members"'))
    for problem in problems:
        node.scope.report(problem)


def _external_id(node: ResourceNode, desired: Desired) -> Any:
    place = node.definition.place.at("external_id")
    value = reveal(value_of(node.definition.external_id, node.scope))
    if value is None or type(value) is Unknown:
        return value
    if desired.is_scope:
        node.scope.report(Diagnostic("a nested stack or a group cannot have an external_id", place))
    elif type(value) not in (str, int):
        node.scope.report(Diagnostic(f"external_id must be text, not {kind_of(value)}", place))
    return str(value)


def _adopt(node: ResourceNode, desired: Desired) -> Any:
    """Null and empty text adopt nothing, so that a parameter can leave it out."""
    value = reveal(value_of(node.definition.adopt, node.scope))
    if value in (None, ""):
        return None
    if desired.target.core.is_scope:
        fault = "a nested stack or a group cannot be adopted", "adopt each resource in it"
    elif desired.external_id is not None and not marks([value, desired.external_id]).unknown:
        fault = "a resource cannot have both adopt and external_id", "remove external_id"
    elif type(value) not in (str, int, Unknown) or "\0" in str(value):
        fault = f"adopt must be an id, as text, not {kind_of(value)}", "write adopt: ID"
    else:
        return value if type(value) is Unknown else str(value)
    node.scope.report(Diagnostic(fault[0], node.definition.place.at("adopt"), fault[1]))
    return None


def _read_parameters(
    node: ResourceNode,
    template: Template,
    desired: Desired,
    blueprint: Blueprint,
    scrubber: StackScrubber,
    linked: Mapping[str, Any],
) -> None:
    """Evaluate the properties of a resource whose type is a template."""
    written, target, given = node.definition, desired.target, _properties(node, linked)
    own, forwarded = wrappers.split(target, given) if target.wrapped else (given, None)
    defaults = blueprint.defaults_for(template)
    desired.parameters, problems = bind_nested(
        template, own, written.properties_place, written.type, defaults, scrubber
    )
    if target.wrapped:
        pending = Unknown.PENDING in leaves(forwarded)
        desired.parameters[wrappers.FORWARDED] = Unknown.PENDING if pending else forwarded
    for problem in problems:
        node.scope.report(problem)
    _keep_pending(node, desired, given)


def _read_properties(
    node: ResourceNode,
    kind: ResourceType,
    desired: Desired,
    blueprint: Blueprint,
    linked: Mapping[str, Any],
) -> None:
    """Evaluate the properties of a resource whose type is installed code."""
    scope, written, name = node.scope, node.definition, desired.target.implementation
    if kind.any_property:  # a placeholder's values are never used, so they cannot fail it
        scope.tentatively(lambda: value_of(written.properties, scope))
    else:
        check_given(node, kind, desired, _properties(node, linked))
        embed(node, kind, desired)
    if kind.connects or not kind.virtual:
        check_connection(node, kind, desired, blueprint)
        attributes = kind.attributes.items()
        desired.costly = [n for n, each in attributes if each.costly and blueprint.may_read(n)]
    if not deployable(kind):
        message = f"The Resource Type ({name}) is not supported by this cloud."
        hint = "it needs OpenStack: name an entry of clouds.yaml with --cloud"
        scope.report(Diagnostic(message, written.type_place, hint, kind=UNAVAILABLE))


def _properties(node: ResourceNode, linked: Mapping[str, Any]) -> Any:
    given = _map(node, node.definition.properties, node.definition.properties_place)
    given = wrappers.merged(node, given) if wrappers.is_wrapped(node) else given
    return {**given, **linked} if linked and type(given) is dict else given


def _read_stack(
    node: ResourceNode,
    kind: StackType,
    desired: Desired,
    blueprint: Blueprint,
    scrubber: StackScrubber,
) -> None:
    place = node.definition.properties_place
    try:
        nested = kind.nested(build(kind.Properties, desired.properties))
    except NotKnownYet:
        return
    name = None if nested.is_text else place.source.resolve(nested.template, blueprint.files)
    if name is None and not nested.is_text:
        message = f'Could not fetch remote template "{nested.template}": there is no such file'
        hint = "Stoker downloads no templates: send it among the files"
        node.scope.report(Diagnostic(message, place.at(nested.written_at), hint, kind="file"))
        return
    template, problems = blueprint.nested(name) if name else blueprint.inline(nested.template)
    given = spread(nested.parameters or {})
    values: dict[str, Any] = dict.fromkeys(template.parameters, UNKNOWN)
    faults: list[Diagnostic] = []
    if type(given) is dict:
        sent = {key: Given(value, place.key()) for key, value in given.items()}
        defaults = blueprint.defaults_for(template)
        values, faults = bind_root(template, sent, defaults, scrubber, need_values=True)
    desired.region, remote = nested.region, f"remote:{nested.region}".removesuffix(":")
    for problem in problems:
        node.scope.report(dataclasses.replace(problem, kind=problem.kind if name else remote))
    for problem in faults:
        node.scope.report(problem)
    desired.template, desired.parameters = template if template.usable else None, values
    _keep_pending(node, desired, given)


def _keep_pending(node: ResourceNode, desired: Desired, given: Any) -> None:
    """A parameter is pending as a whole, if any part of it is."""
    for path in paths_to(given, Unknown.PENDING) if node.scope.deferred else ():
        for name in desired.parameters.keys() & (path[:1] or desired.parameters):
            desired.parameters[name] = Unknown.PENDING


def _map(node: ResourceNode, expression: Expression, place: Place) -> Any:
    """A map, or UNKNOWN."""
    value = value_of(expression, node.scope)
    try:
        marks(value)
    except TooLarge as error:
        node.scope.report(Diagnostic(str(error), place, kind="limit"))
        return UNKNOWN
    value = spread(value)
    if value is None or type(value) in (dict, Unknown):
        return {} if value is None else value
    node.scope.report(Diagnostic(f'"{place.path[-1]}" must be a map, not {kind_of(value)}', place))
    return UNKNOWN
