"""A nested map as etcd's keys, and back."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

from stoker.plugin import Failure

LARGEST_WRITE = 2**20
"""etcd takes 1.5 MiB in a request, unless it is told otherwise."""


def flattened(values: Mapping[str, Any], prefix: str) -> dict[str, bytes]:
    keys: dict[str, bytes] = {}
    for key, value in _leaves(values, prefix):
        if key in keys:
            raise Failure(f"the key {key} is given twice")
        if "/.stoker-" in key:
            raise Failure(f'the key {key} has a part that starts with ".stoker-"')
        if len(key) + len(value) > LARGEST_WRITE:
            raise Failure(f"the value of {key} is over 1 MiB")
        keys[key] = value
    return keys


def as_found(values: Mapping[str, Any], prefix: str, real: Mapping[str, bytes]) -> dict[str, Any]:
    """Return the map with etcd's value wherever that differs."""
    found: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, dict):
            found[name] = as_found(value, f"{prefix}{name}/", real)
        elif value is None or real.get(f"{prefix}{name}") == _encoded(value):
            found[name] = value
        elif f"{prefix}{name}" in real:
            found[name] = real[f"{prefix}{name}"].decode(errors="replace")
    return found


def _leaves(values: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, bytes]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{name}/")
        elif value is not None:
            yield f"{prefix}{name}", _encoded(value)


def _encoded(value: Any) -> bytes:
    return (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)).encode()
