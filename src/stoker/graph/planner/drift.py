"""How a real resource differs from what its template sets."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping
from typing import Any

from stoker.hot.values import reveal, same, select, unwrap
from stoker.plugin import ResourceType

_TIMESTAMP = re.compile(r".*_at|created|updated|revision_number")
_MISSING = object()


def between(
    desired: Mapping[str, Any], real: Mapping[str, Any], ignored: Collection[str]
) -> dict[str, Any]:
    """The real value of each property that differs. A type leaves out what it cannot read."""
    desired = reveal(dict(desired))
    real = overlay(real, pick(desired, ignored))
    return {k: real[k] for k, value in desired.items() if k in real and not _fits(value, real[k])}


def pick(values: Mapping[str, Any], paths: Collection[str]) -> dict[str, Any]:
    """The values at those of these dotted paths that exist. `overlay` puts them back."""
    found = {path: select(dict(values), path.split("."), missing=_MISSING) for path in paths}
    return {path: value for path, value in found.items() if value is not _MISSING}


def overlay(values: Mapping[str, Any], by_path: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(values)
    for path, value in by_path.items():
        name, _, rest = path.partition(".")
        inner = unwrap(result.get(name))
        result[name] = (
            overlay(inner if type(inner) is dict else {}, {rest: value}) if rest else value
        )
    return result


def steady(kind: ResourceType, old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    """New attributes, in which all that changes by itself keeps its old value."""
    volatile = {name for name, attribute in kind.attributes.items() if attribute.volatile}
    kept = {name: value for name, value in new.items() if name not in volatile}
    before = reveal(old.get("show"))
    if type(kept.get("show")) is dict and type(before) is dict:
        kept["show"] |= {key: value for key, value in before.items() if _TIMESTAMP.fullmatch(key)}
    return kept


def _fits(desired: Any, real: Any) -> bool:
    """The order of a list does not count, nor do keys that the template does not have."""
    if desired in (None, "", [], {}) and real in (None, "", [], {}):
        return True
    if type(desired) is dict and type(real) is dict:
        return all(value is None or _fits(value, real.get(key)) for key, value in desired.items())
    if type(desired) is list and type(real) is list:
        left = list(real)
        for item in sorted(desired, key=lambda item: -len(json.dumps(item))):  # the strictest first
            index = next((i for i, other in enumerate(left) if _fits(item, other)), None)
            if index is None:
                return False
            del left[index]
        return not left
    return same(desired, real) or (
        type(real) is str and real in (json.dumps(desired), str(desired))
    )
