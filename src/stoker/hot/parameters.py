"""Parameters, and turning what is given for one into its value."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from stoker.hot.constraints import Constraint, violations
from stoker.hot.diagnostics import Diagnostic, Place
from stoker.hot.properties import (
    EMPTY,
    PropertyType,
    convert,
    nearest_allowed,
    to_number,
    wrong_type,
)
from stoker.hot.source import parse_json
from stoker.hot.values import MASK, UNKNOWN, Secret, Unknown, conceal, marks, reveal, show, unwrap

ParameterType: TypeAlias = Literal["string", "number", "comma_delimited_list", "json", "boolean"]

PROPERTY_TYPES: dict[str, PropertyType] = {
    "string": "string",
    "number": "number",
    "comma_delimited_list": "list",
    "json": "map",
    "boolean": "boolean",
}
_TRUE = ("1", "t", "true", "on", "y", "yes")
_FALSE = ("0", "f", "false", "off", "n", "no")


@dataclass(frozen=True)
class Parameter:
    name: str
    type: ParameterType
    place: Place
    default: Any = None
    default_place: Place | None = None
    constraints: tuple[Constraint, ...] = ()
    description: str = ""
    label: str = ""
    hidden: bool = False
    immutable: bool = False
    tags: tuple[str, ...] = ()

    def bind(self, given: Any, place: Place) -> tuple[Any, list[Diagnostic]]:
        """Return the value for what was given at `place`, and any problems with it."""
        if type(given) is Unknown and self.type == "string":
            return given, []
        secret, unknown = marks(given)
        if unknown:
            keeps_shape = self.type == "json" and not self.hidden
            return given if keeps_shape else UNKNOWN, []
        private = secret or self.hidden
        hint = None
        try:
            value = to_type(self.type, reveal(given) if secret else given)
            shown = MASK if private else value
            faults = violations(self.constraints, value, shown)
            hint = nearest_allowed(self.constraints, shown) if faults else None
        except ValueError as error:
            faults = [f"{MASK if private else show(given)} is not {error}"]
        if faults:
            messages = (f"Parameter '{self.name}' is invalid: {fault}" for fault in faults)
            return UNKNOWN, [Diagnostic(m, place, hint, private=private) for m in messages]
        if secret and not self.hidden and type(given) in (dict, list) and value == reveal(given):
            return given, []  # each item keeps its own mark
        if private and type(value) is dict:
            return Secret(value, given.open_keys if type(given) is Secret else not secret), []
        return conceal(value) if private else value, []

    def from_property(self, given: Any) -> Any:
        """Convert a nested stack's property to this parameter's value. Raises ValueError."""
        kind, plain = PROPERTY_TYPES[self.type], unwrap(given)
        if plain is None:
            return EMPTY[kind]  # Heat does not fall back to the default here
        if type(plain) is Unknown or (kind == "map" and type(plain) in (str, dict, list)):
            return given
        if kind == "list" and type(plain) in (str, list):
            return given if type(plain) is str else _through_commas(given)
        try:
            convert(kind, plain)
        except ValueError:
            mistake = wrong_type((), kind, conceal(given) if self.hidden else given)
            raise ValueError(mistake.message) from None
        return given


def to_type(kind: ParameterType, value: Any) -> Any:
    """Convert a value to a parameter's type. Raises ValueError, saying what was expected."""
    match kind:
        case "string":
            return str(value)
        case "number":
            try:
                return to_number(value)
            except ValueError:
                raise ValueError("a number") from None
        case "boolean":
            if (word := str(value).strip().lower()) not in _TRUE + _FALSE:
                raise ValueError("a boolean, such as true or false")
            return word in _TRUE
        case "comma_delimited_list":
            if type(value) is list:
                return [str(item) for item in value]
            if type(value) is not str:
                raise ValueError("a list, or text with commas")
            return value.split(",") if value else []
        case "json":
            try:
                return parse_json(value) if type(value) is str and value else value
            except ValueError as error:
                raise ValueError(f"valid JSON ({error})") from None


def _through_commas(given: Any) -> Any:
    """Heat joins a list with commas and splits it again, and writes maps as CloudFormation does."""
    secret, unknown = marks(given)
    if unknown:
        return UNKNOWN
    items = reveal(given)
    if all(type(item) is str and item and "," not in item for item in items):
        return given
    if type(items[0]) is dict and all(type(item) is dict for item in items):
        items = [f".member.{n}.{k}={v}" for n, item in enumerate(items) for k, v in item.items()]
    text = ",".join("" if item is None else str(item) for item in items)
    return conceal(text) if secret else text
