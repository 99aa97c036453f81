"""`relationships`: the links that a resource declares, as they are written."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from stoker.hot.compiler import Compiler
from stoker.hot.diagnostics import Place
from stoker.hot.expressions import Call, Constant, Expression, MapOf
from stoker.hot.values import kind_of

_FORM = 'write "- member_of: pool", or "- member_of: {target: pool, port: 80}"'


@dataclass(frozen=True, slots=True)
class Relationship:
    name: str
    place: Place
    """Where all that follows the relationship's name is written."""
    other: str | Expression
    """The other end: a resource of the same template, or what gives its id."""
    other_place: Place
    options: dict[str, Expression]
    address_from: str | None = None


def read_relationships(data: Any, place: Place, compiler: Compiler) -> Iterator[Relationship]:
    problems = compiler.problems
    if data is not None and type(data) is not list:
        problems.error(f'"relationships" must be a list, not {kind_of(data)}', place, _FORM)
        return
    for index, entry in enumerate(data or ()):
        if type(entry) is not dict or len(entry) != 1:
            message = "a relationship is a map with one key, which is its type"
            problems.error(message, place.at(index), _FORM)
        elif found := _read(*next(iter(entry.items())), place.at(index), compiler):
            yield found


def _read(name: str, body: Any, entry: Place, compiler: Compiler) -> Relationship | None:
    place = other_place = entry.at(name)
    other, options = compiler.value(body, place.path), {}
    if type(body) is dict and isinstance(other, Constant | MapOf):
        options = {key: compiler.value(value, (*place.path, key)) for key, value in body.items()}
        other, other_place = options.pop("target", Constant(None)), place.at("target")
    if type(other) is Call and other.name == "get_resource" and type(other.args) is Constant:
        other = other.args
    if type(other) is Constant and type(other.value) not in (str, int):
        compiler.problems.error(f'"{name}" needs the name of a resource', other_place, _FORM)
        return None
    output = options.pop("address_from", Constant(None))
    if type(output) is not Constant or not isinstance(output.value, str | None):
        compiler.problems.error("address_from is the name of an output", place.at("address_from"))
        return None
    end = str(other.value) if type(other) is Constant else other
    return Relationship(name, place, end, other_place, options, output.value)
