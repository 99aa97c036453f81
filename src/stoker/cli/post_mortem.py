"""What explains a stack's failure: its status, its health, its failed events and its logs."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import click

from stoker.cli.client import Client
from stoker.cli.event_stream import event_line, poll
from stoker.cli.terminal import Failed, say

_MOST_EVENTS, _MOST_LOGS, _MOST_LINES = 30, 10, 50


def explain(client: Client, name: str) -> None:
    """Write it to standard error."""
    stack = client.call("GET", name)
    say(f"\n{name} is {stack['status']}, and {stack['health']}: {stack['reason']}")
    for each in stack["findings"]:
        say(f"  {each['resource']} is {each['health']}: {each['reason']}")
    events = [event for page in poll(client, name, 0) for event in page["events"]]
    if failed := [each for each in events if each["status"].endswith("FAILED")]:
        say(f"\nWhat failed{_of(_MOST_EVENTS, len(failed), 'first')}:")
        for event in failed[:_MOST_EVENTS]:
            click.echo("  " + event_line(event, name), err=True)
    suspects = {each["resource"] for each in (*failed, *stack["findings"]) if each["resource"]}
    near = {path.rpartition(".")[0] for path in suspects}
    paths = sorted(
        _with_logs(client, name, stack["resources"]),
        key=lambda path: (path not in suspects, path.rpartition(".")[0] not in near),
    )
    for path in paths[:_MOST_LOGS]:
        with contextlib.suppress(Failed):  # it has gone meanwhile
            lines = (client.call("GET", name, "servers", path, log=True)["log"] or "").splitlines()
            say(f"\nThe log of {path}{_of(_MOST_LINES, len(lines), 'last')}:")
            say("\n".join(f"  {line}" for line in lines[-_MOST_LINES:]) or "  It is empty.")
    if len(paths) > _MOST_LOGS:
        say(f"\n{len(paths) - _MOST_LOGS} more logs are left out.")


def _of(most: int, total: int, end: str) -> str:
    return f" (the {end} {most} lines of {total})" if total > most else ""


def _with_logs(client: Client, name: str, resources: list[dict[str, Any]]) -> Iterator[str]:
    """One resource of each type is asked whether it keeps a log."""
    keeps: dict[str, bool] = {}
    for each in (each for each in resources if each["id"]):
        with contextlib.suppress(Failed):
            if each["type"] not in keeps:
                found = client.call("GET", name, "resources", each["resource"])
                keeps[each["type"]] = found["has_log"]
            if keeps[each["type"]]:
                yield each["resource"]
