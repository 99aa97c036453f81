"""Where each key and value of a YAML document is written."""

from __future__ import annotations

from array import array
from typing import Any

from stoker.hot.diagnostics import Span
from stoker.hot.properties import Path


def span_of(event: Any) -> Span:
    start, end = event.start_mark, event.end_mark
    return _span(start.line, start.column, end.line, end.column)


def _span(line: int, column: int, end_line: int, end_column: int) -> Span:
    return Span(line + 1, column + 1, max(end_column - column, 1) if end_line == line else 1)


class Positions:
    """Keys and values are numbered as they are read, so a value's number follows its key's."""

    def __init__(self) -> None:
        self._marks = array("I")
        """Four numbers for each: the line and column of its start, and of its end."""
        self.inside: dict[int, Any] = {}
        """Of each map, its values' numbers by key. Of each list, its items' numbers."""
        self.root = 0

    def add(self, event: Any) -> int:
        start, end = event.start_mark, event.end_mark
        self._marks.extend((start.line, start.column, end.line, end.column))
        return len(self._marks) // 4 - 1

    def extend(self, number: int, end: Any) -> None:
        """Have a map or list in brackets reach to the mark of its closing one."""
        self._marks[4 * number + 2 : 4 * number + 4] = array("I", (end.line, end.column))

    def nearest(self, path: Path) -> tuple[Span | None, Span] | None:
        """The key and value at a path, or else the nearest around it. A list's item has no key."""
        number = self.root
        found: tuple[Span | None, Span] | None = None
        for step in path:
            inside = self.inside.get(number, ())
            if type(inside) is dict and step in inside:
                number = inside[step]
                found = self._at(number - 1), self._at(number)
            elif type(inside) is array and type(step) is int and 0 <= step < len(inside):
                number = inside[step]
                found = None, self._at(number)
            else:
                break
        return found

    def _at(self, number: int) -> Span:
        return _span(*self._marks[4 * number : 4 * number + 4])
