"""Properties declared as an annotated class, and read as typed attributes."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import re
import sys
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, Self, TypeVar

from stoker.hot.constraints import Constraint
from stoker.hot.properties import Property, Status, check_properties, fill_nulls
from stoker.hot.values import Secret, reveal, select
from stoker.plugin.annotations import NotKnownYet as NotKnownYet
from stoker.plugin.annotations import (
    Shape,
    Unsupported,
    as_written,
    constrained,
    opened,
    read_plain,
    shape_of,
)

S = TypeVar("S", bound="Schema")

_ABSENT = object()
_CONSTANT = re.compile(r"(\w+\.)?(ClassVar|Final)\b")


class SchemaError(TypeError):
    """A property is declared wrongly. The message names its class and its field."""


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
    default_drifts: bool = False,
    null_is_empty: bool | Callable[[Mapping[str, Any]], bool] = False,
) -> Any:
    """Declare a property. It is required unless it has a default or its type allows None.

    replaces:  a change needs a new resource.
    immutable: an update that changes it is refused.
    secret:    the value is masked wherever it is shown.
    name:      the name in templates, where that is no Python identifier.
    formerly:  older spellings, which templates may still use.
    status:    "deprecated" warns of its use; "hidden" leaves it out of listings.
    verbatim:  a group hands the value to its members and does not look inside.
    default_drifts: a real value other than the default is drift, though the template gives none.
    null_is_empty: null is read as "", 0, false, [] or {}, as in Heat, and not as leaving it out.
                   A function decides that from the map that holds the property.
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
        default_drifts=default_drifts,
        null_is_empty=null_is_empty,
    )
    return _Declared(rule, name, required)


@dataclasses.dataclass(frozen=True)
class _Shadowing:
    """A property whose name means something else on the class: its default, or a method."""

    name: str
    on_the_class: Any

    def __get__(self, props: Any, owner: type) -> Any:
        if props is not None:
            return props.__getattr__(self.name)
        is_method = isinstance(self.on_the_class, classmethod)
        return self.on_the_class.__get__(None, owner) if is_method else self.on_the_class


class Schema:
    """The properties of a type, or the keys of a map inside them.

    Annotate each with str, int, float, bool, Any, a dict, a list, a Literal, an Enum, another
    Schema, or a union of those. Give it a `prop`, a plain default, or no value if it is required.
    A name that starts with an underscore, or is annotated ClassVar or Final, is not a property.
    """

    _declared: typing.ClassVar[dict[str, _Declared]] = {}
    _values: Mapping[str, Any]

    def __init_subclass__(cls) -> None:
        cls._declared = {
            key: value
            for base in reversed(cls.__mro__[1:])
            for key, value in getattr(base, "_declared", {}).items()
        }
        annotated = [
            key
            for key, annotation in inspect.get_annotations(cls).items()
            if not key.startswith("_") and not _CONSTANT.match(str(annotation))
        ]
        for key in dict.fromkeys([*annotated, *vars(cls)]):
            value = vars(cls).get(key, _ABSENT)
            inherited = cls._declared.get(key)
            if isinstance(value, _Declared):
                cls._declared[key] = value
            elif hasattr(value, "__get__") or not (inherited or key in annotated):
                continue
            elif key.isupper() and value is not _ABSENT and not _is_data(value):
                continue  # a constant that no template could give, such as a compiled pattern
            else:
                cls._declared[key] = _with_default(inherited or prop(""), value)
            if key in vars(Schema) and not cls._declared[key].rule.verbatim:
                setattr(cls, key, _Shadowing(key, vars(Schema)[key]))
            elif isinstance(value, _Declared):
                delattr(cls, key)
            elif value is not _ABSENT:
                setattr(cls, key, _Shadowing(key, value))

    @classmethod
    def of(cls, **given: Any) -> Self:
        """Properties from values as a template would give them, for a type's own tests."""
        schema = rules(cls)
        values, mistakes = check_properties(schema, fill_nulls(schema, given), cls.__qualname__)
        if mistakes:
            raise ValueError("; ".join(mistake.message for mistake in mistakes))
        return build(cls, values)

    def has(self, name: str) -> bool:
        """Whether the template gives this property something other than its default or nothing.

        Unlike reading the property, this can be asked before its value is known.
        """
        value = reveal(self._values.get(name))
        return value not in (None, "", [], {}, rules(type(self))[name].default)

    def is_secret(self, name: str, *path: str | int) -> bool:
        """Whether this property, or the part of it at these keys and indexes, is wholly secret."""
        return type(select(self._values.get(name), list(path))) is Secret

    def entries(self, name: str) -> dict[str, Any]:
        """A `verbatim` map, whose keys are known though its values may not be."""
        entries: dict[str, Any] = opened(self._values.get(name) or {})
        return entries

    def as_dict(self) -> dict[str, Any]:
        """The values that are set, as plain data under their names in templates."""
        return {key: read_plain(value) for key, value in self._values.items()}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schema) and Schema.as_dict(self) == Schema.as_dict(other)

    def __repr__(self) -> str:
        return f"<{type(self).__qualname__}>"  # the values may be secret

    if not typing.TYPE_CHECKING:

        def __getattr__(self, attribute):
            if attribute not in self._declared:
                raise AttributeError(f"{type(self).__qualname__} has no property {attribute}")
            field = _fields(type(self))[attribute]
            value = self._values.get(field.name, field.rule.default)
            unchecked = type(value) is str and field.rule.type in ("map", "list")  # `external_id`
            if value is not None and not (field.rule.verbatim or unchecked):
                value = field.read(value)
            self.__dict__[attribute] = value
            return value


class _Field(NamedTuple):
    name: str
    rule: Property
    read: Callable[[Any], Any]


def build(schema: type[S], values: Mapping[str, Any]) -> S:
    """Typed properties from checked values, which may hold marks."""
    built = schema()
    built._values = values
    return built


class DeclaredProperty(Protocol):
    """What `prop` was told of one property."""

    @property
    def description(self) -> str: ...

    @property
    def replaces(self) -> bool: ...

    @property
    def immutable(self) -> bool: ...

    @property
    def null_is_empty(self) -> object: ...


def declared_properties(schema: type[Schema]) -> Mapping[str, DeclaredProperty]:
    """A schema's properties by their names in templates, for code that serves many types."""
    return rules(schema)


def rules(schema: type[Schema]) -> Mapping[str, Property]:
    """Raises SchemaError."""
    return _rules(typing.cast(Any, schema))  # mypy takes a class with __eq__ for unhashable


@functools.cache
def _rules(schema: Any) -> Mapping[str, Property]:
    return {field.name: field.rule for field in _fields(schema).values()}


@functools.cache
def _fields(schema: Any) -> dict[str, _Field]:
    return _resolve(schema, ())


def _resolve(schema: type[Schema], around: tuple[type, ...]) -> dict[str, _Field]:
    def nested(inner: Any) -> Shape | None:
        if not (isinstance(inner, type) and issubclass(inner, Schema)):
            return None
        if inner in (*around, schema):
            raise Unsupported(f"{inner.__qualname__} contains itself")
        keys = {field.name: field.rule for field in _resolve(inner, (*around, schema)).values()}
        return Shape(Property("map", keys=keys), lambda value: build(inner, opened(value or {})))

    fields: dict[str, _Field] = {}
    for attribute, declared in schema._declared.items():
        try:
            name = declared.name or attribute
            if any(field.name == name for field in fields.values()):
                raise Unsupported(f'another property is named "{name}" too')
            shape = shape_of(_annotation(schema, attribute), nested)
            fields[attribute] = _Field(name, _rule(declared, shape), shape.read)
        except Unsupported as error:
            raise SchemaError(f"{schema.__qualname__}.{attribute}: {error}") from None
    return fields


def _annotation(schema: type, attribute: str) -> Any:
    """Each is resolved alone, so that an error can name its field."""
    owner = next((c for c in schema.__mro__ if attribute in inspect.get_annotations(c)), None)
    if owner is None:
        raise Unsupported("it has no annotation")
    written = inspect.get_annotations(owner)[attribute]
    names = getattr(sys.modules.get(owner.__module__), "__dict__", {})
    holder = type("Holder", (), {"__annotations__": {attribute: written}})
    try:
        found = typing.get_type_hints(holder, dict(vars(owner)), names, include_extras=True)
    except Exception as error:  # an annotation in quotes may be any expression
        raise Unsupported(f"its annotation cannot be resolved: {error}") from None
    if any(isinstance(each, _Declared) for each in typing.get_args(found[attribute])):
        raise Unsupported("prop() must be its value, and not a part of its annotation")
    return found[attribute]


def _rule(declared: _Declared, shape: Shape) -> Property:
    default, required = as_written(declared.rule.default), declared.required
    checked = constrained(shape.rule, declared.rule.constraints)
    return dataclasses.replace(
        declared.rule,
        default=default,
        required=not shape.optional and default is None if required is None else required,
        type=checked.type,
        keys=checked.keys,
        items=checked.items,
        one_of=checked.one_of,
        constraints=checked.constraints,
    )


def _with_default(declared: _Declared, value: Any) -> _Declared:
    if value is _ABSENT:
        return declared
    return _Declared(dataclasses.replace(declared.rule, default=value), declared.name, False)


def _is_data(value: Any) -> bool:
    try:
        as_written(value)
    except Unsupported:
        return False
    return True
