"""Giving a scope's parameters their values."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from stoker.hot.diagnostics import Diagnostic, Place
from stoker.hot.environment import Given
from stoker.hot.parameters import Parameter
from stoker.hot.scrubber import StackScrubber, secret_texts
from stoker.hot.suggestions import did_you_mean
from stoker.hot.template import Template
from stoker.hot.values import UNKNOWN, Unknown, conceal, marks, same

Bound = tuple[dict[str, Any], list[Diagnostic]]


def bind_root(
    template: Template,
    given: Mapping[str, Given],
    defaults: Mapping[str, Given],
    scrubber: StackScrubber,
    *,
    need_values: bool,
) -> Bound:
    values, problems = _bind(template, given, defaults, scrubber)
    for name, (_, place) in given.items():
        if name not in template.parameters and template.usable:
            message = f"The Parameter ({name}) was not defined in template."
            hint = did_you_mean(name, template.parameters)
            at = place and place._replace(at_key=True)
            problems.append(Diagnostic(message, at, hint, kind="unknown-parameter", private=True))
    for name, parameter in template.parameters.items():
        if name not in values:
            values[name] = UNKNOWN
            if need_values:
                message = f"The Parameter ({name}) was not provided."
                hint = f"pass -p {name}=VALUE, or give it a default"
                problems.append(Diagnostic(message, parameter.place.key(), hint, kind="parameter"))
    return values, problems


def bind_nested(
    template: Template,
    properties: Mapping[str, Any] | Unknown,
    place: Place,
    owner: str,
    defaults: Mapping[str, Given],
    scrubber: StackScrubber,
) -> Bound:
    """A nested template's parameters are the properties of its resource, at `place`."""
    if isinstance(properties, Unknown):
        return dict.fromkeys(template.parameters, UNKNOWN), []
    given, mistakes = {}, []
    for name, value in properties.items():
        parameter = template.parameters.get(name)
        if parameter is None:
            message = f'{owner} has no property "{name}"'
            hint = did_you_mean(name, template.parameters) or "declare it there, under parameters"
            mistakes.append(Diagnostic(message, place.key(name), hint, kind="undeclared"))
            continue
        try:
            given[name] = Given(parameter.from_property(value), place.at(name))
        except ValueError as error:
            given[name] = Given(UNKNOWN, None)
            at, private = place.at(name), parameter.hidden
            mistakes.append(Diagnostic(str(error), at, kind="property", private=private))
    values, problems = _bind(template, given, defaults, scrubber)
    for name in template.parameters:
        if name not in values:
            values[name] = UNKNOWN
            hint = f'{owner} gives "{name}" no default'
            message = f"Property {name} not assigned"
            problems.append(Diagnostic(message, place.key(), hint, kind="property"))
    return values, mistakes + problems


def changed_immutables(
    template: Template, values: Mapping[str, Any], stored: Mapping[str, Any]
) -> list[Diagnostic]:
    changed = [
        parameter
        for name, parameter in template.parameters.items()
        if parameter.immutable
        and name in stored
        and not marks(values[name]).unknown
        and not same(values[name], stored[name])
    ]
    if not changed:
        return []
    names = ", ".join(parameter.name for parameter in changed)
    message = f"The following parameters are immutable and may not be updated: {names}"
    hint = "keep its value, or make a new stack"
    return [Diagnostic(message, changed[0].place.key("immutable"), hint, kind="immutable")]


def _bind(
    template: Template,
    given: Mapping[str, Given],
    defaults: Mapping[str, Given],
    scrubber: StackScrubber,
) -> Bound:
    """Parameters with no value from anywhere are left out."""
    values, problems = {}, []
    for name, parameter in template.parameters.items():
        value, place = _first(parameter, given.get(name), defaults.get(name))
        if value is None:
            continue
        values[name], faults = parameter.bind(value, place or parameter.place.key())
        problems += faults
        if parameter.hidden:
            forms = [conceal(value), conceal(parameter.default), values[name]]
            scrubber.originals.add(secret_texts(forms))
    return values, problems


def _first(parameter: Parameter, *choices: Given | None) -> Given:
    for choice in choices:
        if choice is not None and choice.value is not None:
            return choice
    return Given(parameter.default, parameter.default_place)
