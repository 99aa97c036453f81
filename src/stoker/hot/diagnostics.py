"""Problems in a user's files: where each is, what is wrong, and what to do about it."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

from stoker.hot.properties import Path

Severity: TypeAlias = Literal["error", "warning", "note"]

_MOST_PROBLEMS = 200
_EXCERPT_WIDTH = 110


class Span(NamedTuple):
    """A stretch of one line. Lines and columns count from 1."""

    line: int
    column: int
    length: int = 1


class File(Protocol):
    """What a place needs of the file that it is in. `source.Source` is one."""

    name: str
    data: Any

    @property
    def is_operators(self) -> bool: ...

    def locate(self, path: Path, at_key: bool) -> Span | None: ...

    def line(self, number: int) -> str: ...

    def resolve(self, reference: str, names: Container[str]) -> str | None: ...


class Place(NamedTuple):
    """A value in a file. Its line and column are looked up only if there is a problem to show."""

    source: File
    path: Path = ()
    at_key: bool = False
    span: Span | None = None

    def at(self, *steps: str | int) -> Place:
        return Place(self.source, (*self.path, *steps))

    def key(self, *steps: str | int) -> Place:
        return Place(self.source, (*self.path, *steps), at_key=True)


@dataclass(frozen=True)
class Diagnostic:
    message: str
    place: Place | None = None
    hint: str | None = None
    severity: Severity = "error"
    kind: str = "invalid"
    """The sort of problem, for callers that treat some differently."""
    within: tuple[str, ...] = ()
    """The path of the resource that it was found in, from the root stack down."""
    private: bool = False
    """The source line holds a secret, and must not be shown."""
    through: tuple[tuple[str, str], ...] = ()
    """The nested stacks around it, each with its file. A group has no file."""


@dataclass(frozen=True)
class Report:
    """A diagnostic as it is shown or sent: plain data, with no secret in it."""

    severity: Severity
    message: str
    hint: str | None = None
    kind: str = "invalid"
    file: str | None = None
    line: int | None = None
    column: int | None = None
    path: str = ""
    within: str = ""
    excerpt: str | None = None
    underline: tuple[int, int] = (0, 1)
    """The start and length of the part of `excerpt` that is at fault."""
    through: tuple[tuple[str, str], ...] = ()


@dataclass
class Problems:
    """The diagnostics so far. One that recurs in another member of a group counts once."""

    _found: dict[tuple[object, ...], Diagnostic] = field(default_factory=dict)

    def add(self, diagnostic: Diagnostic) -> None:
        key = (diagnostic.message, diagnostic.place)
        known = self._found.get(key)
        if known is None:
            if len(self._found) < _MOST_PROBLEMS * (2 if diagnostic.severity == "error" else 1):
                self._found[key] = diagnostic
        elif diagnostic.severity == "error" and known.severity != "error":
            self._found[key] = diagnostic

    def extend(self, diagnostics: Iterable[Diagnostic]) -> None:
        for diagnostic in diagnostics:
            self.add(diagnostic)

    def error(
        self, message: str, place: Place | None, hint: str | None = None, kind: str = "invalid"
    ) -> None:
        self.add(Diagnostic(message, place, hint, kind=kind))

    def warning(self, message: str, place: Place | None, hint: str | None = None) -> None:
        self.add(Diagnostic(message, place, hint, "warning"))

    @property
    def errors(self) -> list[Diagnostic]:
        return [found for found in self if found.severity == "error"]

    def __iter__(self) -> Iterator[Diagnostic]:
        return iter(self._found.values())


class Invalid(Exception):
    """Files that cannot be used. `reports` holds all that was found, warnings too."""

    def __init__(self, reports: list[Report]) -> None:
        self.reports = reports
        super().__init__("\n\n".join(render(r) for r in reports if r.severity == "error"))


def soften(diagnostic: Diagnostic) -> Diagnostic:
    """Turn an error into a warning, for a part of a template that may never be used."""
    return replace(diagnostic, severity="warning") if diagnostic.severity == "error" else diagnostic


def _dotted(path: Path) -> str:
    return "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in path).lstrip(".")


def report(diagnostic: Diagnostic, scrub: Callable[[str], str] = str) -> Report:
    found = Report(
        diagnostic.severity,
        scrub(diagnostic.message),
        diagnostic.hint and scrub(diagnostic.hint),
        diagnostic.kind,
        within=".".join(("resources", *diagnostic.within)) if diagnostic.within else "",
        through=diagnostic.through,
    )
    if (place := diagnostic.place) is None:
        return found
    found = replace(found, file=place.source.name, path=scrub(_dotted(place.path)))
    span = place.span or place.source.locate(place.path, place.at_key)
    if span is None:
        return found
    found = replace(found, line=span.line, column=span.column)
    if diagnostic.private:
        return found
    text, start = place.source.line(span.line), span.column - 1
    if (safe := scrub(text)) != text:
        indent = len(safe) - len(safe.lstrip())
        text, start, span = safe, indent, span._replace(length=len(safe) - indent)
    if len(text) > _EXCERPT_WIDTH:
        skipped = max(0, start - _EXCERPT_WIDTH // 3)
        text, start = text[skipped : skipped + _EXCERPT_WIDTH], start - skipped
    text = "".join(c if c.isprintable() else " " for c in text)
    return replace(
        found, excerpt=text, underline=(start, max(1, min(span.length, len(text) - start)))
    )


def reports(diagnostics: Iterable[Diagnostic], scrub: Callable[[str], str] = str) -> list[Report]:
    """Return the reports in reading order: file by file as they were met, then line by line."""
    found = [report(diagnostic, scrub) for diagnostic in diagnostics]
    files = {name: n for n, name in enumerate(dict.fromkeys(r.file for r in found))}
    return sorted(found, key=lambda r: (files[r.file], r.line or 0, r.column or 0))


def location(found: Report) -> str:
    if found.line is not None:
        return f"{found.file}:{found.line}:{found.column}"
    return f"{found.file}: {found.path}" if found.path else found.file or ""


def render(found: Report) -> str:
    lines = [f"{found.severity}: {found.message}"]
    gutter = " " * max(2, len(str(found.line or "")))
    if found.file is not None:
        within = f"  ({found.within})" if found.within else ""
        lines.append(f"{gutter}--> {location(found)}{within}")
    if found.excerpt is not None:
        start, length = found.underline
        lines.append(f"{gutter} |")
        lines.append(f"{found.line:>{len(gutter)}} | {found.excerpt}")
        lines.append(f"{gutter} | {' ' * start}{'^' * length} {found.hint or ''}".rstrip())
    elif found.hint:
        lines.append(f"{gutter} = {found.hint}")
    return "\n".join(lines)


def first_few(names: Sequence[str], most: int) -> str:
    """Names for a message, such as "a, b and 3 more"."""
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)
