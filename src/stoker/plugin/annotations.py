"""What the annotation of a property means: how its value is checked, and how it is read."""

from __future__ import annotations

import dataclasses
import enum
import types
import typing
from collections import abc
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from stoker.hot.constraints import (
    AllowedPattern,
    AllowedValues,
    Constraint,
    Length,
    Modulo,
    Range,
)
from stoker.hot.patterns import compile_pattern
from stoker.hot.properties import Property, PropertyType, native_type
from stoker.hot.values import Secret, Unknown, conceal, leaves, reveal, unwrap

_TYPES: dict[Any, PropertyType] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    **dict.fromkeys((dict, abc.Mapping, abc.MutableMapping), "map"),
    **dict.fromkeys((list, abc.Sequence, abc.MutableSequence), "list"),
    **dict.fromkeys((Any, object), "any"),
}
_CONSTRAINABLE: dict[type, tuple[PropertyType, ...]] = {
    Range: ("integer", "number", "any"),
    Modulo: ("integer", "number", "any"),
    Length: ("string", "list", "map", "any"),
    AllowedPattern: ("string", "any"),
}


class NotKnownYet(Exception):
    """A pure function read a property that has no value until something is created."""


class Unsupported(Exception):
    """No template could give a property that is declared in this way."""


def read_plain(value: Any) -> Any:
    if type(value) is str:
        return value
    if any(type(leaf) is Unknown for leaf in leaves(value)):
        raise NotKnownYet
    return reveal(value)


def opened(value: Any) -> Any:
    """A map or list whose items can be reached. If it is secret, then each of them is."""
    if type(value) is Unknown:
        raise NotKnownYet
    if type(value) is not Secret:
        return value
    if type(value.value) is dict:
        return {key: conceal(item) for key, item in value.value.items()}
    return list(map(conceal, value.value))


class Shape(NamedTuple):
    rule: Property
    read: Callable[[Any], Any] = read_plain
    """Turns a checked value, which may hold marks, into what the annotation promises."""
    optional: bool = False


def shape_of(annotation: Any, nested: Callable[[Any], Shape | None]) -> Shape:
    """`nested` gives the shape of a `Schema` class, and None for any other. Raises Unsupported."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        inner = shape_of(arguments[0], nested)
        constraints = [each for each in arguments[1:] if isinstance(each, Constraint)]
        return inner._replace(rule=constrained(inner.rule, constraints))
    if origin in (types.UnionType, typing.Union):
        arms = [shape_of(arm, nested) for arm in arguments if arm is not type(None)]
        optional = len(arms) < len(arguments) or any(arm.optional for arm in arms)
        return (arms[0] if len(arms) == 1 else _union(arms))._replace(optional=optional)
    if origin is typing.Literal:
        return _choice(arguments)
    if isinstance(annotation, enum.EnumType):
        shape = _choice(list(annotation))
        return shape._replace(read=lambda value: annotation(read_plain(value)))
    if isinstance(annotation, typing.NewType):
        return shape_of(annotation.__supertype__, nested)
    if type(annotation).__name__ == "TypeAliasType":  # Python 3.12's `type` statement
        return shape_of(annotation.__value__, nested)
    if found := nested(annotation):
        return found
    kind = next((kind for known, kind in _TYPES.items() if known is (origin or annotation)), None)
    if kind is None:
        raise Unsupported(
            f"a template cannot give {getattr(annotation, '__name__', annotation)}; use str, int, "
            "float, bool, Any, a dict, a list, a Literal, an Enum, a Schema, or a union of those"
        )
    if kind == "list" and arguments and arguments[0] is not Any:
        return _list_of(shape_of(arguments[0], nested))
    if kind == "map" and arguments and (item := nested(arguments[-1])):
        return Shape(
            Property("map", items=item.rule),
            lambda value: {key: item.read(each) for key, each in opened(value).items()},
        )
    return Shape(Property(kind), optional=kind == "any")


def constrained(rule: Property, constraints: Sequence[Constraint]) -> Property:
    """In a union, a constraint such as `Range` applies to the alternatives that it can judge."""
    for constraint in constraints:
        if not hasattr(constraint, "violation") or isinstance(constraint, type):
            raise Unsupported(f"{constraint!r} is not a constraint")
        if isinstance(constraint, AllowedPattern):
            try:
                compile_pattern(constraint.pattern)
            except ValueError as error:
                raise Unsupported(str(error)) from None
        fitting = _CONSTRAINABLE.get(type(constraint))
        if fitting and not any(arm.type in fitting for arm in rule.one_of or [rule]):
            raise Unsupported(f"{type(constraint).__name__} cannot constrain a value of its type")
        if fitting and rule.one_of:
            arms = (constrained(a, [constraint]) if a.type in fitting else a for a in rule.one_of)
            rule = dataclasses.replace(rule, one_of=tuple(arms))
        else:
            rule = dataclasses.replace(rule, constraints=(*rule.constraints, constraint))
    return rule


def as_written(value: Any) -> Any:
    """A default or a choice, as a template would write it. Raises Unsupported."""
    if isinstance(value, enum.Enum):
        return as_written(value.value)
    if isinstance(value, list | tuple):
        return list(map(as_written, value))
    if isinstance(value, dict):
        return {key: as_written(item) for key, item in value.items()}
    if not isinstance(value, str | int | float | None):
        raise Unsupported(f"a template cannot give a value of the class {type(value).__name__}")
    return value


def _choice(choices: Sequence[Any]) -> Shape:
    by_type: dict[PropertyType, list[Any]] = {}
    for value in map(as_written, choices):
        if isinstance(value, list | dict):
            raise Unsupported("each choice must be a string, a number or a boolean")
        if value is not None:
            by_type.setdefault(native_type(value), []).append(value)
    if not by_type:
        raise Unsupported("it offers nothing to choose from")
    arms = [Shape(Property(k, constraints=(AllowedValues(v),))) for k, v in by_type.items()]
    return (arms[0] if len(arms) == 1 else _union(arms))._replace(optional=None in choices)


def _list_of(item: Shape) -> Shape:
    if item.optional and item.rule.type != "any":
        raise Unsupported("the items of a list cannot be None")
    rule = Property("list", items=item.rule)
    if item.read is read_plain:
        return Shape(rule)
    return Shape(rule, lambda value: [item.read(each) for each in opened(value)])


def _union(arms: Sequence[Shape]) -> Shape:
    rules = tuple(rule for arm in arms for rule in arm.rule.one_of or [arm.rule])
    kinds = [rule.type for rule in rules]
    if "any" in kinds:
        return Shape(Property("any"))
    readers = {
        rule.type: arm.read
        for arm in arms
        for rule in arm.rule.one_of or [arm.rule]
        if arm.read is not read_plain
    }
    for kind in readers:
        if kinds.count(kind) > 1:
            raise Unsupported(f"two of its alternatives are each a {kind}, so a value is ambiguous")

    def read(value: Any) -> Any:
        return readers.get(native_type(unwrap(value)), read_plain)(value)

    return Shape(Property("any", one_of=rules), read if readers else read_plain)
