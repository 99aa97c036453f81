"""Constraints on parameters and properties.

`violation` words its answer as Heat does, since clients match these strings. It is given the
value as `shown`, so that a secret is never put in a message.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from stoker.hot import limits
from stoker.hot.formats import FORMATS
from stoker.hot.patterns import compile_pattern


@dataclass(frozen=True)
class Range:
    """A number between `min` and `max`, both included."""

    min: float | None = None
    max: float | None = None
    description: str | None = None

    def violation(self, value: Any, shown: Any) -> str | None:
        if _within(value, self.min, self.max):
            return None
        return f"{shown} is out of range (min: {self.min}, max: {self.max})"


@dataclass(frozen=True)
class Length:
    """A string, list or map whose length is between `min` and `max`."""

    min: int | None = None
    max: int | None = None
    description: str | None = None

    def violation(self, value: Any, shown: Any) -> str | None:
        if not isinstance(value, str | list | dict):
            return f"{json.dumps(shown)} has no length"
        if _within(len(value), self.min, self.max):
            return None
        return f"length ({len(value)}) is out of range (min: {self.min}, max: {self.max})"


@dataclass(frozen=True)
class Modulo:
    """A number that leaves `offset` when divided by `step`."""

    step: int
    offset: int
    description: str | None = None

    def violation(self, value: Any, shown: Any) -> str | None:
        if value % self.step == self.offset:
            return None
        return f"{shown} is not a multiple of {self.step} with an offset of {self.offset}"


@dataclass(frozen=True)
class AllowedValues:
    """One of `values`; for a list, each item is."""

    values: Sequence[Any]
    description: str | None = None

    def violation(self, value: Any, shown: Any) -> str | None:
        if all(item in self.values for item in (value if isinstance(value, list) else [value])):
            return None
        return f"{json.dumps(shown)} is not an allowed value {json.dumps(list(self.values))}"


@dataclass(frozen=True)
class AllowedPattern:
    """A string that a regular expression matches from start to end."""

    pattern: str
    description: str | None = None

    def violation(self, value: Any, shown: Any) -> str | None:
        try:
            found = compile_pattern(self.pattern).match(
                value, timeout=limits.PATTERN_SECONDS, concurrent=True
            )
        except TimeoutError:
            raise limits.TooLarge(
                f'the pattern "{self.pattern}" took over {limits.PATTERN_SECONDS:g} s to match'
            ) from None
        # Heat asks whether the first match is the whole value, not whether any match could be.
        if found and found.end() == len(value):
            return None
        return f'"{shown}" does not match pattern "{self.pattern}"'


@dataclass(frozen=True)
class CustomConstraint:
    """A named check: a format such as `ip_addr`, or a look-up such as `nova.flavor`.

    Look-ups need a cloud, so they pass here.
    """

    name: str
    description: str | None = None

    def violation(self, value: Any, shown: Any) -> str | None:
        known = FORMATS.get(self.name)
        if known is None or known.accepts(value):
            return None
        return f"Error validating value {json.dumps(shown)}: it is not {known.expected}"


Constraint: TypeAlias = Range | Length | Modulo | AllowedValues | AllowedPattern | CustomConstraint


def violations(constraints: Sequence[Constraint], value: Any, shown: Any) -> list[str]:
    """What is wrong with a plain value, in the author's words where a constraint has some."""
    found = []
    for constraint in constraints:
        try:
            if problem := constraint.violation(value, shown):
                found.append((constraint.description or problem).strip())
        except limits.TooLarge as error:
            found.append(str(error))
    return found


def describe(constraint: Constraint) -> dict[str, Any]:
    """A constraint as a template writes it."""
    written: dict[str, Any]
    match constraint:
        case Range(low, high) | Length(low, high):
            bounds = {k: v for k, v in (("min", low), ("max", high)) if v is not None}
            written = {"range" if isinstance(constraint, Range) else "length": bounds}
        case Modulo(step, offset):
            written = {"modulo": {"step": step, "offset": offset}}
        case AllowedValues(values):
            written = {"allowed_values": list(values)}
        case AllowedPattern(pattern):
            written = {"allowed_pattern": pattern}
        case CustomConstraint(name):
            written = {"custom_constraint": name}
    if constraint.description:
        written["description"] = constraint.description
    return written


def _within(number: float, low: float | None, high: float | None) -> bool:
    return (low is None or number >= low) and (high is None or number <= high)
