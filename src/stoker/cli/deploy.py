"""`stoker plan`, `up`, `down` and `cancel`."""

from __future__ import annotations

import shlex
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from stoker.cli.bundles import FILE, input_options, request_fields
from stoker.cli.client import Client, Missing, read_reports, with_client
from stoker.cli.completion import resource_paths, stack_names
from stoker.cli.event_stream import follow
from stoker.cli.plans import changes_anything, print_plan
from stoker.cli.show import print_outputs
from stoker.cli.terminal import DIFFERS, Failed, count, json_option, print_json, print_reports, say

_existing = click.option(
    "--existing",
    is_flag=True,
    help="Keep the template, environments and parameters that are not given again.",
)
_repair = click.option(
    "--repair",
    is_flag=True,
    help="Also undo drift, and replace what is gone or broken. It implies --keep-sizes.",
)
_replace = click.option(
    "--replace",
    metavar="PATH",
    multiple=True,
    shell_complete=resource_paths,
    help="Make this resource afresh, though it has not changed. It implies --keep-sizes.",
)
keep_sizes_option = click.option(
    "--keep-sizes", is_flag=True, help="Leave groups at the sizes that they were scaled to."
)
cloud_option = click.option(
    "--cloud", help="For a new stack: local, or an entry of clouds.yaml.  [default: the server's]"
)
yes_option = click.option(
    "-y", "--yes", is_flag=True, help="Do not ask before destroying anything."
)
rollback_option = click.option(
    "--rollback/--no-rollback", default=None, help="Undo a create or update that fails."
)
timeout_option = click.option(
    "--timeout", type=click.IntRange(1), metavar="MINUTES", help="When to give up.  [default: 60]"
)


def request_body(
    template: Path | None,
    environments: list[Path],
    parameters: dict[str, str],
    cloud: str | None,
    existing: bool = False,
    repair: bool = False,
    keep_sizes: bool = False,
    replace: Sequence[str] = (),
) -> dict[str, Any]:
    return request_fields(template, environments, parameters) | {
        "existing": existing or template is None,
        "repair": repair,
        "keep_sizes": keep_sizes,
        "cloud": cloud,
        "replace": list(replace),
    }


def _exists(client: Client, name: str) -> bool:
    try:
        return bool(client.call("GET", name, resources=False))
    except Missing:
        return False


def _plan(client: Client, name: str, body: dict[str, Any]) -> Any:
    try:
        return client.call("POST", name, "plan", body=body)
    except Missing as error:
        hint = " For a new stack, give both its NAME and its TEMPLATE." * (body["template"] is None)
        raise Missing(error.message + hint) from None


def _confirm(question: str, yes: bool) -> None:
    if not yes and sys.stdin.isatty() and not click.confirm(question, err=True):
        raise Failed("nothing was changed")


def review(found: dict[str, Any], yes: bool, as_json: bool) -> dict[str, Any]:
    """Show a plan, and ask if need be. Returns the fields that hold a request to that plan.

    With no terminal nobody has read the plan, so the update is not held to it.
    """
    print_reports(read_reports(found))
    ties = {"plan_digest": found.get("digest")} if sys.stdin.isatty() else {}
    if found["stack"] is None:
        return ties
    print_plan(found, err=as_json)
    if harmed := sum(change["destroys"] for change in found["changes"]):
        _confirm(f"This may destroy or interrupt {count(harmed, 'resource')}. Go on?", yes)
    return ties | {"after_operation": found["stack"]["operation"]}


def timeout_and_rollback(timeout: int | None, rollback: bool | None) -> dict[str, Any]:
    """As fields of a request. With None, the stack keeps what it has."""
    return {"timeout_mins": timeout, "disable_rollback": None if rollback is None else not rollback}


def conclude(client: Client, accepted: dict[str, Any], expected: str, as_json: bool) -> None:
    """Follow a create or an update to its end, and show the outputs."""
    _finish(client, accepted, expected, quiet=as_json)
    stack = client.call("GET", accepted["id"], resources=as_json)
    if as_json:
        print_json(stack)
    else:
        print_outputs(stack)


def _finish(client: Client, accepted: dict[str, Any], expected: str, quiet: bool = False) -> None:
    began = time.monotonic()
    stack = follow(client, accepted, quiet=quiet)
    if stack["updates"] > 1 and "revision" in accepted and _was_superseded(client, accepted):
        name = stack["name"]
        raise Failed(f"another update of {name} took over from this: see `stoker history {name}`")
    if stack["status"] == "ROLLBACK_COMPLETE" != expected:
        history = client.call("GET", accepted["id"], "history")["revisions"]
        own = (each for each in history if each["revision"] == accepted.get("revision"))
        why = next((each["reason"] for each in own), f"see `stoker events {stack['name']}`")
        raise Failed(f"{stack['name']} failed and was rolled back: {why}")
    if stack["status"] != expected:
        raise Failed(f"{stack['name']} is {stack['status']}: {stack['reason']}")
    say(f"{stack['name']} is {expected}, after {time.monotonic() - began:.1f} s.")


def _was_superseded(client: Client, accepted: dict[str, Any]) -> bool:
    """Whether an update to other files or parameters began before this one had ended."""
    history = client.call("GET", accepted["id"], "history")["revisions"]
    own, *later = (each for each in history if each["revision"] >= accepted["revision"])
    differs = any(any(each["changes"].values()) for each in later)
    return differs and bool(own["status"].endswith("SUPERSEDED"))


@click.command()
@click.argument("name", shell_complete=stack_names)
@click.argument("template", type=FILE, required=False)
@input_options
@_existing
@_repair
@_replace
@keep_sizes_option
@cloud_option
@click.option(
    *("-o", "--out"),
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also save the plan, without its secrets, for `up --plan`.",
)
@click.option("--exit-code", is_flag=True, help=f"Exit with {DIFFERS} if something would change.")
@json_option
@with_client
def plan(
    client: Client, name: str, out: Path | None, exit_code: bool, as_json: bool, **inputs: Any
) -> None:
    """Show what `up` would do, and why. Nothing is changed.

    \b
    Examples:
      stoker plan web web.yaml -p count=5
      stoker plan web web.yaml -o web.plan
    """
    body = request_body(**inputs)
    found = _plan(client, name, body)
    if as_json:
        print_json(found)
    else:
        print_reports(read_reports(found))
        print_plan(found)
    if out:
        from stoker.cli import saved_plans

        secrets = saved_plans.save(out, name, body, found)
        command = " ".join(["stoker up", name, "--plan", shlex.quote(str(out)), *secrets])
        say(f"The plan is saved. `{command}` carries it out.")
    if exit_code and changes_anything(found):
        raise click.exceptions.Exit(DIFFERS)


@click.command()
@click.argument("name", shell_complete=stack_names)
@click.argument("template", type=FILE, required=False)
@input_options
@_existing
@_repair
@_replace
@keep_sizes_option
@cloud_option
@click.option("--plan", "saved", type=FILE, help="Carry out what `plan -o` saved, or refuse.")
@yes_option
@rollback_option
@timeout_option
@json_option
@with_client
def up(
    client: Client,
    name: str,
    saved: Path | None,
    yes: bool,
    rollback: bool | None,
    timeout: int | None,
    as_json: bool,
    **inputs: Any,
) -> None:
    """Create a stack, or update it. Ctrl-C leaves the work running.

    With no TEMPLATE, the stack's own is used, as with --existing.

    \b
    Examples:
      stoker up web web.yaml -e production.yaml
      stoker up web -p count=5
      stoker up web --replace servers.0
      stoker up web --plan web.plan
    """
    body = request_body(**inputs)
    if saved:
        from stoker.cli import saved_plans

        promised = saved_plans.load(saved, name)
        body, stack_id = saved_plans.request_of(promised, body), None if promised.creates else name
    elif not (body["existing"] or sys.stdin.isatty() or _exists(client, name)):
        body, stack_id = body | {"planned": True}, None  # nobody would be shown its plan
    else:
        found = _plan(client, name, body)
        body |= review(found, yes, as_json)
        stack_id = found["stack"] and found["stack"]["id"]
    body |= timeout_and_rollback(timeout, rollback)
    if stack_id is None:
        accepted = client.call("POST", body=body | {"stack_name": name})
        print_reports(read_reports(accepted))
    else:
        accepted = client.call("PUT", stack_id, body=body)
    conclude(client, accepted, "UPDATE_COMPLETE" if stack_id else "CREATE_COMPLETE", as_json)


@click.command()
@click.argument("name", shell_complete=stack_names)
@click.option("--abandon", is_flag=True, help="Forget the stack, and leave its resources running.")
@yes_option
@with_client
def down(client: Client, name: str, abandon: bool, yes: bool) -> None:
    """Delete a stack and its resources.

    \b
    Example:
      stoker down web --yes
    """
    if not yes and sys.stdin.isatty():
        print_plan(found := client.call("GET", name, "plan-delete", abandon=abandon))
        _confirm(f"{'Forget' if abandon else 'Delete'} the stack {name}?", yes)
        name = found["stack"]["id"]
    accepted = client.call("DELETE", name, abandon=abandon)
    _finish(client, accepted, "DELETE_COMPLETE")


@click.command()
@click.argument("name", shell_complete=stack_names)
@click.option("--rollback", is_flag=True, help="Also go back to how it was before the update.")
@with_client
def cancel(client: Client, name: str, rollback: bool) -> None:
    """Stop a stack's running operation. What it has made stays, unless it is rolled back.

    \b
    Example:
      stoker cancel web --rollback
    """
    accepted = client.call("POST", name, "cancel", body={"rollback": rollback})
    if rollback:
        _finish(client, accepted, "ROLLBACK_COMPLETE")
    else:
        say(f"{name} is {follow(client, accepted)['status']}.")
