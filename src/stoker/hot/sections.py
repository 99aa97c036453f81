"""Checking the shape of a file's sections: that maps are maps, with keys that mean something."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from stoker.hot.diagnostics import Place, Problems
from stoker.hot.suggestions import did_you_mean
from stoker.hot.values import kind_of


def as_map(data: Any, place: Place, what: str, problems: Problems) -> dict[str, Any]:
    """Return a section's entries, or none if it is empty or is not a map."""
    if type(data) is dict:
        return data
    if data not in (None, "", []):
        hint = 'remove the "-" before each entry' if type(data) is list else "write name: value"
        problems.error(f"{what} must be a map, not {kind_of(data)}", place, hint)
    return {}


def check_keys(
    data: dict[str, Any],
    known: Collection[str],
    place: Place,
    what: str,
    problems: Problems,
    later: Collection[str] = (),
) -> None:
    """Report unknown keys. `later` are the keys that a newer template version has."""
    for key in data:
        if key not in known:
            hint = did_you_mean(key, known)
            if key in later:
                hint = "it needs a newer heat_template_version"
            problems.error(f'"{key}" is not a valid key of {what}', place.key(key), hint)
