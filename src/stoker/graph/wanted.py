"""What a resource should be, once all that it reads is known."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from stoker.graph import wrapping
from stoker.graph.binding import bind_nested, bind_root
from stoker.graph.blueprint import Blueprint
from stoker.graph.nodes import ResourceNode, Target
from stoker.graph.scope import Scope
from stoker.hot.convergence import DEFAULT, Convergence, check_convergence
from stoker.hot.diagnostics import Diagnostic, Place
from stoker.hot.environment import Given
from stoker.hot.expressions import Expression, value_of
from stoker.hot.functions.base import spread
from stoker.hot.limits import TooLarge
from stoker.hot.properties import Mistake, check_properties
from stoker.hot.scrubbing import Scrubber
from stoker.hot.suggestions import did_you_mean
from stoker.hot.template import NOTHING, Template
from stoker.hot.values import UNKNOWN, Unknown, kind_of, leaves, marks, paths_to, reveal, show
from stoker.hot.webhooks import MEMBERS, check_hooks
from stoker.plugin import GroupType, ResourceType
from stoker.plugin.catalog import LINKS, deployable
from stoker.plugin.relationship import ENDS, PREFIX
from stoker.plugin.resource import overrides
from stoker.plugin.schema import NotKnownYet, build, rules
from stoker.plugin.stack import StackType

DELETE, RETAIN = "Delete", "Retain"
UNDEPLOYABLE = "undeployable"


@dataclass(slots=True)
class Wanted:
    target: Target
    properties: dict[str, Any] = field(default_factory=dict)
    """Checked, with defaults. A nested template has `parameters` instead."""
    parameters: dict[str, Any] = field(default_factory=dict)
    metadata: Any = field(default_factory=dict)
    update_policy: Any = field(default_factory=dict)
    deletion_policy: str = DELETE
    external_id: Any = None
    faulty: bool = False
    """The properties have failed their checks, so the type must be asked no more about them."""
    given: tuple[str, ...] = ()
    """The properties that the template sets."""
    template: Template | None = None
    """A nested stack's."""
    convergence: Convergence = DEFAULT
    overrides: Mapping[str, Any] = field(default_factory=dict)
    """The part of `convergence` that the environment gives."""
    restricted: Collection[str] = ()
    hooks: Collection[str] = ()
    webhooks: Sequence[Mapping[str, Any]] = ()
    member_webhooks: Sequence[Mapping[str, Any]] = ()
    link: Sequence[Any] = ()
    """If it is a link, the ids of its source and its target."""
    pending: frozenset[tuple[Any, ...]] = frozenset()
    """The paths of the values that peers have yet to give."""
    costly: Sequence[str] = ()
    by_operator: bool = False
    """Its properties are in one of the operator's templates."""
    former: Wanted | None = None
    """What it would be if the groups that it reads were not founded yet."""

    @property
    def is_scope(self) -> bool:
        return self.target.is_scope


def evaluate(
    node: ResourceNode,
    target: Target,
    blueprint: Blueprint,
    scrubber: Scrubber,
    linked: Mapping[str, Any],
) -> Wanted:
    """`linked` are the properties from its relationships. Problems are reported to its scope."""
    written, spell = node.definition, node.scope.template.version.spell
    wanted = Wanted(target, template=target.template)
    _read_settings(node, wanted)
    if written.metadata is not NOTHING:
        wanted.metadata = _map(node, written.metadata, written.place.at(spell("metadata")))
    elif wrapping.is_wrapped(node):
        wanted.metadata = node.scope.facade("metadata")
    if written.update_policy is not NOTHING or wrapping.is_wrapped(node):
        place = written.place.at(spell("update_policy"))
        own = _map(node, written.update_policy, place)
        wanted.update_policy = (
            own or (wrapping.is_wrapped(node) and node.scope.facade("update_policy")) or {}
        )
        _check_update_policy(node, wanted, place)
    if written.deletion_policy is not NOTHING:
        wanted.deletion_policy = deletion_policy(node)
    if written.external_id is not NOTHING:
        wanted.external_id = _external_id(node, wanted)
    if written.hooks is not NOTHING:
        _read_hooks(node, wanted)
    if target.template is not None:
        given = _properties(node, linked)
        own, forwarded = wrapping.split(target, given) if target.wrapped else (given, None)
        defaults = blueprint.defaults_for(target.template)
        wanted.parameters, problems = bind_nested(
            target.template, own, written.properties_place, written.type, defaults, scrubber
        )
        if target.wrapped:
            pending = Unknown.PENDING in leaves(forwarded)
            wanted.parameters[wrapping.FORWARDED] = Unknown.PENDING if pending else forwarded
        for problem in problems:
            node.scope.report(problem)
        _keep_pending(node, wanted, given)
    elif target.kind is not None:
        _check_properties(node, target.kind, wanted, linked)
        if not target.kind.virtual:
            _check_connection(node, target.kind, wanted, blueprint)
            attributes = target.kind.attributes.items()
            wanted.costly = [n for n, each in attributes if each.costly and blueprint.mentions(n)]
        if not deployable(target.kind):
            message = f"The Resource Type ({target.implementation}) is not supported by this cloud."
            hint = "it needs OpenStack: name an entry of clouds.yaml with --cloud"
            node.scope.report(Diagnostic(message, written.type_place, hint, kind=UNDEPLOYABLE))
        if isinstance(target.kind, StackType) and not wanted.faulty:
            _read_stack(node, target.kind, wanted, blueprint, scrubber)
    if written.type.startswith(PREFIX) and target.implementation != LINKS:
        wanted.link = [(wanted.properties or wanted.parameters).get(end) for end in ENDS]
    if node.scope.deferred:
        values = [wanted.properties, wanted.parameters, wanted.metadata]
        wanted.pending = frozenset([(), *paths_to(values, Unknown.PENDING)])
    return wanted


def convergence_of(
    scope: Scope, around: Convergence, written: Expression, place: Place | None
) -> Convergence:
    if written is NOTHING or place is None:
        return around
    settings, problems = check_convergence(value_of(written, scope), place)
    for problem in problems:
        scope.report(problem)
    return dataclasses.replace(around, **settings)


def _read_settings(node: ResourceNode, wanted: Wanted) -> None:
    scope, written = node.scope, node.definition
    own = convergence_of(scope, scope.convergence, written.convergence, written.convergence_place)
    wanted.overrides = scope.overrides
    if scope.registry.resources:
        ruling = (node.links and node.links[0].source) or node
        wanted.overrides = {**scope.overrides, **scope.registry.convergence(ruling.name)}
        wanted.restricted = scope.registry.setting(node.name, "restricted_actions")
        wanted.hooks = scope.registry.setting(node.name, "hooks")
    if written.type.startswith(PREFIX) and node.links:  # a link always goes with its ends
        wanted.overrides = {**wanted.overrides, "propagate": True}
    wanted.convergence = dataclasses.replace(own, **wanted.overrides) if wanted.overrides else own


def _read_hooks(node: ResourceNode, wanted: Wanted) -> None:
    place = node.definition.place.at(node.scope.template.version.spell("hooks"))
    hooks, problems = check_hooks(value_of(node.definition.hooks, node.scope), place)
    wanted.webhooks = [hook for hook in hooks if reveal(hook["scope"]) != MEMBERS]
    wanted.member_webhooks = [h | {"scope": "self"} for h in hooks if reveal(h["scope"]) == MEMBERS]
    if wanted.member_webhooks and not isinstance(wanted.target.kind, GroupType):
        message = f"a hook on members needs a group, and this is {node.definition.type}"
        problems.append(Diagnostic(message, place.key(), 'remove "scope: members"'))
    for problem in problems:
        node.scope.report(problem)


def _properties(node: ResourceNode, linked: Mapping[str, Any]) -> Any:
    given = _map(node, node.definition.properties, node.definition.properties_place)
    given = wrapping.merged(node, given) if wrapping.is_wrapped(node) else given
    return {**given, **linked} if linked and type(given) is dict else given


def _keep_pending(node: ResourceNode, wanted: Wanted, given: Any) -> None:
    """A parameter is pending as a whole, if any part of it is."""
    for path in paths_to(given, Unknown.PENDING) if node.scope.deferred else ():
        for name in wanted.parameters.keys() & (path[:1] or wanted.parameters):
            wanted.parameters[name] = Unknown.PENDING


def _read_stack(
    node: ResourceNode, kind: StackType, wanted: Wanted, blueprint: Blueprint, scrubber: Scrubber
) -> None:
    place = node.definition.properties_place
    try:
        nested = kind.nested(build(kind.Properties, wanted.properties))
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
    for problem in problems:
        node.scope.report(dataclasses.replace(problem, kind=problem.kind if name else "remote"))
    for problem in faults:
        node.scope.report(problem)
    wanted.template, wanted.parameters = template if template.usable else None, values
    _keep_pending(node, wanted, given)


def deletion_policy(node: ResourceNode) -> str:
    scope, written = node.scope, node.definition
    value = reveal(value_of(written.deletion_policy, scope))
    names = [DELETE, RETAIN, "Snapshot"]
    if scope.template.version.since("2016-10-14"):
        names += [name.lower() for name in names]
    place = written.place.at(scope.template.version.spell("deletion_policy"))
    if value is None:
        return DELETE
    if value not in names:
        if type(value) is not Unknown:
            hint = did_you_mean(str(value), names[:3])
            scope.report(Diagnostic(f"Invalid deletion policy {show(value)}", place, hint))
    elif value.title() == "Snapshot":
        if node.target and node.target.kind and not deployable(node.target.kind):
            return RETAIN  # the type is refused anyway
        message = f'"Snapshot" deletion policy not supported by {written.type}'
        scope.report(Diagnostic(message, place, "use Retain to keep it"))
    else:
        return str(value.title())
    return RETAIN  # when in doubt, keep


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


def _check_update_policy(node: ResourceNode, wanted: Wanted, place: Place) -> None:
    kind = wanted.target.kind
    if isinstance(kind, GroupType) and kind.Policy and type(wanted.update_policy) is dict:
        schema, owner = rules(kind.Policy), f"the update_policy of {node.definition.type}"
        wanted.update_policy, mistakes = check_properties(schema, wanted.update_policy, owner)
        wanted.faulty = bool(mistakes)
        for mistake in mistakes:
            node.scope.report(_diagnostic(mistake, place, schema))
    elif type(wanted.update_policy) is dict and wanted.update_policy and kind:
        message = f"update_policy has no effect on {node.definition.type}"
        node.scope.report(Diagnostic(message, place.key(), severity="warning"))


def _external_id(node: ResourceNode, wanted: Wanted) -> Any:
    place = node.definition.place.at("external_id")
    value = reveal(value_of(node.definition.external_id, node.scope))
    if value is None or type(value) is Unknown:
        return value
    if wanted.is_scope:
        node.scope.report(Diagnostic("a nested stack or a group cannot have an external_id", place))
    elif type(value) not in (str, int):
        node.scope.report(Diagnostic(f"external_id must be text, not {kind_of(value)}", place))
    return str(value)


def _check_properties(
    node: ResourceNode, kind: ResourceType, wanted: Wanted, linked: Mapping[str, Any]
) -> None:
    scope, written = node.scope, node.definition
    if kind.any_property:  # a placeholder's values are never used, so they cannot fail it
        scope.tentatively(lambda: value_of(written.properties, scope))
        return
    schema = rules(kind.Properties)
    given = _properties(node, linked)
    if type(given) is Unknown:
        wanted.properties = dict.fromkeys(schema, given)
        return
    if rest := kind.other_properties:
        others = {
            name: value for name, value in given.items() if name not in schema or name == rest
        }
        given = {name: value for name, value in given.items() if name not in others} | {
            rest: others
        }
    wanted.properties, mistakes = check_properties(schema, given, written.type)
    wanted.given = tuple(name for name, value in given.items() if value is not None)
    if wanted.external_id is not None:  # Heat does not look at them, so they may be missing
        return
    for name in given:
        if name in schema and schema[name].status == "deprecated":
            message = f'the property "{name}" of {written.type} is deprecated'
            scope.report(Diagnostic(message, written.properties_place.key(name), None, "warning"))
    wanted.faulty |= bool(mistakes)
    for mistake in mistakes:
        scope.report(_diagnostic(mistake, _written_at(node, mistake), schema))
    if not mistakes and overrides(kind, "check"):
        _ask_the_type(node, kind, wanted)


def _written_at(node: ResourceNode, mistake: Mistake) -> Place:
    """A wrapped resource's property may have been written by the wrapper's user."""
    while wrapping.is_wrapped(node) and node.scope.facade_node:
        with node.scope.early():
            own = value_of(node.definition.properties, node.scope)
        if mistake.path and type(own) is dict and mistake.path[0] in own:
            break
        node = node.scope.facade_node
    return node.definition.properties_place


def _check_connection(
    node: ResourceNode, kind: ResourceType, wanted: Wanted, blueprint: Blueprint
) -> None:
    """Only a name that the operator wrote is the operator's choice."""
    wanted.by_operator = node.definition.properties_place.source.is_operators
    name = reveal(wanted.properties.get("connection")) if kind.connects else None
    if wrapping.is_wrapped(node):
        wanted.by_operator = _written_at(node, Mistake(("connection",), "")).source.is_operators
    usable = [
        key for key, is_open in blueprint.connections.items() if is_open or wanted.by_operator
    ]
    if type(name) is str and name not in usable:
        message = f'there is no connection "{name}" that this template may use'
        place = node.definition.properties_place.at("connection")
        hint = did_you_mean(name, usable) or "the operator defines them, and opens them to users"
        node.scope.report(Diagnostic(message, place, hint, kind=UNDEPLOYABLE))


def _diagnostic(mistake: Mistake, place: Place, schema: Mapping[str, Any]) -> Diagnostic:
    at = place.key(*mistake.path) if mistake.at_key else place.at(*mistake.path)
    rule = schema.get(str(mistake.path[0])) if mistake.path else None
    private = bool(rule and rule.secret)
    return Diagnostic(mistake.message, at, mistake.hint, kind="property", private=private)


def _ask_the_type(node: ResourceNode, kind: ResourceType, wanted: Wanted) -> None:
    own = Scrubber()
    own.learn(wanted.properties)
    with contextlib.suppress(NotKnownYet):
        for problem in kind.check(build(kind.Properties, wanted.properties)):
            wanted.faulty |= not (problem.warning or problem.undeployable)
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
