"""What the author of a misspelt name probably meant."""

from __future__ import annotations

import collections
import functools
from collections.abc import Iterable

_FEW = 8
_MOST_COMPARED = 24
"""Comparing is slow, so among more names only those that share the most trigrams are compared."""
_MOST_COUNTED = 500
_LONGEST = 200


def closest(name: str, names: Iterable[str], cutoff: float = 0.7) -> str | None:
    import difflib

    index, name = _index(tuple(names)), name.lower()[:_LONGEST]
    found = difflib.get_close_matches(name, index.candidates(name), n=1, cutoff=cutoff)
    return index.by_lower[found[0]] if found else None


def did_you_mean(name: str, names: Iterable[str]) -> str | None:
    """A hint with the nearest name, or with all of them where there are few."""
    names = tuple(names)
    if match := closest(name, names):
        return f'did you mean "{match}"?'
    if 0 < len(names) <= _FEW:
        return "choose from " + ", ".join(names)
    return None


class _Index:
    def __init__(self, names: tuple[str, ...]) -> None:
        self.by_lower = {name.lower(): name for name in names}
        self._by_trigram: dict[str, list[str]] = {}
        for name in self.by_lower:
            for trigram in _trigrams(name):
                self._by_trigram.setdefault(trigram, []).append(name)

    def candidates(self, name: str) -> list[str]:
        """The rarest trigrams tell the most, so they are counted first."""
        if len(self.by_lower) <= _MOST_COMPARED:
            return list(self.by_lower)
        shared: collections.Counter[str] = collections.Counter()
        room = _MOST_COUNTED
        for having in sorted((self._by_trigram.get(t, []) for t in _trigrams(name)), key=len):
            if len(having) > room and shared:
                break
            shared.update(having[:room])
            room -= len(having)
        return [each for each, _ in shared.most_common(_MOST_COMPARED)]


_index = functools.lru_cache(maxsize=8)(_Index)


def _trigrams(name: str) -> Iterable[str]:
    padded = f"  {name[:_LONGEST]}  "
    return dict.fromkeys(padded[start : start + 3] for start in range(len(padded) - 2))
