"""From a template's data to expressions, with warnings for what only looks like a function."""

from __future__ import annotations

import functools
from typing import Any

from stoker.hot.diagnostics import Diagnostic, Place, Problems
from stoker.hot.expressions import (
    OMITTED,
    Call,
    Choice,
    Constant,
    Expression,
    ListOf,
    Malformed,
    MapOf,
    failure,
)
from stoker.hot.functions.base import Function, FunctionError
from stoker.hot.properties import Path
from stoker.hot.source import Source
from stoker.hot.suggestions import closest
from stoker.hot.versions import LATEST, Version, first_with

_ALWAYS_ALONE = frozenset({"get_attr", "get_file", "get_param", "get_resource", "str_replace"})
_DISTINCTIVE = tuple(name for name in LATEST.functions if "_" in name)
_SPELT_OUT = {"get_attribute": "get_attr", "get_parameter": "get_param"}


class Compiler:
    def __init__(self, source: Source, version: Version, problems: Problems) -> None:
        self.source, self.version, self.problems = source, version, problems

    def value(self, data: Any, path: Path) -> Expression:
        return self._compile(data, path, in_condition=False)

    def condition(self, data: Any, path: Path) -> Expression:
        return self._compile(data, path, in_condition=True)

    def _compile(self, data: Any, path: Path, in_condition: bool) -> Expression:
        if type(data) is list:
            if {dict, list}.isdisjoint(map(type, data)):
                return Constant(data)
            items = [self._compile(item, (*path, i), in_condition) for i, item in enumerate(data)]
            return Constant(data) if all(type(i) is Constant for i in items) else ListOf(items)
        if type(data) is not dict:
            return Constant(data)
        if len(data) == 1:
            ((name, args),) = data.items()
            if call := self._call(name, args, Place(self.source, (*path, name)), in_condition):
                return call
        elif self.version.is_hot and not _ALWAYS_ALONE.isdisjoint(data):
            name = min(_ALWAYS_ALONE.intersection(data))
            message = f'"{name}" has other keys beside it, so this map is data and not a call'
            self.problems.warning(message, Place(self.source, path).key(name), "check the indent")
        entries = {k: self._compile(item, (*path, k), in_condition) for k, item in data.items()}
        return (
            Constant(data) if all(type(e) is Constant for e in entries.values()) else MapOf(entries)
        )

    def _call(self, name: str, args: Any, place: Place, in_condition: bool) -> Expression | None:
        version = self.version
        usable = version.condition_functions if in_condition else version.functions
        if function := usable.get(name):
            if problem := _misfit(name, function, args, place):
                return Malformed(problem)
            return Call(name, function, self._compile(args, place.path, in_condition), place)
        if in_condition and (name in version.functions or name == version.choice):
            message = f'The function "{name}" is invalid in this context'
            hint = "a condition can use " + ", ".join(sorted(version.condition_functions))
            return Malformed(Diagnostic(message, place.key(), hint))
        if name == version.choice:
            return self._choice(name, args, place)
        if name in version.removed:
            message = f"The function {name} is not supported in this version of HOT."
            return Malformed(Diagnostic(message, place.key(), f"use {version.removed[name]}"))
        if version.is_hot and (warning := _resemblance(name, type(args) in (dict, list))):
            self.problems.warning(warning[0], place.key(), warning[1])
        return None

    def _choice(self, name: str, args: Any, place: Place) -> Expression:
        optional = self.version.since("2021-04-16")
        if type(args) is not list or len(args) not in (2 if optional else 3, 3):
            hint = "write [CONDITION, VALUE_IF_TRUE, VALUE_IF_FALSE]"
            if type(args) is list and len(args) == 2:
                hint = "leaving out the last needs heat_template_version 2021-04-16"
            return Malformed(Diagnostic(f'"{name}" takes three arguments', place, hint))
        when_false = self.value(args[2], (*place.path, 2)) if args[2:] else Constant(OMITTED)
        condition = self.condition(args[0], (*place.path, 0))
        return Choice(condition, self.value(args[1], (*place.path, 1)), when_false, place)


def _misfit(name: str, function: Function, args: Any, place: Place) -> Diagnostic | None:
    try:
        if function.fits(args):
            return None
    except FunctionError as error:
        error.kind = "invalid"
        return failure(error, name, place)
    hint = f"write {name}: {function.usage}"
    return Diagnostic(f'Incorrect arguments to "{name}"', place, hint)


@functools.lru_cache(maxsize=8192)
def _resemblance(key: str, takes_structure: bool) -> tuple[str, str] | None:
    """A warning and a hint, for a map's only key that is not a function of this version."""
    if takes_structure and (later := first_with(key)):
        message = f'"{key}" is newer than this template\'s version, so it is read as data'
        return message, f"set heat_template_version to {later.alias or later.date} or later"
    if key == "equals" and takes_structure:
        return '"equals" works only in conditions, so it is read as data here', "use it with if"
    meant = _SPELT_OUT.get(key)
    if meant is None and key[:1].lower() in "glmrs":  # comparing is slow, and most keys are data
        meant = closest(key, _DISTINCTIVE, cutoff=0.85)
    if meant and meant != key:
        return f'"{key}" is not a function, so it is read as data', f'did you mean "{meant}"?'
    return None
