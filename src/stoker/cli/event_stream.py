"""Following a stack's events: live on a terminal, and as plain lines elsewhere."""

from __future__ import annotations

import contextlib
import functools
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import click

from stoker.cli.client import Client, Unreachable
from stoker.cli.terminal import plain, say, status_colour

Event = dict[str, Any]

_PATIENCE = 60.0
"""How long to wait for a restarting server, which resumes the work when it is back."""
_PAUSE = 0.03
_UPDATE_BEGINS = ("Stack UPDATE started", "Stack RESTORE started")


def poll(
    client: Client, stack: str, after: int, *, for_ever: bool = False, background: float = 0
) -> Iterator[Any]:
    """Yield each page of events until the operation ends.

    With `background`, go on while the stack converges, but give up once it has had no event for
    that many seconds.
    """
    quiet_since = time.monotonic()
    lost_at = None
    while True:
        asked_at = time.monotonic()
        try:
            answer = client.call("GET", stack, "events", after=after, wait=not lost_at)
        except Unreachable:
            if lost_at is None:
                say("The server does not answer. Waiting for it to come back.")
            lost_at = lost_at or time.monotonic()
            if time.monotonic() > lost_at + _PATIENCE:
                raise
            time.sleep(0.5)
            continue
        yield answer
        if answer["after"] != after:
            quiet_since = time.monotonic()
        stack, after, lost_at = answer["stack"]["id"], answer["after"], None
        patient = time.monotonic() < quiet_since + background
        if background and answer["stack"]["health"] == "converging":
            answer["more"] = patient
        if not answer["more"] and (not for_ever or answer["stack"]["status"] == "DELETE_COMPLETE"):
            return
        if not answer["events"] and time.monotonic() < asked_at + _PAUSE:  # it did not wait
            time.sleep(min(0.5, _PAUSE + (time.monotonic() - quiet_since) / 10))


def event_line(event: Event, stack_name: str) -> str:
    what = f"{event['resource'] or stack_name}  {event['reason']}".rstrip()
    return f"{_heading(int(event['time']), event['status'])}  {plain(what)}"


@functools.lru_cache(64)  # thousands of events may share a second
def _heading(second: int, status: str) -> str:
    moment = time.strftime("%H:%M:%S", time.localtime(second))
    return f"{moment}  {click.style(f'{status:<20}', status_colour(status))}"


def follow(
    client: Client, accepted: dict[str, Any], *, quiet: bool = False, background: float = 0
) -> dict[str, Any]:
    """Show a request's progress, and return the stack's summary at its end.

    The summary's `updates` is how many updates have begun meanwhile, with the request's own.
    """
    stack, updates = dict[str, Any](), 0
    try:
        with _display(accepted["name"], quiet) as show:
            for answer in poll(client, accepted["id"], accepted["after"], background=background):
                stack = answer["stack"]
                show(answer["events"])
                own = (event for event in answer["events"] if event["resource"] is None)
                updates += sum(event["reason"] in _UPDATE_BEGINS for event in own)
    except KeyboardInterrupt:
        name = accepted["name"]
        say(f"\nDetached; the work goes on. Watch it with `stoker events {name} -f`,")
        say(f"or stop it with `stoker {'pause' if background else 'cancel'} {name}`.")
        raise click.exceptions.Exit(130) from None
    return stack | {"updates": updates}


@contextlib.contextmanager
def _display(name: str, quiet: bool) -> Iterator[Callable[[list[Event]], object]]:
    if sys.stdout.isatty() and not quiet:
        from stoker.cli.board import live_board

        with live_board() as show:
            yield lambda events: [show(event) for event in events]
    else:
        yield lambda events: click.echo(
            "".join(f"{event_line(event, name)}\n" for event in events), nl=False, err=quiet
        )
