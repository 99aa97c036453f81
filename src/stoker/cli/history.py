"""`stoker history`, `diff` and `revert`."""

from __future__ import annotations

import datetime
import json
from typing import Any

import click

from stoker.cli import deploy
from stoker.cli.client import Client, with_client
from stoker.cli.completion import stack_names
from stoker.cli.terminal import json_option, plain, print_json, print_table, say

_NUMBER = click.IntRange(1, 2**31)
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command()
@click.argument("name", shell_complete=stack_names)
@json_option
@with_client
def history(client: Client, name: str, as_json: bool) -> None:
    """List a stack's revisions: when, who, what changed, and how each ended.

    A star marks the one whose files the stack has now.

    \b
    Example:
      stoker history web
    """
    revisions = client.call("GET", name, "history")["revisions"]
    if as_json:
        return print_json(revisions)
    header = ("REVISION", "WHEN", "WHO", "STATUS", "CHANGED")
    return print_table([header, *map(_row, revisions)], status=3)


def _row(revision: dict[str, Any]) -> list[str]:
    when = datetime.datetime.fromisoformat(revision["created_at"]).astimezone()
    ending = [] if revision["status"].endswith("_COMPLETE") else revision["reason"].splitlines()[:1]
    return [
        f"{revision['revision']}{' *' * revision['current']}",
        f"{when:%Y-%m-%d %H:%M:%S}",
        revision["user"] or "-",
        revision["status"],
        "\n".join(
            [revision["summary"], *ending, *["It was rolled back."] * revision["rolled_back"]]
        ),
    ]


@click.command()
@click.argument("name", shell_complete=stack_names)
@click.argument("old", metavar="[FROM", type=_NUMBER, required=False)
@click.argument("new", metavar="[TO]]", type=_NUMBER, required=False)
@json_option
@with_client
def diff(client: Client, name: str, as_json: bool, **numbers: int | None) -> None:
    """Show how two revisions' templates, environments and parameters differ.

    TO is by default the latest revision, and FROM the one before it. Secrets are masked.

    \b
    Examples:
      stoker diff web
      stoker diff web 2 5
    """
    given: dict[str, Any] = {key: number for key, number in numbers.items() if number}
    found = client.call("GET", name, "diff", **given)
    if as_json:
        return print_json(found)
    old, new = (f"revision {found[end]}" if found[end] else "nothing" for end in ("from", "to"))
    for file in found["files"]:
        click.secho(plain(f"--- {file['name']} ({old})\n+++ {file['name']} ({new})"), bold=True)
        for line in file["diff"].splitlines() or ["It differs only in what is not shown."]:
            click.secho(plain(line), fg=_COLOURS.get(line[:1]))
    if found["parameters"]:
        click.secho(f"--- parameters ({old})\n+++ parameters ({new})", bold=True)
    for each in found["parameters"]:
        for sign, value in (("-", each["before"]), ("+", each["after"])):
            if value is not None:
                line = f"{sign}{each['name']}: {json.dumps(value, ensure_ascii=False)}"
                click.secho(plain(line), fg=_COLOURS[sign])
    if not (found["files"] or found["parameters"]):
        say(f"There is no difference between {old} and {new}.")
    return None


@click.command()
@click.argument("name", shell_complete=stack_names)
@click.argument("revision", type=_NUMBER, required=False)
@deploy.keep_sizes_option
@deploy.yes_option
@deploy.rollback_option
@deploy.timeout_option
@json_option
@with_client
def revert(
    client: Client,
    name: str,
    revision: int | None,
    keep_sizes: bool,
    yes: bool,
    rollback: bool | None,
    timeout: int | None,
    as_json: bool,
) -> None:
    """Go back to an earlier revision. It plans, and asks, as `up` does.

    REVISION is by default the last that succeeded before the latest one.

    \b
    Examples:
      stoker revert web
      stoker revert web 2
    """
    body: dict[str, Any] = {"revision": revision, "keep_sizes": keep_sizes}
    found = client.call("POST", name, "plan-revert", body=body)
    say(f"Going back to revision {found['revision']} of {name}.")
    body |= {"revision": found["revision"], **deploy.review(found, yes, as_json)}
    body |= deploy.timeout_and_rollback(timeout, rollback)
    accepted = client.call("POST", found["stack"]["id"], "revert", body=body)
    deploy.conclude(client, accepted, "UPDATE_COMPLETE", as_json)
