"""Functions that make and split text."""

from __future__ import annotations

import hashlib
import json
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
)
from stoker.hot.suggestions import did_you_mean
from stoker.hot.values import UNKNOWN, Unknown, check_length, kind_of


def _substitute(template: str, replacements: dict[str, str]) -> tuple[str, set[str]]:
    """The text, and the placeholders found. Longer ones win, and a value is never searched."""
    pieces, found = [template], set()  # the template's text at even places, values at odd ones
    for placeholder in sorted(replacements, key=lambda key: (-len(key), key)):
        if placeholder not in template:
            continue
        split = []
        for index, piece in enumerate(pieces):
            if index % 2 or placeholder not in piece:
                split.append(piece)
                continue
            if len(split) + 2 * piece.count(placeholder) > limits.VALUE_ITEMS:
                raise limits.TooLarge(f"the text has over {limits.VALUE_ITEMS // 2:,} placeholders")
            found.add(placeholder)
            for part in piece.split(placeholder):
                split += (part, replacements[placeholder])
            split.pop()
        pieces = split
    check_length(sum(map(len, pieces)))
    return "".join(pieces), found


def _replace(
    template: Any, params: Any, *, structures: bool, strict: bool = False, no_empty: bool = False
) -> str:
    expect(str, template, "the template", "template")
    replacements = {}
    for key, value in expect(dict, params, "params", "params").items():
        if not key:
            raise FunctionError("a placeholder cannot be empty", at=("params",))
        if no_empty and value in (None, "", [], {}):
            raise FunctionError("a param is empty or undefined", key, at=("params", key))
        if not isinstance(value, dict | list):
            replacements[key] = "" if value is None else str(value)
        elif structures:
            replacements[key] = json.dumps(value, sort_keys=True)
        else:
            hint = "maps and lists need heat_template_version 2015-10-15 or later"
            message = "params must be strings or numbers"
            raise FunctionError(message, key, hint=hint, at=("params", key))
    text, found = _substitute(template, replacements)
    if strict and (unused := [key for key in replacements if key not in found]):
        message = "The following params were not found in the template"
        raise FunctionError(message, ",".join(unused), at=("params", unused[0]))
    return text


def _replace_stand_ins(args: dict[str, Any]) -> Any:
    params = known_or(args.get("params"), {})
    every_key = "\0".join(params) if type(params) is dict else ""
    return {"template": known_or(args.get("template"), every_key), "params": params}


def _str_replace(**options: bool) -> Function:
    return Function(
        pure(lambda args: _replace(args.get("template"), args.get("params"), **options)),
        "{template: TEXT, params: {PLACEHOLDER: VALUE}}",
        lambda args: type(args) is dict and "template" in args and type(args.get("params")) is dict,
        stand_ins=_replace_stand_ins,
    )


def _join(args: list[Any], *, structures: bool) -> str:
    delimiter: str = expect(str, args[0], "the delimiter", 0) if args else ""
    texts = []
    for position, items in enumerate(args[1:], 1):
        if items is None or (structures and not items):
            continue
        for index, item in enumerate(expect(list, items, "what is joined", position)):
            if item is None or type(item) is str:
                texts.append(item or "")
            elif structures and isinstance(item, dict | list):
                texts.append(json.dumps(item, sort_keys=True))
            else:
                allowed = "strings, maps or lists" if structures else "strings"
                message = f"Items to join must be {allowed}, not {kind_of(item)}"
                hint = "quote it, or use str_replace"
                raise FunctionError(message, hint=hint, at=(position, index))
    check_length(sum(map(len, texts)) + len(delimiter) * len(texts))
    return delimiter.join(texts)


def _split(args: list[Any]) -> Any:
    if len(args) < 2:
        raise FunctionError("str_split needs a delimiter and a string")
    delimiter, text, *index = args
    if text is None:
        return None
    if delimiter is not None and not expect(str, delimiter, "the delimiter", 0):
        raise FunctionError("the delimiter cannot be empty", at=(0,))
    parts = expect(str, text, "what is split", 1).split(delimiter)
    try:
        return parts[int(index[0])] if index else parts
    except (IndexError, TypeError, ValueError):
        message = f"the index must be a whole number between 0 and {len(parts) - 1}"
        raise FunctionError(message, at=(2,)) from None


def _split_stand_ins(args: list[Any]) -> Any:
    """An index is checked against the number of parts only if that is known."""
    filled = by_position(",", "", 0)(args)
    if len(args) > 2 and Unknown in map(type, args[:2]):
        try:
            int(filled[2])
        except (TypeError, ValueError):
            raise FunctionError("the index must be a whole number", at=(2,)) from None
        return filled[:2]
    return filled


def _digest(args: Any) -> str:
    if not list_of(2, 2)(args) or not all(type(arg) is str for arg in args):
        raise FunctionError("digest takes two strings: [ALGORITHM, TEXT]")
    algorithm: str = args[0].lower()
    try:
        return hashlib.new(algorithm, args[1].encode("latin-1")).hexdigest()  # as Heat encodes it
    except UnicodeError:
        raise FunctionError("digest takes only Latin-1 text", at=(1,)) from None
    except (ValueError, TypeError):
        hint = did_you_mean(algorithm, hashlib.algorithms_guaranteed) or "try sha256"
        raise FunctionError("there is no such algorithm", algorithm, hint=hint, at=(0,)) from None


STR_REPLACE_SCALARS = _str_replace(structures=False)
STR_REPLACE = _str_replace(structures=True)
STR_REPLACE_STRICT = _str_replace(structures=True, strict=True)
STR_REPLACE_VSTRICT = _str_replace(structures=True, strict=True, no_empty=True)
LIST_JOIN_ONE = Function(
    pure(lambda args: _join(args, structures=False)),
    "[DELIMITER, LIST]",
    list_of(2, 2),
    stand_ins=by_position("", []),
)
LIST_JOIN = Function(
    pure(lambda args: _join(args, structures=True)),
    "[DELIMITER, LIST...]",
    list_of(2),
    stand_ins=by_position("", []),
)
STR_SPLIT = Function(
    pure(_split),
    "[DELIMITER, TEXT] or [DELIMITER, TEXT, INDEX]",
    list_of(0),
    stand_ins=_split_stand_ins,
)
DIGEST = Function(pure(_digest), "[ALGORITHM, TEXT]", stand_ins=by_position("sha256", ""))
CFN_REPLACE = Function(
    pure(lambda args: _replace(args[-1], args[0], structures=False)),
    "[{PLACEHOLDER: VALUE}, TEXT]",
    list_of(2, 2),
    stand_ins=by_position({}, ""),
)
CFN_SPLIT = Function(
    pure(lambda args: _split([args[0], expect(str, args[1], "what is split", 1)])),
    "[DELIMITER, TEXT]",
    list_of(2, 2),
    stand_ins=by_position(",", ""),
)
# Heat leaves the text as it is, since servers' user data is encoded later anyway.
CFN_BASE64 = Function(
    pure(lambda text: expect(str, text, "the argument")),
    "TEXT",
    stand_ins=lambda text: known_or(text, UNKNOWN),
)
