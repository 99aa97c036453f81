"""A listing's `limit`, `marker` and `sort_keys`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from stoker.api.calls import Call
from stoker.api.errors import BadRequest

T = TypeVar("T")


def page(call: Call, items: Sequence[T], id_of: Callable[[T], str]) -> Sequence[T]:
    """As in Heat, a marker that names nothing gives the first page."""
    ids, marker = [id_of(item) for item in items], call.query.get("marker")
    start = ids.index(marker) + 1 if marker in ids else 0
    limit = call.number("limit")
    return items[start:] if limit is None else items[start : start + limit]


def sort_columns(call: Call, columns: Mapping[str, str]) -> list[str]:
    """`columns` has the column of each key that the listing can be sorted by."""
    sort = [key for keys in call.query.getlist("sort_keys") for key in keys.split(",") if key]
    if unknown := [key for key in sort if key not in columns]:
        raise BadRequest(f'Invalid sort key "{unknown[0]}": choose from {", ".join(columns)}')
    return list(dict.fromkeys(columns[key] for key in sort))
