"""`stoker scale`, `signal`, `drift`, `pause` and `resume`."""

from __future__ import annotations

import json
import math
from typing import Any

import click

from stoker.cli.client import Client, with_client
from stoker.cli.completion import resource_paths, stack_names
from stoker.cli.event_stream import follow
from stoker.cli.terminal import DIFFERS, Failed, json_option, plain, print_json, print_table, say
from stoker.hot.source import parse_json

_QUIET_SECONDS = 15


@click.command()
@click.argument("name", shell_complete=stack_names)
@click.argument("group", shell_complete=resource_paths)
@click.argument("size", type=click.IntRange(0))
@click.option("--remove", metavar="MEMBER", multiple=True, help="A member that must go.")
@click.option(
    "--wait/--no-wait",
    default=None,
    help="Wait until all has followed, or not at all.  [default: while there is progress]",
)
@with_client
def scale(
    client: Client, name: str, group: str, size: int, remove: tuple[str, ...], wait: bool | None
) -> None:
    """Resize a group, and watch all that depends on it follow.

    The size holds until the next update gives the group its template's again.

    \b
    Examples:
      stoker scale web servers 5
      stoker scale web servers 4 --remove 2
    """
    members = [member.removeprefix(f"{group}.") for member in remove]
    body = {"size": size, "remove": members}
    accepted = client.call("POST", name, "resources", group, "scale", body=body)
    if wait is False:
        return None
    stack = follow(client, accepted, background=math.inf if wait else _QUIET_SECONDS)
    if stack["status"].endswith("_FAILED"):
        return say(
            f"{group} is being resized. {name} stays {stack['status']} until an update succeeds."
        )
    if stack["health"] == "failing":
        raise Failed(f"{name} is failing, and Stoker keeps trying: see `stoker drift {name}`")
    waits = client.call("GET", name)["waiting_for"] if stack["health"] == "converging" else ()
    say(
        f"{name} is {stack['health']}"
        + (f", and waits for {', '.join(waits[:3])}." if waits else ".")
    )
    return None


def _json(ctx: click.Context, option: click.Parameter, text: str | None) -> Any:
    try:
        return None if text is None else parse_json(text)
    except ValueError as error:
        raise click.BadParameter(f"it is not JSON: {error}") from None


@click.command()
@click.argument("name", shell_complete=stack_names)
@click.argument("resource", shell_complete=resource_paths)
@click.option("-d", "--data", metavar="JSON", callback=_json, help="What the signal says.")
@with_client
def signal(client: Client, name: str, resource: str, data: Any) -> None:
    """Signal a scaling policy, a wait condition's handle or a deployment, or clear a hook.

    \b
    Examples:
      stoker signal web scale_out
      stoker signal web server -d '{"unset_hook": "pre-create"}'
    """
    accepted = client.call("POST", name, "resources", resource, "signal", body=data)
    events = client.call("GET", accepted["id"], "events", after=accepted["after"])["events"]
    answers = (e["reason"] for e in events if e["resource"] == resource and e["reason"])
    say(next(answers, "The signal is stored, and waits for the running update."))


@click.command()
@click.argument("name", shell_complete=stack_names)
@click.option("--exit-code", is_flag=True, help=f"Exit with {DIFFERS} if something differs.")
@json_option
@with_client
def drift(client: Client, name: str, exit_code: bool, as_json: bool) -> None:
    """Check a stack's real resources now, and show how they differ from its template.

    \b
    Example:
      stoker drift web
    """
    found = client.call("POST", name, "drift")
    print_json(found) if as_json else _print_drift(name, found)
    if unseen := [
        plain(each["resource"]) for each in found["resources"] if not each.get("observed", True)
    ]:
        raise Failed(f"Stoker could not tell whether these have drifted: {', '.join(unseen)}")
    if exit_code and "unchecked" in found:
        raise Failed(f"Stoker could not tell whether {name} has drifted: {found['unchecked']}")
    if exit_code and any(r["differences"] or r["health"] != "degraded" for r in found["resources"]):
        raise click.exceptions.Exit(DIFFERS)


def _print_drift(name: str, found: dict[str, Any]) -> None:
    no_drift = not found["resources"] and found["health"] != "converged"
    remark = " No drift was seen." if no_drift else ""
    if "unchecked" in found:
        remark = f" It was not checked for drift, since {found['unchecked']}."
    click.echo(plain(f"{name} is {found['health']}.{remark}"))
    for each in found["resources"]:
        head = f"{click.style(plain(each['resource']), bold=True)}  {plain(each['type'])}"
        click.echo(f"\n{head}\n  {each['health']}: {plain(each['reason'])}")
        rows = [
            (
                d["property"],
                *(json.dumps(d[side], ensure_ascii=False) for side in ("wanted", "actual")),
            )
            for d in each["differences"]
        ]
        if rows:
            print_table([("PROPERTY", "WANTED", "ACTUAL"), *rows], indent="  ")
    healths = {each["health"] for each in found["resources"]}
    if "drifted" in healths and found["health"] == "drifted":
        say(f"\n`stoker up {name} --repair` undoes drift.")


@click.command()
@click.argument("name", shell_complete=stack_names)
@with_client
def pause(client: Client, name: str) -> None:
    """Stop a stack's background work, and ignore its scaling signals. Polling goes on.

    \b
    Example:
      stoker pause web
    """
    client.call("POST", name, "pause")
    say(f"{name} is paused. `stoker resume {name}` ends that.")


@click.command()
@click.argument("name", shell_complete=stack_names)
@with_client
def resume(client: Client, name: str) -> None:
    """Let a paused stack's background work go on.

    \b
    Example:
      stoker resume web
    """
    say(f"{name} is {client.call('POST', name, 'resume')['health']}.")
