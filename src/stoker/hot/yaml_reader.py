"""YAML 1.1 to JSON data, as Heat reads it, within the limits.

The data is built from the parser's events and not by PyYAML's composer, which recurses without
bound in C and expands aliases only when it is too late to count them.
"""

from __future__ import annotations

import io
import math
import time
from dataclasses import dataclass, field
from typing import Any

import yaml

from stoker.hot import limits
from stoker.hot.diagnostics import Span
from stoker.hot.properties import Path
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
    spans: dict[tuple[Path, bool], Span] = field(default_factory=dict)
    """The positions by path, and by whether they are of the key. They are read only on request."""


@dataclass(slots=True)
class _Open:
    """A map or a list whose end has not been read."""

    value: Any
    start: Any
    path: Path
    items_before: int
    characters_before: int
    key: Any = _NO_KEY
    merged: list[Any] = field(default_factory=list)
    height: int = 1


def read_yaml(text: str, *, with_spans: bool = False) -> Document:
    loader = _Loader(text)
    try:
        builder = _Builder(loader, with_spans)
        if not with_spans and len(text) > 2 * limits.VALUE_ITEMS:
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


def _span(event: Any) -> Span:
    start, end = event.start_mark, event.end_mark
    length = end.column - start.column if end.line == start.line else 1
    return Span(start.line + 1, start.column + 1, max(length, 1))


class _Builder:
    def __init__(self, loader: Any, with_spans: bool) -> None:
        self.loader, self.with_spans = loader, with_spans
        self.document = Document()
        self.open: list[_Open] = []
        self.anchors: dict[str, tuple[Any, int, int, int]] = {}
        self.plain: dict[str, Any] = {}
        self.items = self.characters = 0

    def build(self, until: float = math.inf) -> Document:
        while self.items < until and (event := self.loader.get_event()) is not None:
            match event:
                case yaml.ScalarEvent():
                    value = self.scalar(event)
                    self.items += 1
                    self.characters += len(event.value)
                    if event.anchor:
                        self.anchors[event.anchor] = (value, 1, len(event.value), 0)
                    self.put(value, event, 0)
                case yaml.CollectionStartEvent():
                    self.begin(event)
                case yaml.CollectionEndEvent():
                    self.end(event)
                case yaml.AliasEvent():
                    self.alias(event)
        return self.document

    def scalar(self, event: Any) -> Any:
        text = event.value
        if event.tag is None and not event.implicit[0]:
            return text
        if event.tag is None and text in self.plain:
            return self.plain[text]
        tag = event.tag
        if tag in (None, "!"):
            tag = self.loader.resolve(yaml.ScalarNode, text, event.implicit)
        if tag in _TEXT:
            value = text
        elif tag == _TAG + "merge":
            value = _MERGE
        elif tag in _SCALARS:
            value = self.construct(tag, event)
        else:
            raise _unsupported(event)
        if event.tag is None:
            self.plain[text] = value
        return value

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
            raise Unreadable(message, _span(event), "put it in quotes to make it text") from None
        return value

    def begin(self, event: Any) -> None:
        if event.tag not in (None, "!", _TAG + "map", _TAG + "seq"):
            raise _unsupported(event)
        self.check_depth(1, event)
        value: Any = {} if isinstance(event, yaml.MappingStartEvent) else []
        path = self.next_path() if self.with_spans else ()
        self.open.append(_Open(value, event, path, self.items, self.characters))
        self.items += 1

    def end(self, event: Any) -> None:
        done = self.open.pop()
        value = done.value
        if type(value) is dict:
            if done.merged:
                value = {k: v for part in (*done.merged, value) for k, v in part.items()}
            if not all(type(key) is str for key in value):
                value = {key_text(key): item for key, item in value.items()}
        if done.start.anchor:
            sizes = (self.items - done.items_before, self.characters - done.characters_before)
            self.anchors[done.start.anchor] = (value, *sizes, done.height)
        self.check_size(event)
        if done.start.flow_style:
            done.start.end_mark = event.end_mark
        self.put(value, done.start, done.height)

    def alias(self, event: Any) -> None:
        if event.anchor not in self.anchors:
            message = f'the alias "*{event.anchor}" names no anchor that ends before it'
            raise Unreadable(message, _span(event), "put it in quotes if it is text")
        value, items, characters, height = self.anchors[event.anchor]
        self.items += items
        self.characters += characters
        self.check_size(event)
        self.check_depth(height, event)
        self.put(value, event, height)

    def put(self, value: Any, event: Any, height: int) -> None:
        if not self.open:
            if self.document.data is not None and value is not None:
                message = "the file holds a second YAML document"
                raise Unreadable(message, _span(event), 'remove the "---" before it')
            if value is not None:
                self.document.data = "<<" if value is _MERGE else value
            return
        parent = self.open[-1]
        parent.height = max(parent.height, height + 1)
        if type(parent.value) is dict and parent.key is _NO_KEY:
            self.put_key(parent, value, event)
            return
        if self.with_spans:
            self.document.spans[self.next_path(), False] = _span(event)
        if value is _MERGE:
            value = "<<"
        if type(parent.value) is list:
            parent.value.append(value)
        elif parent.key is _MERGE:
            parts = value if type(value) is list else [value]
            if not all(type(part) is dict for part in parts):
                raise Unreadable('"<<" takes a map or a list of maps', _span(event))
            parent.merged.extend(reversed(parts))
        else:
            parent.value[parent.key] = value
        parent.key = _NO_KEY

    def put_key(self, parent: _Open, key: Any, event: Any) -> None:
        if type(key) in (dict, list):
            hint = 'put "{{ ... }}" in quotes, or render the file first'
            raise Unreadable("a key must be text, not a map or a list", _span(event), hint)
        if key in parent.value:
            self.document.duplicates.append((key_text(key), _span(event)))
        parent.key = key
        if self.with_spans:
            self.document.spans[self.next_path(), True] = _span(event)

    def next_path(self) -> Path:
        if not self.open:
            return ()
        parent = self.open[-1]
        if type(parent.value) is list:
            return (*parent.path, len(parent.value))
        return (*parent.path, "<<" if parent.key in (_MERGE, _NO_KEY) else key_text(parent.key))

    def check_depth(self, more: int, event: Any) -> None:
        if len(self.open) + more > limits.VALUE_DEPTH:
            message = f"the file is nested over {limits.VALUE_DEPTH} levels deep"
            raise Unreadable(message, _span(event))

    def check_size(self, event: Any) -> None:
        if self.items > limits.VALUE_ITEMS or self.characters > limits.VALUE_CHARACTERS:
            raise Unreadable(_TOO_LARGE, _span(event))


def _unsupported(event: Any) -> Unreadable:
    tag = event.tag.replace(_TAG, "!!")
    hint = "write a function as a map, such as {get_param: name}; quote text that starts with !"
    return Unreadable(f'the YAML tag "{tag}" is not supported', _span(event), hint)
