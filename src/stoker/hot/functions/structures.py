"""Functions that rearrange maps and lists. An item that is secret or unknown stays so."""

from __future__ import annotations

import re
from typing import Any

from stoker.hot import limits
from stoker.hot.functions.base import (
    Function,
    FunctionError,
    by_position,
    expect,
    known_or,
    list_of,
    pure,
    spread,
)
from stoker.hot.source import parse_json
from stoker.hot.values import (
    UNKNOWN,
    Unknown,
    conceal,
    has_secret_keys,
    key_text,
    marks,
    reveal,
    unwrap,
)


def _parts(args: Any, kind: type, what: str) -> list[Any] | None:
    """The maps or lists to put together, or None if one is not known yet."""
    if type(args) is Unknown:
        return None
    parts = [spread(part) for part in expect(list, spread(args), "the argument")]
    for index, part in enumerate(parts):
        if part is not None and type(part) is not Unknown:
            expect(kind, part, what, index)
    if any(type(part) is Unknown for part in parts):
        return None
    if sum(len(part) for part in parts if part) > limits.VALUE_ITEMS:
        raise limits.TooLarge(f"the value has over {limits.VALUE_ITEMS:,} items")
    return [part for part in parts if part]


def _map_merge(args: Any) -> Any:
    parts = _parts(args, dict, "each item to merge")
    if parts is None:
        return UNKNOWN
    merged = {key: value for part in parts for key, value in part.items()}
    return conceal(merged) if any(map(has_secret_keys, spread(args))) else merged


def _list_concat(args: Any) -> Any:
    parts = _parts(args, list, "each item to concatenate")
    return UNKNOWN if parts is None else [item for part in parts for item in part]


def _identity(value: Any) -> Any:
    """A hashable stand-in that is equal where the values are."""
    value = unwrap(value)
    if type(value) is dict:
        return frozenset((key, _identity(item)) for key, item in value.items())
    return tuple(map(_identity, value)) if type(value) is list else value


def _list_concat_unique(args: Any) -> Any:
    unique: dict[Any, Any] = {}
    for item in _list_concat(args):
        unique.setdefault(_identity(item), item)
    return list(unique.values())


def _filter(args: list[Any]) -> Any:
    unwanted, items = map(spread, args)
    if not unwrap(items) or not unwrap(unwanted):
        return expect(list, items, "what is filtered", 1) if unwrap(items) else items
    dropped = set(map(_identity, expect(list, unwanted, "the values to remove", 0)))
    return [i for i in expect(list, items, "what is filtered", 1) if _identity(i) not in dropped]


def _map_replace(args: Any) -> Any:
    def as_map(value: Any, *at: str | int) -> Any:
        return {} if value is None else expect(dict, spread(value), "each argument", *at)

    args = spread(args)
    if not list_of(2, 2)(args) or as_map(args[1], 1).keys() - {"keys", "values"}:
        raise FunctionError("the arguments are wrong", hint=f"write {MAP_REPLACE.usage}")
    given, changes = as_map(args[0], 0), as_map(args[1], 1)
    keys, values = (as_map(changes.get(part), 1, part) for part in ("keys", "values"))
    result = {}
    for key, value in given.items():
        new_key = key if keys.get(key) is None else key_text(reveal(keys[key]))
        if new_key in result or (new_key != key and new_key in given):
            shown = "" if marks(keys).secret or has_secret_keys(args[0]) else new_key
            raise FunctionError("a replaced key collides with another", shown, at=(1, "keys", key))
        text = unwrap(value)
        result[new_key] = values[text] if type(text) is str and text in values else value
    return conceal(result) if marks(keys).secret or has_secret_keys(args[0]) else result


def _map_replace_stand_ins(args: Any) -> Any:
    """A new name that is not known yet is one that collides with nothing."""
    if not list_of(2, 2)(args):
        return known_or(args, UNKNOWN)
    changes = known_or(args[1], None, inner=None)
    if type(changes) is dict and type(keys := args[1].get("keys")) is dict:
        changes["keys"] = {k: f"\0{k}" if marks(new).unknown else new for k, new in keys.items()}
    return [known_or(args[0], None), changes]


def _contains(args: list[Any]) -> bool:
    value, container = args
    if type(container) is str:
        return expect(str, value, "what is sought in a string", 0) in container
    return value in expect(list, container, "the second argument", 1)


def _select(args: list[Any]) -> Any:
    index, items = args
    if items is None or items == "":
        return ""
    if type(items) is str:
        try:
            items = parse_json(items)
        except ValueError as error:
            raise FunctionError("the text to select from is not JSON", str(error)) from None
    if type(items) is dict:
        return items.get(expect(str, index, "the key", 0), "")
    try:
        return expect(list, items, "what is selected from", 1)[int(index)]
    except IndexError:
        return ""
    except (TypeError, ValueError):
        raise FunctionError("the index must be a whole number", at=(0,)) from None


def _select_stand_ins(args: list[Any]) -> Any:
    return by_position("0", {} if type(args[0]) is str else [])(args)


def _member_list_to_map(args: list[Any]) -> Any:
    key_name, value_name, items = args
    members: dict[int, dict[str, str]] = {}
    for item in expect(list, items, "the member list", 2):
        if found := re.match(r"\.member\.(\d{1,9})\.([^=]*)=(.*)", expect(str, item, "a member")):
            members.setdefault(int(found[1]), {})[found[2]] = found[3]
    pairs = ((m.get(str(key_name)), m.get(str(value_name))) for _, m in sorted(members.items()))
    return {key: value for key, value in pairs if key is not None and value is not None}


MAP_MERGE = Function(pure(_map_merge), "[MAP...]", handles_marks=True)
LIST_CONCAT = Function(pure(_list_concat), "[LIST...]", handles_marks=True)
LIST_CONCAT_UNIQUE = Function(
    pure(_list_concat_unique), "[LIST...]", handles_marks=True, stand_ins=by_position([])
)
FILTER = Function(
    pure(_filter), "[VALUES, LIST]", list_of(2, 2), handles_marks=True, stand_ins=by_position(["x"])
)
MAP_REPLACE = Function(
    pure(_map_replace),
    "[MAP, {keys: {OLD: NEW}, values: {OLD: NEW}}]",
    handles_marks=True,
    stand_ins=_map_replace_stand_ins,
)
CONTAINS = Function(pure(_contains), "[VALUE, LIST]", list_of(2, 2), stand_ins=by_position("", []))
CFN_SELECT = Function(pure(_select), "[INDEX, LIST]", list_of(2, 2), stand_ins=_select_stand_ins)
CFN_MEMBER_LIST_TO_MAP = Function(
    pure(_member_list_to_map),
    "[KEY, VALUE, LIST]",
    list_of(3, 3),
    stand_ins=by_position("", "", []),
)
