"""`stoker list`, `show`, `outputs` and `events`."""

from __future__ import annotations

import contextlib
import json
import shlex
import sys
from typing import Any

import click

from stoker.cli.client import Client, with_client
from stoker.cli.completion import resource_paths, stack_names
from stoker.cli.event_stream import event_line, poll
from stoker.cli.resource import print_resource
from stoker.cli.terminal import (
    Failed,
    heading,
    json_option,
    plain,
    print_json,
    print_table,
    say,
    status_colour,
    value_text,
)
from stoker.hot.suggestions import did_you_mean

_MOST_WAITS = 20
_MOST_DEGRADED = 3


def _output_rows(answer: dict[str, Any]) -> list[tuple[str, str]]:
    errors = answer["output_errors"]
    return [
        (name, f"error: {errors[name]}" if name in errors else value_text(value))
        for name, value in answer["outputs"].items()
    ]


def print_outputs(stack: dict[str, Any]) -> None:
    if stack["outputs"]:
        heading("Outputs")
        print_table(_output_rows(stack), indent="  ")


def _print_degraded(stacks: list[dict[str, Any]]) -> None:
    rows = []
    for stack in stacks:
        name, found = stack["name"], stack.get("degraded", [])  # an older server gives none
        rows += [(name, each["resource"], each["reason"]) for each in found[:_MOST_DEGRADED]]
        if (more := len(found) - _MOST_DEGRADED) > 0:
            rows.append((name, f"and {more} more", f"see `stoker show {name}`"))
    if rows:
        heading("Degraded")
        print_table(rows, indent="  ")


@click.command("list")
@json_option
@with_client
def list_stacks(client: Client, as_json: bool) -> None:
    """List the stacks.

    \b
    Example:
      stoker list --json
    """
    stacks = client.call("GET")["stacks"]
    rows = [
        (s["name"], s["status"], s["health"], s["updated_at"] or s["created_at"]) for s in stacks
    ]
    if as_json:
        print_json(stacks)
    elif rows:
        print_table([("NAME", "STATUS", "HEALTH", "CHANGED"), *rows], status=1)
        _print_degraded(stacks)
    else:
        say("There are no stacks. Make one with `stoker up NAME TEMPLATE`.")


@click.command()
@click.argument("name", shell_complete=stack_names)
@click.argument("path", required=False, shell_complete=resource_paths)
@json_option
@with_client
def show(client: Client, name: str, path: str | None, as_json: bool) -> None:
    """Show a stack, or one of its resources. Secrets are masked.

    A stack has its status, parameters, resources and outputs. A resource has its health, drift,
    links, properties, attributes and last events.

    \b
    Examples:
      stoker show web
      stoker show web servers.0.server
    """
    found = client.call("GET", name, *([] if path is None else ["resources", path]))
    if as_json:
        print_json(found)
    else:
        (_print_stack if path is None else print_resource)(name, found)


def _print_stack(name: str, stack: dict[str, Any]) -> None:
    where = f"{stack['health']}  on {stack['cloud']}"
    status = click.style(stack["status"], status_colour(stack["status"]))
    click.echo(f"{click.style(plain(stack['name']), bold=True)}  {status}  {where}")
    click.echo(plain(stack["reason"]))
    if stack["waiting_for"]:
        heading("Waiting for")
        print_table([(each,) for each in stack["waiting_for"][:_MOST_WAITS]], indent="  ")
    if stack["hooks"]:
        heading("Hooks")
        for hook in stack["hooks"][:_MOST_WAITS]:
            _print_hook(name, hook)
    if stack["failing_sinks"]:
        heading("Event sinks that are behind")
        print_table([(each["host"], each["state"]) for each in stack["failing_sinks"]], indent="  ")
    if stack["findings"]:
        heading("Not converged")
        rows = [(f["resource"], f["health"], f["reason"]) for f in stack["findings"]]
        print_table(rows, indent="  ")
    neighbours = {"reads": stack.get("reads"), "is read by": stack.get("read_by")}
    if any(neighbours.values()):
        heading("Other stacks")
        print_table(
            [(how, ", ".join(them)) for how, them in neighbours.items() if them], indent="  "
        )
    if stack["parameters"]:
        heading("Parameters")
        print_table([(k, value_text(v)) for k, v in stack["parameters"].items()], indent="  ")
    if stack["resources"]:
        heading("Resources")
        print_table(list(map(_resource_row, stack["resources"])), status=2, indent="  ")
    print_outputs(stack)


def _print_hook(name: str, hook: dict[str, Any]) -> None:
    click.echo(plain(f"  {hook['resource']} waits at {hook['hook']}"))
    for receiver in hook["receivers"]:
        click.echo(plain(f"    {receiver['host']}: {receiver['state']}"))
    data = json.dumps({"unset_hook": hook["hook"]})
    command = shlex.join(["stoker", "signal", name, hook["resource"], "-d", data])
    click.echo(plain(f"    To clear it: {command}"))


def _resource_row(resource: dict[str, Any]) -> tuple[str, ...]:
    detail = resource["reason"].partition("\n")[0] or resource["id"]
    return resource["resource"], resource["type"].rpartition("/")[2], resource["status"], detail


@click.command()
@click.argument("name", shell_complete=stack_names)
@click.argument("key", required=False)
@json_option
@with_client
def outputs(client: Client, name: str, key: str | None, as_json: bool) -> None:
    """Print a stack's outputs, or the value of one. Secrets are shown.

    \b
    Example:
      stoker outputs web urls --json
    """
    answer = client.call("GET", name, "outputs")
    values, errors = answer["outputs"], answer["output_errors"]
    if key is not None and key not in values:
        raise Failed(f'{name} has no output "{key}": {did_you_mean(key, values) or "see its list"}')
    if key in errors:
        raise Failed(f'the output "{key}" has no value: {errors[key]}')
    if as_json:
        print_json(values if key is None else values[key])
    elif key is None:
        print_table(_output_rows(answer))
    else:  # a script gets the value untouched
        text = value_text(values[key])
        click.echo(plain(text) if sys.stdout.isatty() else text, color=True)


@click.command()
@click.argument("name", shell_complete=stack_names)
@click.option("-f", "--follow", is_flag=True, help="Go on printing new ones, until Ctrl-C.")
@json_option
@with_client
def events(client: Client, name: str, follow: bool, as_json: bool) -> None:
    """Print what has happened to a stack, oldest first.

    With --json and -f, each event is one line of JSON.

    \b
    Example:
      stoker events web -f
    """
    seen: list[dict[str, Any]] = []
    with contextlib.suppress(KeyboardInterrupt):
        for answer in poll(client, name, 0, for_ever=follow):
            seen += answer["events"] if as_json and not follow else ()
            for event in answer["events"] if follow or not as_json else ():
                click.echo(json.dumps(event) if as_json else event_line(event, name))
            if not follow and not answer["events"]:
                break
    if as_json and not follow:
        print_json(seen)
