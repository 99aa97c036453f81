"""What the merge strategies do to two values of one parameter."""

from __future__ import annotations

from typing import Any

from stoker.hot.parameters import ParameterType, to_type

STRATEGIES = ("overwrite", "merge", "deep_merge")

_BY_VALUE: dict[type, ParameterType] = {
    dict: "json",
    list: "comma_delimited_list",
    bool: "boolean",
    int: "number",
    float: "number",
}


def merge_values(old: Any, new: Any, kind: ParameterType | None, *, deep: bool) -> Any:
    """`kind` is None where no template declares the parameter. Raises ValueError."""
    kind = kind or _BY_VALUE.get(type(new), "string")
    if kind == "boolean":
        raise ValueError("it is a boolean")
    if type(old) is type(new) is list:
        return old + new
    try:
        old, new = to_type(kind, old), to_type(kind, new)
    except ValueError as error:
        raise ValueError(f"one of its values is not {error}") from None
    if kind != "json":
        return old + new
    if type(old) is type(new) is dict:
        return _merge_maps(old, new, deep)
    return old + new if type(old) is type(new) is list else new


def _merge_maps(old: dict[str, Any], new: dict[str, Any], deep: bool) -> dict[str, Any]:
    merged = dict(old)
    for key, value in new.items():
        before: Any = merged.get(key)
        if value is None and old:
            continue
        if not deep or type(before) is not type(value):
            merged[key] = value
        elif type(value) is dict:
            merged[key] = _merge_maps(before, value, deep)
        else:
            merged[key] = before + value if isinstance(before, str | list) else value
    return merged
