"""`limit` and `marker` over a list."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from stoker.api.calls import Call

T = TypeVar("T")


def page(call: Call, items: Sequence[T], id_of: Callable[[T], str]) -> Sequence[T]:
    """As in Heat, a marker that names nothing gives the first page."""
    ids, marker = [id_of(item) for item in items], call.query.get("marker")
    start = ids.index(marker) + 1 if marker in ids else 0
    limit = call.number("limit")
    return items[start:] if limit is None else items[start : start + limit]
