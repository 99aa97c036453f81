"""One resource, as `stoker show NAME PATH` prints it."""

from __future__ import annotations

from typing import Any

import click

from stoker.cli.event_stream import event_line
from stoker.cli.terminal import count, heading, plain, print_table, status_colour, value_text

_MOST_EVENTS, _MOST_LINKS = 10, 50


def print_resource(name: str, found: dict[str, Any]) -> None:
    status = click.style(found["status"], status_colour(found["status"]))
    health = found.get("health", "")  # an older server gives none
    click.echo(f"{click.style(plain(found['resource']), bold=True)}  {status}  {health}".rstrip())
    click.echo(plain(f"{found['type']}  {found['id']}".rstrip()))
    if why := found.get("health_reason") or found["reason"]:
        click.echo(plain(why))
    _section("Size", _size(found))
    _section("Drift", _drift(found))
    links = found.get("links", [])
    rows = [(e["resource"], e["health"], e["reason"].partition("\n")[0]) for e in links]
    more = [(f"and {len(rows) - _MOST_LINKS} more", "", "")] * (len(rows) > _MOST_LINKS)
    _section("Links", [*rows[:_MOST_LINKS], *more])
    for title in ("Properties", "Attributes"):
        given = found[title.lower()].items()
        _section(title, [(k, value_text(v)) for k, v in given if v not in (None, [], {})])
    if found["events"]:
        heading("Last events")
        for event in found["events"][-_MOST_EVENTS:]:
            click.echo("  " + event_line(event, name))


def _section(title: str, rows: list[Any]) -> None:
    if rows:
        heading(title)
        print_table(rows, indent="  ")


def _size(found: dict[str, Any]) -> list[tuple[str, str]]:
    if not (metric := found.get("metric")):
        return [] if found["size"] is None else [("members", str(found["size"]))]
    needs = "" if metric["needs"] is None else f", needs {count(metric['needs'], 'member')}"
    rows = (
        [(metric["group"], count(metric["size"], "member"))] if metric["size"] is not None else []
    )
    return [*rows, (metric["autoscaler"], metric["reason"] + needs)]


def _drift(found: dict[str, Any]) -> list[tuple[str, ...]]:
    finding = found["finding"] or {"differences": [], "observed": True}
    if finding["differences"]:
        return [
            (each["property"], f"{value_text(each['wanted'])} -> {value_text(each['actual'])}")
            for each in finding["differences"]
        ]
    if not finding["observed"]:
        return [("It cannot be told.",)]
    return [("None has been seen.",)] if found["watched"] else []
