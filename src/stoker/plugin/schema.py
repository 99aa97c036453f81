"""Properties declared as an annotated class, and read as typed attributes."""

from __future__ import annotations

import dataclasses
import functools
import types
import typing
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeVar

from stoker.hot.constraints import Constraint
from stoker.hot.properties import Property, PropertyType, Status
from stoker.hot.values import Secret, Unknown, conceal, leaves, reveal

S = TypeVar("S", bound="Schema")

_TYPES: dict[Any, PropertyType] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    dict: "map",
    list: "list",
    Any: "any",
}


class NotKnownYet(Exception):
    """A pure function read a property that has no value until something is created."""


@dataclasses.dataclass(frozen=True)
class _Declared:
    rule: Property
    name: str | None
    required: bool | None


def prop(
    description: str,
    *,
    default: Any = None,
    replaces: bool = False,
    immutable: bool = False,
    constraints: Sequence[Constraint] = (),
    required: bool | None = None,
    secret: bool = False,
    name: str | None = None,
    formerly: Sequence[str] = (),
    status: Status = "supported",
    verbatim: bool = False,
) -> Any:
    """Declare a property. It is required unless it has a default or its type allows None.

    replaces:  a change needs a new resource.
    immutable: an update that changes it is refused.
    secret:    the value is masked wherever it is shown.
    name:      the name in templates, where that is no Python identifier.
    formerly:  older spellings, which templates may still use.
    status:    "deprecated" warns of its use; "hidden" leaves it out of listings.
    verbatim:  a group hands the value to its members and does not look inside.
    """
    rule = Property(
        "any",
        description,
        default=default,
        constraints=tuple(constraints),
        replaces=replaces,
        secret=secret,
        status=status,
        formerly=tuple(formerly),
        verbatim=verbatim,
        immutable=immutable,
    )
    return _Declared(rule, name, required)


class Schema:
    """The properties of a type, or the keys of a map inside them.

    Annotate each with str, int, float, bool, Any, a dict, a list, or another Schema.
    """

    _declared: typing.ClassVar[dict[str, _Declared]] = {}
    _values: Mapping[str, Any]

    def __init_subclass__(cls) -> None:
        own = {key: value for key, value in vars(cls).items() if isinstance(value, _Declared)}
        for key in own:
            delattr(cls, key)
        cls._declared = {
            key: value
            for base in reversed(cls.__mro__[1:])
            for key, value in getattr(base, "_declared", {}).items()
        } | own

    @classmethod
    def of(cls, **given: Any) -> Self:
        """Properties from values as a template would give them, for a type's own tests."""
        from stoker.hot.properties import check_properties

        values, mistakes = check_properties(rules(cls), given, cls.__qualname__)
        if mistakes:
            raise ValueError("; ".join(mistake.message for mistake in mistakes))
        return build(cls, values)

    def has(self, name: str) -> bool:
        """Whether the template gives this property something other than its default or nothing.

        Unlike reading the property, this can be asked before its value is known.
        """
        value = reveal(self._values.get(name))
        return value not in (None, "", [], {}, rules(type(self))[name].default)

    def entries(self, name: str) -> dict[str, Any]:
        """A `verbatim` map, whose keys are known though its values may not be."""
        value = self._values.get(name) or {}
        if type(value) is Unknown:
            raise NotKnownYet
        return {k: conceal(v) for k, v in value.value.items()} if type(value) is Secret else value

    def as_dict(self) -> dict[str, Any]:
        """The values that are set, as plain data under their names in templates."""
        if any(type(leaf) is Unknown for leaf in leaves(dict(self._values))):
            raise NotKnownYet
        return {key: reveal(value) for key, value in self._values.items()}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schema) and self.as_dict() == other.as_dict()

    def __repr__(self) -> str:
        return f"<{type(self).__qualname__}>"  # the values may be secret

    if not typing.TYPE_CHECKING:

        def __getattr__(self, attribute):
            if attribute not in self._declared:
                raise AttributeError(f"{type(self).__qualname__} has no property {attribute}")
            field = _fields(type(self))[attribute]
            value = _read(field.shape, field.rule, self._values.get(field.name, field.rule.default))
            self.__dict__[attribute] = value
            return value


class _Field(NamedTuple):
    name: str
    rule: Property
    shape: Any


def build(schema: type[S], values: Mapping[str, Any]) -> S:
    """Typed properties from checked values, which may hold marks."""
    built = schema()
    built._values = values
    return built


def rules(schema: type[Schema]) -> Mapping[str, Property]:
    return _rules(typing.cast(Any, schema))  # mypy takes a class with __eq__ for unhashable


@functools.cache
def _rules(schema: Any) -> Mapping[str, Property]:
    return {field.name: field.rule for field in _fields(schema).values()}


@functools.cache
def _fields(schema: Any) -> dict[str, _Field]:
    hints = typing.get_type_hints(schema)
    fields = {}
    for attribute, declared in schema._declared.items():
        shape, optional = hints[attribute], hints[attribute] is Any
        if typing.get_origin(shape) in (types.UnionType, typing.Union):
            (shape,) = (arm for arm in typing.get_args(shape) if arm is not type(None))
            optional = True
        required = declared.required
        if required is None:
            required = not optional and declared.rule.default is None
        rule = _shaped(dataclasses.replace(declared.rule, required=required), shape)
        fields[attribute] = _Field(declared.name or attribute, rule, shape)
    return fields


def _shaped(rule: Property, shape: Any) -> Property:
    if _is_schema(shape):
        return dataclasses.replace(rule, type="map", keys=rules(shape))
    kind = _TYPES[typing.get_origin(shape) or shape]
    item = _item_shape(shape)
    items = None if item is Any else _shaped(Property("any"), item)
    return dataclasses.replace(rule, type=kind, items=items)


def _is_schema(shape: Any) -> bool:
    return isinstance(shape, type) and issubclass(shape, Schema)


def _item_shape(shape: Any) -> Any:
    return typing.get_args(shape)[0] if typing.get_origin(shape) is list else Any


def _read(shape: Any, rule: Property, value: Any) -> Any:
    if value is None or type(value) is str or rule.verbatim:
        return value
    if type(value) is Unknown:
        raise NotKnownYet
    secret = type(value) is Secret
    if _is_schema(shape):
        return build(shape, {k: conceal(v) for k, v in value.value.items()} if secret else value)
    if rule.items is not None and rule.items.keys is not None:
        items = map(conceal, value.value) if secret else value
        return [_read(_item_shape(shape), rule.items, item) for item in items]
    if any(type(leaf) is Unknown for leaf in leaves(value)):
        raise NotKnownYet
    return reveal(value)
