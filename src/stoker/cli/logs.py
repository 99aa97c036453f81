"""`stoker logs`."""

from __future__ import annotations

import re
import sys
import time
from typing import Any

import click

from stoker.cli.client import Client, Unreachable, with_client
from stoker.cli.completion import resource_paths, stack_names
from stoker.cli.terminal import Failed, json_option, plain, print_json, say

_POLL_SECONDS, _LONGEST_POLL = 0.5, 3.0
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*[mK]")


@click.command()
@click.argument("name", shell_complete=stack_names)
@click.argument("server", metavar="PATH", shell_complete=resource_paths)
@click.option("-f", "--follow", is_flag=True, help="Go on printing, until Ctrl-C.")
@json_option
@with_client
def logs(client: Client, name: str, server: str, follow: bool, as_json: bool) -> None:
    """Print a server's boot log, which on OpenStack is its console, or a deployment's output.

    \b
    Examples:
      stoker logs web servers.0 -f
      stoker logs web servers.0.deployment
    """
    if follow and as_json:
        raise click.UsageError("--follow cannot be used with --json")
    found = client.call("GET", name, "servers", server, log=True)
    if (why := found.get("log_error")) and not follow:
        raise Failed(f"the log of {found['resource']} cannot be read: {why}")
    if as_json:
        return print_json({"resource": found["resource"], "log": found["log"] or ""})
    if not follow:
        return _print_log(found["log"] or "")
    try:
        return _follow_log(client, name, found)
    except KeyboardInterrupt:
        raise click.exceptions.Exit(130) from None


def _follow_log(client: Client, name: str, found: dict[str, Any]) -> None:
    """A quiet log is asked for less often, since each request may be a call to the cloud."""
    shown, complaint, pause = "", None, _POLL_SECONDS
    while True:
        before, complaint = complaint, found.get("log_error")
        if complaint and complaint != before:
            say(f"The log cannot be read for now: {complaint}")
        # Whole lines only, since a secret cannot be masked while half of it is written.
        whole = shown if complaint else "".join((found["log"] or "").rpartition("\n")[:2])
        _print_log(new_part(shown, whole))
        pause = min(_LONGEST_POLL, 1.2 * pause) if whole == shown else _POLL_SECONDS
        shown = whole
        time.sleep(pause)
        try:
            found = client.call("GET", name, "servers", found["resource"], log=True)
        except Unreachable as error:
            found |= {"log_error": error.message}


def new_part(before: str, now: str) -> str:
    """A cloud gives only a log's end, so the two overlap, unless the log has started afresh."""
    first = now[: now.find("\n") + 1]
    start = before.find(first) if now else -1
    while start >= 0 and not now.startswith(before[start:]):
        start = before.find(first, start + 1)
    return now[len(before) - start :] if start >= 0 else now


def _print_log(text: str) -> None:
    click.echo(plain(_COLOUR_CODE.sub("", text)) if sys.stdout.isatty() else text, nl=False)
