"""One of a user's files: its name, its data, and where in its text each value is."""

from __future__ import annotations

import functools
import json
import math
import re
from collections.abc import Container
from typing import Any

from stoker.hot import limits
from stoker.hot.diagnostics import Diagnostic, Place, Problems, Span
from stoker.hot.files import relative_name
from stoker.hot.positions import Positions
from stoker.hot.properties import Path
from stoker.hot.values import marks
from stoker.hot.yaml_reader import Document, Unreadable, read_yaml

_SURROGATE = re.compile(r"[\ud800-\udfff]")
_OUTSIDE_STRINGS = re.compile(r'([^"]*+)(?:"(?:[^"\\]++|\\.)*+"?)?', re.DOTALL)
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_SLOW_TO_READ = 2**20
"""A shorter file is read again, to find the line, only if it has a problem."""

OPERATORS = "(operator)/"
"""What the names of the operator's files start with."""


class Source:
    """A template or an environment, given as text or, by Heat's clients, already parsed."""

    def __init__(self, name: str, content: Any, problems: Problems) -> None:
        self.name = name
        self.text = content.removeprefix("\ufeff") if isinstance(content, str) else None
        self.data: Any = None
        self.readable = False
        try:
            self.data = content if self.text is None else self._parse(self.text, problems)
            if self.text is None:
                marks(self.data)
            self.readable = True
        except Unreadable as error:
            place = Place(self, span=error.span)
            problems.add(Diagnostic(str(error), place, error.hint, kind="unreadable"))
        except limits.TooLarge as error:
            self.data = None
            problems.error(str(error), Place(self, span=Span(1, 1)), kind="limit")

    def _parse(self, text: str, problems: Problems) -> Any:
        if len(text) > limits.FILE_BYTES:
            raise limits.TooLarge(f"the file is larger than {limits.FILE_BYTES // 2**20} MiB")
        document = _read_json(text) if text.lstrip().startswith("{") else None
        document = document or read_yaml(text, with_positions=len(text) > _SLOW_TO_READ)
        if document.positions:
            self._positions = document.positions
        for key, span in document.duplicates:
            message = f'the key "{key}" is given twice, and only this last value counts'
            problems.warning(message, Place(self, span=span), "remove or rename one of them")
        return document.data

    def locate(self, path: Path, at_key: bool) -> Span | None:
        """Where a value is written, or else the nearest value around it that is."""
        if self.text is None:
            return None
        found = self._positions.nearest(path)
        if found is None:
            return Span(1, 1)
        key, value = found
        return key if key and (at_key or value.line != key.line) else value

    def line(self, number: int) -> str:
        return self._lines[number - 1] if number <= len(self._lines) else ""

    @property
    def is_operators(self) -> bool:
        return self.name.startswith(OPERATORS)

    def resolve(self, reference: str, names: Container[str]) -> str | None:
        """The file among `names` that this one means by `reference`.

        The operator's files and a user's never lead to each other.
        """
        meant = (name for name in (reference, relative_name(self.name, reference)) if name in names)
        return next((n for n in meant if n.startswith(OPERATORS) == self.is_operators), None)

    @functools.cached_property
    def _lines(self) -> list[str]:
        return (self.text or "").splitlines()

    @functools.cached_property
    def _positions(self) -> Positions:
        text = self.text or ""
        if text.lstrip().startswith("{"):
            text = _json_as_yaml(text)
        try:
            return read_yaml(text, with_positions=True).positions or Positions()
        except Unreadable:
            return Positions()


def parse_json(text: str | bytes) -> Any:
    """JSON that can be stored and sent again, within the limits. Raises ValueError."""
    text = text if isinstance(text, str) else text.decode(json.detect_encoding(text))
    if _has_too_many_items(text):  # parsed, they would take twenty times the room
        raise limits.TooLarge(f"it has over {limits.VALUE_ITEMS:,} items")
    try:
        data = json.loads(text, parse_constant=_finite, parse_float=_finite)
    except RecursionError:
        raise limits.TooLarge(f"it is nested over {limits.VALUE_DEPTH} levels deep") from None
    marks(data)
    if _ESCAPED_SURROGATE.search(text) and _SURROGATE.search(json.dumps(data, ensure_ascii=False)):
        raise ValueError("it holds half of a Unicode surrogate pair")
    return data


def _has_too_many_items(text: str) -> bool:
    if sum(map(text.count, ",[{")) <= limits.VALUE_ITEMS:
        return False
    count = 0
    for stretch in _OUTSIDE_STRINGS.finditer(text):
        count += 1 + sum(text.count(sign, *stretch.span(1)) for sign in ",[{")
        if count > 3 * limits.VALUE_ITEMS:
            return True
    return False


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a number that JSON allows")
    return number


def _read_json(text: str) -> Document | None:
    """Parse JSON, or return None if the text is YAML that starts with a brace."""
    repeated = False

    def pairs(items: list[tuple[str, Any]]) -> None:
        nonlocal repeated
        repeated = repeated or len(dict(items)) < len(items)

    try:
        document = Document(parse_json(text))
    except limits.TooLarge:
        raise
    except ValueError as error:
        try:
            read_yaml(text)
        except Unreadable:
            at = error if isinstance(error, json.JSONDecodeError) else None
            message = f"this is not valid JSON: {at.msg if at else error}"
            raise Unreadable(message, Span(at.lineno, at.colno) if at else None) from None
        return None
    json.loads(text, object_pairs_hook=pairs)
    if repeated:
        document.duplicates = read_yaml(_json_as_yaml(text)).duplicates
    return document


def _json_as_yaml(text: str) -> str:
    """JSON is YAML but for tabs and escaped surrogates. Every position stays the same."""
    return _ESCAPED_SURROGATE.sub("____", text.replace("\t", " "))
