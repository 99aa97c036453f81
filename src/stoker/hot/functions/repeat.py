"""`repeat`: a template filled in once for each combination of some lists."""

from __future__ import annotations

import itertools
import math
from typing import Any

from stoker.hot import limits
from stoker.hot.functions.base import Function, FunctionError, expect, known_or, pure, spread
from stoker.hot.values import UNKNOWN, Secret, Unknown, check_length, conceal, kind_of, unwrap


class _Filler:
    """Copies a template with its placeholders replaced, and counts what it makes."""

    def __init__(self) -> None:
        self.items = self.characters = 0

    def fill(self, template: Any, values: dict[str, Any]) -> Any:
        self.items += 1
        if self.items > limits.VALUE_ITEMS:
            raise limits.TooLarge(f"the value has over {limits.VALUE_ITEMS:,} items")
        match template:
            case Secret(value):
                return conceal(self.fill(value, values))
            case str():
                return self.fill_text(template, values)
            case list():
                return [self.fill(item, values) for item in template]
            case dict():
                keys = [self.fill_text(key, values) for key in template]
                items = (self.fill(item, values) for item in template.values())
                filled = dict(zip(map(unwrap, keys), items, strict=True))
                return conceal(filled) if any(type(key) is Secret for key in keys) else filled
        return template

    def fill_text(self, text: str, values: dict[str, Any]) -> Any:
        secret = False
        for placeholder, value in values.items():
            if type(unwrap(value)) is not str:
                message = f"the items of for_each must be strings, not {kind_of(value)}"
                raise FunctionError(
                    message, hint="put them in quotes", at=("for_each", placeholder)
                )
            if count := text.count(placeholder):
                check_length(self.characters + count * len(unwrap(value)))
                text = text.replace(placeholder, unwrap(value))
                secret = secret or type(value) is Secret
        self.characters += len(text)
        check_length(self.characters)
        return Secret(text) if secret else text


def _repeat(args: dict[str, Any], *, maps: bool, zips: bool) -> list[Any]:
    for_each = expect(dict, spread(args.get("for_each")), "for_each", "for_each")
    if not for_each:
        raise FunctionError("for_each is empty", at=("for_each",))
    permute = args.get("permutations", True) if zips else True
    lists = {}
    for placeholder, items in for_each.items():
        if maps and permute and type(unwrap(items)) is dict:
            items = [Secret(key) if type(items) is Secret else key for key in unwrap(items)]
        if items is not None:
            expect(list, spread(items), "each value of for_each", "for_each", placeholder)
        lists[placeholder] = spread(items)
    if not permute and len({len(items) for items in lists.values() if items is not None}) > 1:
        raise FunctionError("without permutations, the lists of for_each must be of one length")
    columns = [items or [] for items in lists.values()]
    if (math.prod if permute else min)(map(len, columns)) > limits.REPEAT_ITEMS:
        raise limits.TooLarge(f"repeat would make over {limits.REPEAT_ITEMS:,} items")
    rows = itertools.product(*columns) if permute else zip(*columns, strict=False)
    filler = _Filler()
    return [filler.fill(args.get("template"), dict(zip(lists, row, strict=True))) for row in rows]


def _stand_ins(args: dict[str, Any], *, zips: bool) -> Any:
    for_each = args.get("for_each")
    if type(for_each) is not dict:
        return UNKNOWN if type(for_each) is Unknown else known_or(args, None)
    permute = args.get("permutations", True) or not zips
    length = (
        1 if permute else max((len(v) for v in for_each.values() if type(v) is list), default=1)
    )
    lists = {placeholder: known_or(v, ["x"] * length) for placeholder, v in for_each.items()}
    return known_or(args, None) | {"for_each": lists}


def _version(*, maps: bool, zips: bool) -> Function:
    def fits(args: Any) -> bool:
        return (
            type(args) is dict
            and type(args.get("for_each")) is dict
            and "template" in args
            and (not zips or type(args.get("permutations", True)) is bool)
        )

    usage = "{for_each: {PLACEHOLDER: LIST}, template: VALUE}"
    apply = pure(lambda args: _repeat(args, maps=maps, zips=zips))
    return Function(apply, usage, fits, True, stand_ins=lambda args: _stand_ins(args, zips=zips))


REPEAT_LISTS = _version(maps=False, zips=False)
REPEAT_MAPS = _version(maps=True, zips=False)
REPEAT = _version(maps=True, zips=True)
