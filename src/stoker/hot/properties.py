"""Property schemas, and checking a resource's values against one."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from stoker.hot.constraints import AllowedValues, Constraint, violations
from stoker.hot.suggestions import did_you_mean
from stoker.hot.values import MASK, Secret, Unknown, conceal, marks, mask, reveal, show, unwrap

Path: TypeAlias = tuple[str | int, ...]
PropertyType: TypeAlias = Literal["string", "integer", "number", "boolean", "map", "list", "any"]
Status: TypeAlias = Literal["supported", "deprecated", "hidden"]

EMPTY: dict[str, Any] = {
    "string": "",
    "integer": 0,
    "number": 0,
    "boolean": False,
    "map": {},
    "list": [],
    "any": None,
}
_NATIVE: dict[type, PropertyType] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    dict: "map",
    list: "list",
}


@dataclass(frozen=True)
class Property:
    type: PropertyType
    description: str = ""
    required: bool = False
    default: Any = None
    constraints: tuple[Constraint, ...] = ()
    keys: Mapping[str, Property] | None = None
    items: Property | None = None
    """The rule for each item of a list, or for each value of a map."""
    replaces: bool = False
    secret: bool = False
    status: Status = "supported"
    formerly: tuple[str, ...] = ()
    """Older spellings, which mean the same."""
    verbatim: bool = False
    """Handed on to a group's members with its marks, and not read by the type."""
    immutable: bool = False
    """An update that changes it is refused."""
    one_of: tuple[Property, ...] = ()
    """The alternatives of a union, whose own type is "any"."""
    default_drifts: bool = False
    """Its real value is compared with its default, where the template gives none."""
    null_is_empty: bool | Callable[[Mapping[str, Any]], bool] = False
    """Null means its type's empty value, which differs from leaving it out. A function decides
    that from the map that holds it."""


class Mistake(NamedTuple):
    """Something wrong at `path` inside a resource's properties."""

    path: Path
    message: str
    hint: str | None = None
    at_key: bool = False


def check_properties(
    schema: Mapping[str, Property], given: Mapping[str, Any], owner: str
) -> tuple[dict[str, Any], list[Mistake]]:
    """The values converted to their types, with defaults filled in and marks kept."""
    mistakes: list[Mistake] = []
    return _check_keys(schema, given, (), owner, mistakes.append), mistakes


def fill_nulls(schema: Mapping[str, Property], given: Mapping[str, Any]) -> dict[str, Any]:
    """The values with an empty one for each null that means that, at any depth."""
    filled = dict(given)
    for name, value in given.items():
        if (rule := schema.get(name)) is None:
            continue
        if value is not None:
            filled[name] = _fill_inside(rule, value)
        elif (means := rule.null_is_empty) and (means is True or means(reveal(dict(given)))):
            filled[name] = copy.copy(EMPTY[rule.type])
    return filled


def _fill_inside(rule: Property, given: Any) -> Any:
    value = unwrap(given)
    if type(value) is dict and rule.keys is not None:
        value = fill_nulls(rule.keys, value)
    elif type(value) is dict and rule.items is not None:
        value = {key: _fill_inside(rule.items, item) for key, item in value.items()}
    elif type(value) is list and rule.items is not None:
        value = [_fill_inside(rule.items, item) for item in value]
    else:
        return given
    return Secret(value) if type(given) is Secret else value


def native_type(value: Any) -> PropertyType:
    """The type that takes this value with no conversion."""
    return _NATIVE.get(type(value), "any")


def to_number(value: Any) -> int | float:
    """A number from a number or its text. Raises ValueError."""
    if isinstance(value, str):
        try:
            value = int(value)
        except ValueError:
            value = float(value)
    if not isinstance(value, int | float) or (type(value) is float and not math.isfinite(value)):
        raise ValueError("not a number")
    return value


def convert(kind: PropertyType, value: Any) -> Any:
    """A value as a property of this type takes it. Raises ValueError."""
    match kind, value:
        case ("any", _) | ("map", dict()) | ("list", list()) | ("boolean", bool()):
            return value
        case "string", str() | int():
            return str(value)
        case "integer", str() | int() | float():
            return int(value)
        case "number", _:
            return to_number(value)
        case "boolean", str() if value.lower() in ("true", "false"):
            return value.lower() == "true"
    raise ValueError(f"not {kind}")


def wrong_type(path: Path, kind: PropertyType, value: Any) -> Mistake:
    shown = show(value)
    if kind == "string":
        hint = "put it in quotes" if isinstance(unwrap(value), float) else None
        return Mistake(path, f"Value must be a string; got {shown}", hint)
    if kind == "integer":
        return Mistake(path, f"Value '{shown.strip(chr(34))}' is not an integer")
    if kind == "boolean":
        return Mistake(path, f"{shown} is not a valid boolean", "write true or false")
    hint = f"write [{shown}]" if kind == "list" and isinstance(value, str) else None
    return Mistake(path, f"{shown} is not a {kind}", hint)


def _check_keys(
    schema: Mapping[str, Property],
    given: Mapping[str, Any],
    path: Path,
    owner: str,
    report: Callable[[Mistake], None],
) -> dict[str, Any]:
    checked = {}
    unused = set(given)
    for name, rule in schema.items():
        if not (name in given or rule.formerly or rule.required) and rule.default is None:
            continue
        spellings = [key for key in (name, *rule.formerly) if key in given]
        unused.difference_update(spellings)
        filled = [key for key in spellings if given[key] not in (None, "")]
        if len(filled) > 1:
            message = f'"{filled[1]}" is the old spelling of "{name}", and both are set'
            report(Mistake((*path, filled[1]), message, "remove one of them", at_key=True))
        key = next(iter(filled or spellings), name)
        value = given.get(key)
        if value is None:
            value = rule.default
        if value is None and rule.required:
            if not spellings:
                report(Mistake(path, f"Property {name} not assigned", f'add "{name}"', at_key=True))
                continue
            checked[name] = value = EMPTY[rule.type]
        if value is not None:
            checked[name] = _check_value(rule, value, (*path, key), owner, report)
    for key in [k for k in given if k in unused]:
        names = [name for name, rule in schema.items() if rule.status != "hidden"]
        inside = f' in "{".".join(map(str, path))}"' if path else ""
        message = f'{owner} has no property "{key}"{inside}'
        report(Mistake((*path, key), message, did_you_mean(key, names), at_key=True))
    return checked


def _check_value(
    rule: Property, given: Any, path: Path, owner: str, report: Callable[[Mistake], None]
) -> Any:
    if type(given) is Unknown:
        return given
    if rule.secret:
        given = conceal(given)
    if rule.one_of:
        given = _check_union(rule.one_of, given, path, owner, report)
    secret = type(given) is Secret
    try:
        value = given if type(given) is Unknown else convert(rule.type, unwrap(given))
    except ValueError:
        report(wrong_type(path, rule.type, given))
        return given
    if type(value) is dict and rule.keys is not None:
        entries = {key: conceal(item) for key, item in value.items()} if secret else value
        value = _check_keys(rule.keys, entries, path, owner, report)
    elif type(value) is dict and rule.items is not None:
        value = {
            key: _check_item(rule.items, item, secret, (*path, key), owner, report)
            for key, item in value.items()
        }
    elif type(value) is list and rule.items is not None:
        value = [
            _check_item(rule.items, item, secret, (*path, index), owner, report)
            for index, item in enumerate(value)
        ]
    if rule.constraints and not marks(value).unknown:
        shown = MASK if secret else mask(value)
        for problem in violations(rule.constraints, reveal(value), shown):
            report(Mistake(path, problem, nearest_allowed(rule.constraints, shown)))
    return conceal(value) if secret else value


def _check_item(
    rule: Property,
    item: Any,
    secret: bool,
    path: Path,
    owner: str,
    report: Callable[[Mistake], None],
) -> Any:
    given = EMPTY[rule.type] if item is None else conceal(item) if secret else item
    return _check_value(rule, given, path, owner, report)


def _check_union(
    arms: tuple[Property, ...],
    given: Any,
    path: Path,
    owner: str,
    report: Callable[[Mistake], None],
) -> Any:
    """Try the alternatives of the value's own type first. Convert only from or to text."""
    own = native_type(unwrap(given))
    exact = [arm for arm in arms if arm.type == own or (own, arm.type) == ("integer", "number")]
    to_text = not exact  # or a number could escape its range by becoming text
    converting = [
        arm
        for arm in arms
        if arm.type != own and (own == "string" or (arm.type == "string" and to_text))
    ]
    found: list[list[Mistake]] = []
    for arm in (*exact, *converting):
        found.append([])
        checked = _check_value(arm, given, path, owner, found[-1].append)
        if not found[-1]:
            return checked
    kinds = " or ".join(dict.fromkeys(arm.type for arm in arms))
    for mistake in found[0] if exact else [Mistake(path, f"{show(given)} is not of type {kinds}")]:
        report(mistake)
    return given


def nearest_allowed(constraints: tuple[Constraint, ...], shown: Any) -> str | None:
    for constraint in constraints:
        if isinstance(constraint, AllowedValues) and isinstance(shown, str) and shown != MASK:
            return did_you_mean(shown, map(str, constraint.values))
    return None
