"""Reading a template's `parameters` and `parameter_groups`."""

from __future__ import annotations

import contextlib
import dataclasses
import re
from typing import Any

from stoker.hot.constraints import (
    AllowedPattern,
    AllowedValues,
    Constraint,
    CustomConstraint,
    Length,
    Modulo,
    Range,
)
from stoker.hot.diagnostics import Place, Problems, soften
from stoker.hot.formats import KNOWN
from stoker.hot.limits import TooLarge
from stoker.hot.parameters import PROPERTY_TYPES, Parameter, ParameterType, to_type
from stoker.hot.patterns import compile_pattern
from stoker.hot.properties import to_number
from stoker.hot.sections import as_map, check_keys
from stoker.hot.suggestions import did_you_mean
from stoker.hot.versions import Version

CFN_TYPES = {
    "String": "string",
    "Number": "number",
    "CommaDelimitedList": "comma_delimited_list",
    "Json": "json",
    "Boolean": "boolean",
}
_KEYS = ("type", "description", "default", "constraints", "hidden", "label", "immutable", "schema")
_CFN_KEYS = (
    *("Type", "Default", "NoEcho", "Description", "Label", "ConstraintDescription"),
    *("AllowedValues", "AllowedPattern", "MinLength", "MaxLength", "MinValue", "MaxValue"),
)
_APPLIES_TO = {
    "range": ("number",),
    "length": ("string", "comma_delimited_list", "json"),
    "modulo": ("number",),
    "allowed_values": ("string", "number", "boolean", "comma_delimited_list"),
    "allowed_pattern": ("string",),
    "custom_constraint": ("string", "number", "boolean", "comma_delimited_list"),
}
_OTHER_NAMES = {"list": "comma_delimited_list", "map": "json", "integer": "number", "int": "number"}


class _Wrong(Exception):
    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.hint = hint


def read_parameter(
    name: str, data: Any, place: Place, version: Version, problems: Problems
) -> Parameter:
    what = f'parameter "{name}"'
    body = as_map(data, place, what, problems)
    if version.is_hot:
        tags = ("tags",) if version.since("2018-03-02") else ()
        check_keys(body, (*_KEYS, *tags), place, what, problems, later=("tags",))
    else:
        check_keys(body, _CFN_KEYS, place, what, problems)
        body = _from_cfn(body)
    if "schema" in body:
        problems.warning('"schema" has no effect on a parameter', place.key("schema"))
    if type(body.get("tags", [])) is not list:
        problems.error(f"the tags of {what} must be a list", place.at("tags"))
    kind = _read_type(name, body, place, version, problems)
    parameter = Parameter(
        name,
        kind or "json",
        place,
        body.get("default"),
        place.at("default" if version.is_hot else "Default"),
        _read_constraints(body, kind, place, version, problems) if kind else (),
        str(body.get("description") or ""),
        str(body.get("label") or name),
        bool(body.get("hidden")),
        bool(body.get("immutable")),
        tuple(map(str, body["tags"])) if type(body.get("tags")) is list else (),
    )
    if kind is None:  # a default that fits any use, so that one mistake makes one message
        return dataclasses.replace(parameter, type="string", default=parameter.default or "")
    _check_default(parameter, problems)
    return parameter


def _from_cfn(body: dict[str, Any]) -> dict[str, Any]:
    constraints: list[dict[str, Any]] = []
    for kind, suffix in (("range", "Value"), ("length", "Length")):
        ends = {end: body.get(end.title() + suffix) for end in ("min", "max")}
        if any(bound is not None for bound in ends.values()):
            constraints.append({kind: ends})
    for kind, key in (("allowed_values", "AllowedValues"), ("allowed_pattern", "AllowedPattern")):
        if key in body:
            constraints.append({kind: body[key]})
    return {
        "type": body.get("Type"),
        "default": body.get("Default"),
        "description": body.get("Description"),
        "label": body.get("Label"),
        "hidden": str(body.get("NoEcho")).lower() == "true",
        "constraints": [
            c | {"description": body.get("ConstraintDescription")} for c in constraints
        ],
    }


def _read_type(
    name: str, body: dict[str, Any], place: Place, version: Version, problems: Problems
) -> Any:
    types = {kind: kind for kind in PROPERTY_TYPES} if version.is_hot else CFN_TYPES
    written = body.get("type")
    if written is None:
        hint = f'add "{version.spell("type")}: {next(iter(types))}"'
        problems.error(f"Missing parameter type for parameter: {name}", place.key(), hint)
    elif str(written) not in types:
        hint = did_you_mean(_OTHER_NAMES.get(str(written), str(written)), types) or ""
        problems.error(f"Invalid type ({written})", place.at(version.spell("type")), hint)
    return types.get(str(written))


def _read_constraints(
    body: dict[str, Any], kind: ParameterType, place: Place, version: Version, problems: Problems
) -> tuple[Constraint, ...]:
    written = body.get("constraints")
    if type(written) is not list:
        if written is not None:
            hint = 'put "- " before each'
            problems.error("constraints must be a list", place.at("constraints"), hint)
        return ()
    names = [name for name in _APPLIES_TO if name != "modulo" or version.since("2017-02-24")]
    constraints = []
    for index, item in enumerate(written):
        at = place.at("constraints", index)
        entry = as_map(item, at, "a constraint", problems)
        check_keys(entry, (*names, "description"), at, "a constraint", problems, later=("modulo",))
        given = [name for name in names if name in entry]
        if not entry.keys() - {"description"}:
            problems.error("No constraint expressed", at, "choose from " + ", ".join(names))
        for ignored in given[1:]:
            message = f'only "{given[0]}" counts in this constraint, and not "{ignored}"'
            problems.warning(message, at.key(ignored), 'start a new one with "- "')
        for name in given[:1]:
            try:
                description = str(entry["description"]) if entry.get("description") else None
                constraints.append(_constraint(name, entry[name], kind, description))
            except _Wrong as error:
                problems.error(str(error), at.at(name), error.hint)
    return tuple(constraints)


def _constraint(name: str, spec: Any, kind: ParameterType, description: str | None) -> Constraint:
    if kind not in _APPLIES_TO[name]:
        hint = f"it applies to {', '.join(_APPLIES_TO[name])}"
        raise _Wrong(f"the constraint {name} is invalid for the type {kind}", hint)
    match name:
        case "range" | "length":
            low, high = _numbers(name, spec, "min", "max")
            if low is high is None:
                raise _Wrong(f"{name} needs a min, a max or both")
            return (Range if name == "range" else Length)(low, high, description)
        case "modulo":
            step, offset = _numbers(name, spec, "step", "offset")
            if not step or offset is None or step % 1 or offset % 1:
                raise _Wrong("modulo needs whole numbers for step and offset, and a step above 0")
            if abs(offset) >= abs(step) or step * offset < 0:
                raise _Wrong("modulo's offset must lie between 0 and its step")
            return Modulo(int(step), int(offset), description)
        case "allowed_values":
            if type(spec) is not list:
                raise _Wrong("allowed_values must be a list")
            return AllowedValues([_as_type(kind, value) for value in spec], description)
        case "allowed_pattern":
            try:
                re.compile(spec)
                compile_pattern(spec)
            except TooLarge as error:
                raise _Wrong(f"allowed_pattern is too large: {error}") from None
            except (re.error, ValueError, TypeError, RecursionError, OverflowError) as error:
                raise _Wrong(f"allowed_pattern is not a regular expression: {error}") from None
            return AllowedPattern(spec, description)
    if str(spec) not in KNOWN:
        raise _Wrong(f'Custom constraint "{spec}" not found', did_you_mean(str(spec), KNOWN))
    return CustomConstraint(spec, description)


def _numbers(name: str, spec: Any, *keys: str) -> list[Any]:
    usage = "write {" + ", ".join(f"{key}: NUMBER" for key in keys) + "}"
    if type(spec) is not dict or spec.keys() - set(keys):
        raise _Wrong(f"{name} takes only {' and '.join(keys)}", usage)
    try:
        return [None if spec.get(key) is None else to_number(spec[key]) for key in keys]
    except ValueError:
        raise _Wrong(f"the {' and '.join(keys)} of {name} must be numbers", usage) from None


def _as_type(kind: ParameterType, value: Any) -> Any:
    with contextlib.suppress(ValueError):
        return to_type("string" if kind == "comma_delimited_list" else kind, value)
    return value


def _check_default(parameter: Parameter, problems: Problems) -> None:
    """Heat refuses a default that breaks a plain constraint, even where it is overridden."""
    if parameter.default is None:
        return
    plain = tuple(c for c in parameter.constraints if not isinstance(c, CustomConstraint))
    place = parameter.default_place or parameter.place
    _, faults = dataclasses.replace(parameter, constraints=plain).bind(parameter.default, place)
    problems.extend(faults if plain else map(soften, faults))


def read_groups(data: Any, place: Place, names: list[str], problems: Problems) -> list[Any]:
    if not data:
        return []
    if type(data) is not list:
        problems.error("The parameter_groups should be a list.", place)
        return []
    grouped = set()
    for index, item in enumerate(data):
        at = place.at(index)
        members = as_map(item, at, "a parameter group", problems).get("parameters")
        if type(members) is not list:
            problems.error("each parameter group needs a list of parameters", at.at("parameters"))
            continue
        for position, name in enumerate(map(str, members)):
            here = at.at("parameters", position)
            if name in grouped:
                message = f"The {name} parameter must be assigned to one parameter group only."
                problems.error(message, here)
            elif name not in names:
                message = f"The grouped parameter {name} does not reference a valid parameter."
                problems.error(message, here, did_you_mean(name, names))
            grouped.add(name)
    return data
