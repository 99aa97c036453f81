"""YAML 1.1 to JSON data, as Heat reads it, within the limits.

The data is built from the parser's events and not by PyYAML's composer, which recurses without
bound in C and expands aliases only when it is too late to count them.
"""

from __future__ import annotations

import io
import math
import time
from array import array
from dataclasses import dataclass, field
from typing import Any

import yaml

from stoker.hot import limits
from stoker.hot.diagnostics import Span
from stoker.hot.positions import Positions, span_of
from stoker.hot.values import key_text

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TAG = "tag:yaml.org,2002:"
_TEXT = {_TAG + "str", _TAG + "timestamp", _TAG + "value", _TAG + "python/unicode"}
_SCALARS = {_TAG + name for name in ("null", "bool", "int", "float")}
_MERGE, _NO_KEY = object(), object()
_COUNT_AFTER_ITEMS, _COUNT_SECONDS = 20_000, 2.5
_TOO_LARGE = (
    f"with its aliases expanded, the file has over {limits.VALUE_ITEMS:,} items"
    f" or {limits.VALUE_CHARACTERS:,} characters"
)


class Unreadable(Exception):
    def __init__(self, message: str, span: Span | None, hint: str | None = None) -> None:
        super().__init__(message)
        self.span, self.hint = span, hint


@dataclass
class Document:
    data: Any = None
    duplicates: list[tuple[str, Span]] = field(default_factory=list)
    positions: Positions | None = None
    """They are kept only on request."""


@dataclass(slots=True)
class _Open:
    """A map or a list whose end has not been read."""

    value: Any
    start: Any
    items_before: int
    characters_before: int
    key: Any = _NO_KEY
    merged: list[Any] = field(default_factory=list)
    all_text: bool = True
    """Every key so far is text."""
    height: int = 1
    number: int = 0
    numbers: Any = None
    """Its own number among the positions, and those of what it holds."""


def read_yaml(text: str, *, with_positions: bool = False) -> Document:
    loader = _Loader(text)
    try:
        builder = _Builder(loader, Positions() if with_positions else None)
        if len(text) > 2 * limits.VALUE_ITEMS:
            builder.build(until=_COUNT_AFTER_ITEMS)
            if _fewest_items(text) > limits.VALUE_ITEMS:
                raise Unreadable(_TOO_LARGE, Span(1, 1))
        return builder.build()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        span = Span(mark.line + 1, mark.column + 1) if mark else None
        context = f" {error.context}" if error.context else ""
        message = f"this is not valid YAML: {error.problem}{context}"
        raise Unreadable(message, span, _syntax_hint(text, error)) from None
    except yaml.reader.ReaderError as error:
        before = text.partition(chr(error.character))[0]
        span = Span(before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1)
        message = f"the control character U+{error.character:04X} is not allowed in YAML"
        raise Unreadable(message, span, "remove it") from None
    finally:
        loader.dispose()


class _TimedText(io.StringIO):
    """libyaml slows down with each level of brackets, and only the builder limits those."""

    def __init__(self, text: str) -> None:
        super().__init__(text, newline="")
        self._deadline = time.thread_time() + _COUNT_SECONDS

    def read(self, size: int | None = -1) -> str:
        if time.thread_time() > self._deadline:
            raise TimeoutError
        return super().read(size)


def _fewest_items(text: str) -> int:
    """Count in C, which also finds a syntax error, many times faster than the data is built.

    An item has at most two events. Empty documents, which have three, are not held against it.
    """
    counter: Any = _Loader(_TimedText(text))
    try:
        events: int = counter.raw_parse() if yaml.__with_libyaml__ else 0
    except TimeoutError:
        return 0
    return events // 2 - 2 * text.count("---") - 2


def _syntax_hint(text: str, error: yaml.MarkedYAMLError) -> str:
    lines = text.split("\n")
    mark = error.problem_mark
    line = lines[mark.line] if mark and mark.line < len(lines) else ""
    if "\t" in line[: len(line) - len(line.lstrip())]:
        return "indent with spaces, not tabs"
    if line.startswith("```"):
        return "remove the Markdown fence around the file"
    number = mark.line if mark else 0
    for index, near in list(enumerate(lines[: number + 1], 1))[-2:]:
        if ":\xa0" in near or near.lstrip(" ").startswith("\xa0"):
            return f"line {index} has a no-break space, where a plain one belongs"
        if near.lstrip().startswith("//"):
            return f'line {index} starts with "//", and a comment starts with "#"'
    if mark and line[mark.column : mark.column + 1] in ("%", "@", "`"):
        return "put the value in quotes"
    if "mapping values" in (error.problem or ""):
        return 'check the indentation, and quote a value that contains ": "'
    if error.context_mark and any(word in (error.context or "") for word in ("flow", "quoted")):
        return f"close the bracket or quote opened on line {error.context_mark.line + 1}"
    return "check the indentation"


class _Builder:
    def __init__(self, loader: Any, positions: Positions | None) -> None:
        self.loader, self.positions = loader, positions
        self.document = Document(positions=positions)
        self.open: list[_Open] = []
        self.anchors: dict[str, tuple[Any, int, int, int]] = {}
        self.plain: dict[str, Any] = {}
        self.items = self.characters = 0

    def build(self, until: float = math.inf) -> Document:
        next_event, positions = self.loader.get_event, self.positions
        while self.items < until and (event := next_event()) is not None:
            kind = type(event)
            if kind is yaml.ScalarEvent:
                value = self.scalar(event)
                self.items += 1
                self.characters += len(event.value)
                if event.anchor:
                    self.anchors[event.anchor] = (value, 1, len(event.value), 0)
                self.put(value, event, 0, positions.add(event) if positions else 0)
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                self.begin(event)
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                self.end(event)
            elif kind is yaml.AliasEvent:
                self.alias(event)
        return self.document

    def scalar(self, event: Any) -> Any:
        text, tag = event.value, event.tag
        if tag is not None:
            return self.resolve(event)
        if not event.implicit[0]:
            return text
        if text[:1] not in self.loader.yaml_implicit_resolvers:  # nothing else starts like it
            return self.plain.setdefault(text, text)
        if text not in self.plain:
            self.plain[text] = self.resolve(event)
        return self.plain[text]

    def resolve(self, event: Any) -> Any:
        tag = event.tag
        if tag in (None, "!"):
            tag = self.loader.resolve(yaml.ScalarNode, event.value, event.implicit)
        if tag in _TEXT:
            return event.value
        if tag in _SCALARS:
            return self.construct(tag, event)
        if tag != _TAG + "merge":
            raise _unsupported(event)
        return _MERGE

    def construct(self, tag: str, event: Any) -> Any:
        try:
            if len(event.value) > 1000:
                raise ValueError
            node = yaml.ScalarNode(tag, event.value)
            value = self.loader.yaml_constructors[tag](self.loader, node)
            if isinstance(value, float) and not math.isfinite(value):
                raise ValueError
        except (ValueError, LookupError, OverflowError):
            message = f"this {tag.removeprefix(_TAG)} is not one that a template can hold"
            raise Unreadable(message, span_of(event), "put it in quotes to make it text") from None
        return value

    def begin(self, event: Any) -> None:
        if event.tag not in (None, "!", _TAG + "map", _TAG + "seq"):
            raise _unsupported(event)
        self.check_depth(1, event)
        is_map = type(event) is yaml.MappingStartEvent
        opened = _Open({} if is_map else [], event, self.items, self.characters)
        if self.positions:
            opened.number = self.positions.add(event)
            opened.numbers = self.positions.inside[opened.number] = {} if is_map else array("I")
        self.open.append(opened)
        self.items += 1

    def end(self, event: Any) -> None:
        done = self.open.pop()
        value = done.value
        if type(value) is dict:
            if done.merged:
                value = {k: v for part in (*done.merged, value) for k, v in part.items()}
            if not done.all_text:
                value = {key_text(key): item for key, item in value.items()}
        if done.start.anchor:
            sizes = (self.items - done.items_before, self.characters - done.characters_before)
            self.anchors[done.start.anchor] = (value, *sizes, done.height)
        self.check_size(event)
        if done.start.flow_style:
            done.start.end_mark = event.end_mark
            if self.positions:
                self.positions.extend(done.number, event.end_mark)
        self.put(value, done.start, done.height, done.number)

    def alias(self, event: Any) -> None:
        if event.anchor not in self.anchors:
            message = f'the alias "*{event.anchor}" names no anchor that ends before it'
            raise Unreadable(message, span_of(event), "put it in quotes if it is text")
        value, items, characters, height = self.anchors[event.anchor]
        self.items += items
        self.characters += characters
        self.check_size(event)
        self.check_depth(height, event)
        self.put(value, event, height, self.positions.add(event) if self.positions else 0)

    def put(self, value: Any, event: Any, height: int, number: int) -> None:
        if not self.open:
            return self.put_root(value, event, number)
        parent = self.open[-1]
        if height >= parent.height:
            parent.height = height + 1
        key = parent.key
        if type(parent.value) is list:
            parent.value.append("<<" if value is _MERGE else value)
            if self.positions:
                parent.numbers.append(number)
        elif key is _NO_KEY:
            self.put_key(parent, value, event)
        elif key is _MERGE:
            parts = value if type(value) is list else [value]
            if not all(type(part) is dict for part in parts):
                raise Unreadable('"<<" takes a map or a list of maps', span_of(event))
            parent.merged.extend(reversed(parts))
            parent.key = _NO_KEY
        else:
            parent.value[key], parent.key = "<<" if value is _MERGE else value, _NO_KEY
            if self.positions:
                parent.numbers[key_text(key)] = number
        return None

    def put_root(self, value: Any, event: Any, number: int) -> None:
        if value is None:
            return
        if self.document.data is not None:
            message = "the file holds a second YAML document"
            raise Unreadable(message, span_of(event), 'remove the "---" before it')
        self.document.data = "<<" if value is _MERGE else value
        if self.positions:
            self.positions.root = number

    def put_key(self, parent: _Open, key: Any, event: Any) -> None:
        if type(key) is not str:
            if type(key) in (dict, list):
                hint = 'put "{{ ... }}" in quotes, or render the file first'
                raise Unreadable("a key must be text, not a map or a list", span_of(event), hint)
            parent.all_text = False
        if key in parent.value:
            self.document.duplicates.append((key_text(key), span_of(event)))
        parent.key = key

    def check_depth(self, more: int, event: Any) -> None:
        if len(self.open) + more > limits.VALUE_DEPTH:
            message = f"the file is nested over {limits.VALUE_DEPTH} levels deep"
            raise Unreadable(message, span_of(event))

    def check_size(self, event: Any) -> None:
        if self.items > limits.VALUE_ITEMS or self.characters > limits.VALUE_CHARACTERS:
            raise Unreadable(_TOO_LARGE, span_of(event))


def _unsupported(event: Any) -> Unreadable:
    tag = event.tag.replace(_TAG, "!!")
    hint = "write a function as a map, such as {get_param: name}; quote text that starts with !"
    return Unreadable(f'the YAML tag "{tag}" is not supported', span_of(event), hint)
