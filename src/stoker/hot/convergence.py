"""`convergence`: how closely a resource is kept to its template between updates."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable
from typing import Any, Literal

from stoker.hot.diagnostics import Diagnostic, Place, Problems
from stoker.hot.properties import to_number
from stoker.hot.sections import as_map, check_keys
from stoker.hot.suggestions import did_you_mean
from stoker.hot.values import Unknown, conceal, marks, reveal, show, unwrap

DRIFT = ("report", "repair", "ignore")
_SHORTEST_INTERVAL, _LONGEST_INTERVAL = 0.1, 366 * 86400


@dataclasses.dataclass(frozen=True)
class Convergence:
    drift: Literal["report", "repair", "ignore"] = "report"
    propagate: bool = True
    replace: bool = False
    ignore: tuple[str, ...] = ()
    """Property paths, such as `metadata.owner`."""
    interval: float = 30
    """The seconds between two polls for drift."""
    grace: float | None = None
    """The seconds for which a resource must stay broken to be repaired. None is one interval."""
    max_unhealthy: int | str = "40%"

    @property
    def grace_seconds(self) -> float:
        return self.interval if self.grace is None else self.grace

    def most_unhealthy(self, members: int) -> int:
        """How many members of a group may be broken, and still be repaired."""
        limit = self.max_unhealthy
        return max(1, int(members * float(limit[:-1]) / 100) if isinstance(limit, str) else limit)

    def as_data(self) -> dict[str, Any]:
        """The settings that are not the defaults."""
        changed = {k: v for k, v in vars(self).items() if v != getattr(DEFAULT, k)}
        return {k: list(v) if type(v) is tuple else v for k, v in changed.items()}


DEFAULT = Convergence()
KEYS = tuple(field.name for field in dataclasses.fields(Convergence))


class _Wrong(Exception):
    def __init__(self, expected: str, hint: str | None = None) -> None:
        self.expected, self.hint = expected, hint


def check_convergence(value: Any, place: Place) -> tuple[dict[str, Any], list[Diagnostic]]:
    """The settings that an evaluated map gives, as arguments for `Convergence`, and its mistakes.

    A setting that is null, wrong or not known yet is left out, so the one around it applies.
    """
    if type(value) is Unknown:
        return {}, []
    problems, settings = Problems(), {}
    if type(unwrap(value)) is str and unwrap(value) in DRIFT:
        hint = f"write {{drift: {show(value)}}}"
        return {}, [Diagnostic('"convergence" must be a map', place, hint)]
    written = as_map(unwrap(value), place, '"convergence"', problems)
    check_keys(written, KEYS, place, '"convergence"', problems)
    for key, given in written.items():
        given = given if value is written else conceal(given)
        if key not in KEYS or given is None or marks(given).unknown:
            continue
        try:
            settings[key] = _READERS[key](reveal(given))
        except _Wrong as wrong:
            message = f'"{key}" must be {wrong.expected}, not {show(given)}'
            problems.error(message, place.at(key), None if marks(given).secret else wrong.hint)
    return settings, list(problems)


def _drift(value: Any) -> Any:
    if value not in DRIFT:
        raise _Wrong("report, repair or ignore", did_you_mean(str(value), DRIFT))
    return value


def _switch(value: Any) -> bool:
    if (word := str(value).lower()) not in ("true", "false"):
        raise _Wrong("true or false")
    return word == "true"


def _paths(value: Any) -> tuple[str, ...]:
    if type(value) is not list or not all(type(path) is str and path for path in value):
        example = value if type(value) is str and value else "name, metadata.owner"
        raise _Wrong("a list of property paths", f"write [{example}]")
    return tuple(value)


def _seconds(value: Any, least: float, hint: str | None = None) -> float:
    try:
        seconds: float = to_number(value)
    except ValueError:
        raise _Wrong("a number of seconds", "write it with no unit, such as 30") from None
    if type(value) is bool or not least <= seconds <= _LONGEST_INTERVAL:
        raise _Wrong(f"between {least} and {_LONGEST_INTERVAL} seconds", hint)
    return seconds


def _share(value: Any) -> int | str:
    text = str(value).strip()
    if re.fullmatch(r"[0-9]{1,9}", text):
        return int(text)
    percent = re.fullmatch(r"([0-9]{1,3}(?:\.[0-9]+)?) ?%", text)
    if percent and float(percent[1]) <= 100:
        return f"{percent[1]}%"
    raise _Wrong("a number of members, or a share up to 100%", "write 2, or 40%")


_READERS: dict[str, Callable[[Any], Any]] = {
    "drift": _drift,
    "propagate": _switch,
    "replace": _switch,
    "ignore": _paths,
    "interval": lambda value: _seconds(
        value, _SHORTEST_INTERVAL, 'to stop polling, write "drift: ignore"'
    ),
    "grace": lambda value: _seconds(value, 0),
    "max_unhealthy": _share,
}
