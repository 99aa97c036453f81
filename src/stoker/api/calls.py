"""One HTTP request as a handler sees it, and reading its parts without trusting them."""

from __future__ import annotations

import functools
import re
import typing
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec
import msgspec.inspect as mi
from starlette.datastructures import Headers, QueryParams

from stoker.api.errors import BadRequest
from stoker.engine.service.requests import Requests
from stoker.hot.source import parse_json
from stoker.hot.values import kind_of
from stoker.store.database import Database

M = TypeVar("M", bound=msgspec.Struct)

_KINDS: dict[type, type] = {mi.StrType: str, mi.DictType: dict, mi.ListType: list}
_PLAIN = re.compile(r"[\w.~-]*", re.ASCII).fullmatch


@dataclass(frozen=True)
class Call:
    requests: Requests
    method: str
    origin: str
    """Where the client reached this server."""
    target: str
    """The URL's whole path."""
    path: Mapping[str, str]
    query: QueryParams
    headers: Headers
    content: bytes

    @property
    def database(self) -> Database:
        return self.requests.database

    @property
    def project(self) -> str:
        return self.path["project"]

    def url(self, *steps: str, project: str | None = None) -> str:
        """Return the URL of something in the project, in Heat's API."""
        return "/".join([self.origin, "v1", *map(_quoted, (project or self.project, *steps))])

    def json(self) -> Any:
        """Parse the body, or return None if there is none."""
        try:
            return parse_json(self.content) if self.content.strip() else None
        except ValueError as error:
            raise BadRequest(f"The body is not valid JSON: {error}") from None

    def body(self) -> Body:
        data = self.json()
        if data is not None and type(data) is not dict:
            raise BadRequest(f"The body must be a JSON object, not {kind_of(data)}")
        return Body(data or {})

    def flag(self, name: str, default: bool = False) -> bool:
        return to_boolean(name, self.query[name]) if name in self.query else default

    def number(self, name: str) -> int | None:
        return to_count(name, self.query[name]) if name in self.query else None

    def choice(self, name: str, choices: Collection[str], default: str) -> str:
        value = self.query.get(name, default).lower()
        if value not in choices:
            raise BadRequest(f'Invalid {name} "{value}": choose from {", ".join(choices)}')
        return value


@dataclass(frozen=True)
class Body:
    data: Mapping[str, Any]

    def read(self, model: type[M]) -> M:
        """A null is a field that is not given, and other keys are ignored, as in Heat."""
        given = {}
        for each in _fields(model):
            if self.data.get(each.name) is not None:
                given[each.name] = self._checked(each.name, each.type)
            elif each.required:
                raise BadRequest(f"No {each.name.replace('_', ' ')} specified")
        return model(**given)

    def field(self, name: str, annotation: Any) -> Any:
        return self._checked(name, _type_info(annotation))

    def _checked(self, name: str, kind: mi.Type) -> Any:
        """`msgspec.convert` would do, but clients match Heat's wording and send "True" for true."""
        match arms := _alternatives(kind):
            case [mi.AnyType()]:
                return self.data[name]
            case [mi.BoolType()]:
                return self.flag(name)
            case [mi.IntType()]:
                return self.number(name)
            case [mi.StrType(max_length=int(longest))]:
                return self.text(name, longest)
        value = self.get(name, *(_KINDS[type(arm)] for arm in arms))
        return self.texts(name) if type(value) is list else value

    def get(self, name: str, *kinds: type) -> Any:
        """Return a field of one of these types, or None if it is missing or null."""
        value = self.data.get(name)
        if value is not None and type(value) not in kinds:
            expected = " or ".join(kind_of(kind()) for kind in kinds)
            raise BadRequest(f'"{name}" must be {expected}, not {kind_of(value)}')
        return value

    def text(self, name: str, longest: int = 255) -> str | None:
        """Return a field that a database column can hold."""
        value: str | None = self.get(name, str)
        if value is not None and (len(value) > longest or "\0" in value):
            raise BadRequest(f'"{name}" must be at most {longest} characters, with no NUL')
        return value

    def texts(self, name: str) -> list[str]:
        values: list[str] = self.get(name, list) or []
        if not all(type(value) is str for value in values):
            raise BadRequest(f'"{name}" must be a list of strings')
        return values

    def flag(self, name: str) -> bool | None:
        return None if self.data.get(name) is None else to_boolean(name, self.data[name])

    def number(self, name: str) -> int | None:
        return None if self.data.get(name) is None else to_count(name, self.data[name])


@functools.cache
def _fields(model: Any) -> tuple[mi.Field, ...]:
    return typing.cast(mi.StructType, mi.type_info(model)).fields


_type_info = functools.cache(mi.type_info)


def _alternatives(kind: mi.Type) -> list[mi.Type]:
    if isinstance(kind, mi.Metadata):
        return _alternatives(kind.type)
    if isinstance(kind, mi.UnionType):
        return [each for arm in kind.types for each in _alternatives(arm)]
    return [] if isinstance(kind, mi.NoneType) else [kind]


def _quoted(step: str) -> str:
    return step if _PLAIN(step) else quote(step, safe="")  # a listing has thousands of links


def to_boolean(name: str, value: Any) -> bool:
    if (word := str(value).lower()) not in ("true", "false"):
        raise BadRequest(
            f'Unrecognized value "{value!s:.100}" for "{name}", acceptable values are: true, false.'
        )
    return word == "true"


def to_count(name: str, value: Any) -> int:
    text = str(value)
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise BadRequest(f"Only a non-negative integer is acceptable by '{name}'.")
    return int(text)
