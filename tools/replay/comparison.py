"""Comparing an answer with Heat's."""

from __future__ import annotations

from typing import Any

from .bundles import Json

VERDICTS = ("accepted", "outputs", "refused")


def first_difference(want: Any, got: Any, where: str = "") -> str | None:
    if isinstance(want, dict) and isinstance(got, dict):
        if odd := set(want) ^ set(got):
            return f"{where}: keys on one side only: {sorted(odd)}"
        pairs = [(want[k], got[k], f"{where}.{k}") for k in want]
    elif isinstance(want, list) and isinstance(got, list) and len(want) == len(got):
        pairs = [(w, got[i], f"{where}[{i}]") for i, w in enumerate(want)]
    elif want == got and isinstance(want, bool) == isinstance(got, bool):
        return None
    else:
        return f"{where}: Heat {want!r:.150}, here {got!r:.150}"
    return next(filter(None, (first_difference(*pair) for pair in pairs)), None)


def mismatch(case: Json, answer: Json) -> str | None:
    verdict = next(v for v in VERDICTS if v in case)
    if verdict not in answer:
        return f"Heat: {verdict}; here: {answer!r:.300}"
    if verdict == "outputs":
        return first_difference(case["outputs"], answer["outputs"])
    return None
