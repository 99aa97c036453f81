"""Writing to the terminal. Control codes in text from templates and servers are never obeyed."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from stoker.hot.diagnostics import Report

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_SEVERITY_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}
_STATUS_COLOURS = {"COMPLETE": "green", "FAILED": "red", "PROGRESS": "yellow"}

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
DIFFERS = 3
"""The exit status under --exit-code. 1 is a failure, and 2 a mistake in the command."""


class Failed(click.ClickException):
    """Ends the command with the status 1."""

    def show(self, file: IO[Any] | None = None) -> None:
        if self.message:
            click.echo(f"{click.style('error:', 'red', bold=True)} {plain(self.message)}", err=True)


class TakesCommand(click.Command):
    """Its last argument is a command, whose own options must come after `--`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            hint = "If it is meant for the command, put -- before the command."
            raise click.UsageError(f"{error.format_message()} {hint}", ctx) from None


def plain(text: str) -> str:
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def say(text: str) -> None:
    """Write a message for the user to standard error, so that scripts do not read it."""
    click.echo(plain(text), err=True)


def heading(title: str) -> None:
    click.echo("\n" + click.style(title, bold=True))


def print_json(data: Any) -> None:
    click.echo(json.dumps(data, indent=2))


def value_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def status_colour(status: str) -> str | None:
    return None if status.startswith("INIT") else _STATUS_COLOURS.get(status.rpartition("_")[2])


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def print_table(rows: Sequence[Sequence[str]], status: int | None = None, indent: str = "") -> None:
    """Print aligned rows. The column `status` is coloured, and a last cell may have many lines."""
    cells = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = [cell.ljust(width) for cell, width in zip(row[:-1], widths, strict=False)]
        last = row[-1].replace("\n", "\n" + indent + " " * sum(w + 2 for w in widths[:-1]))
        if status is not None:
            padded[status] = click.style(padded[status], status_colour(row[status]))
        click.echo((indent + "  ".join([*padded, last])).rstrip())


def short_name(name: str) -> str:
    """A file's name as the user would type it."""
    if not name.startswith("file://"):
        return name
    path = name.removeprefix("file://")
    return os.path.relpath(path) if Path(path).is_relative_to(Path.cwd().parent) else path


def localised(report: Report) -> Report:
    import dataclasses

    return dataclasses.replace(report, file=report.file and short_name(report.file))


def print_reports(reports: Iterable[Report]) -> None:
    for report in reports:
        from stoker.hot.diagnostics import render  # which most commands never need

        head, _, rest = plain(render(localised(report))).partition(":")
        colour = _SEVERITY_COLOURS[report.severity]
        click.echo(f"{click.style(head + ':', colour, bold=True)}{rest}\n", err=True)


def summary(reports: Sequence[Report]) -> str:
    found = [(sum(r.severity == s for r in reports), s) for s in ("error", "warning")]
    return " and ".join(count(number, noun) for number, noun in found if number)
