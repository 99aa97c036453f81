"""What the author of a misspelt name probably meant."""

from __future__ import annotations

from collections.abc import Iterable

_FEW = 8
_MOST_COMPARED = 2000


def closest(name: str, names: Iterable[str], cutoff: float = 0.7) -> str | None:
    import difflib

    by_lower = {candidate.lower(): candidate for candidate in names}
    candidates = list(by_lower)[:_MOST_COMPARED]
    found = difflib.get_close_matches(name.lower()[:200], candidates, n=1, cutoff=cutoff)
    return by_lower[found[0]] if found else None


def did_you_mean(name: str, names: Iterable[str]) -> str | None:
    """A hint with the nearest name, or with all of them where there are few."""
    names = list(names)
    if match := closest(name, names):
        return f'did you mean "{match}"?'
    if 0 < len(names) <= _FEW:
        return "choose from " + ", ".join(names)
    return None
