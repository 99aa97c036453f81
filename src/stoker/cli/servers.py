"""The commands about one server: `stoker exec`, `ssh`, `logs` and `restart`."""

from __future__ import annotations

import contextlib
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from stoker.cli.client import Client, Unreachable, with_client
from stoker.cli.completion import resource_paths, stack_names
from stoker.cli.event_stream import event_line, poll
from stoker.cli.terminal import Failed, json_option, plain, print_json, say
from stoker.plugin import Cloud, CloudSettings, Failure
from stoker.plugin.catalog import PluginError, cloud_class
from stoker.plugin.machine import MachineCloud

_POLL_SECONDS, _LONGEST_POLL = 0.5, 3.0
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*[mK]")


@click.command("exec")
@click.argument("name", shell_complete=stack_names)
@click.argument("server", shell_complete=resource_paths)
@click.argument("command", nargs=-1)
@with_client
def exec_command(client: Client, name: str, server: str, command: tuple[str, ...]) -> None:
    """Run a command in a server of the local cloud, or a shell if none is given.

    SERVER is the resource's path as `stoker show` lists it, or that of a nested stack which holds
    one server. The exit status is the command's.

    \b
    Example:
      stoker exec web servers.0 -- ip address
    """
    with _reaching(client, name, server) as (cloud, server_id):
        raise click.exceptions.Exit(cloud.run(server_id, command or ["bash", "-l"]))


@click.command()
@click.argument("name", shell_complete=stack_names)
@click.argument("server", shell_complete=resource_paths)
@click.argument("command", nargs=-1)
@click.option("-l", "--user", help="Who to log in as.  [default: the image's first user, or root]")
@click.option(
    "-i",
    "--identity",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A private key, such as the key pair's. Without it, Stoker adds a key of its own.",
)
@with_client
def ssh(
    client: Client,
    name: str,
    server: str,
    command: tuple[str, ...],
    user: str | None,
    identity: Path | None,
) -> None:
    """Log in by SSH to a server of the local cloud that has a real image.

    It needs no floating IP, and no open port. The exit status is that of ssh.

    \b
    Example:
      stoker ssh web server -- sudo systemctl status nginx
    """
    with _reaching(client, name, server) as (cloud, server_id):
        if not isinstance(cloud, MachineCloud):
            raise Failure("this server is not on the local cloud: use ssh and its address")
        raise click.exceptions.Exit(cloud.ssh(server_id, command, user, identity))


@contextlib.contextmanager
def _reaching(client: Client, name: str, server: str) -> Iterator[tuple[Cloud, str]]:
    found = client.call("GET", name, "servers", server)
    given = found["cloud"]
    state_dir, signal_socket = Path(given["state_dir"]), Path(given["signal_socket"])
    try:
        if not state_dir.is_dir():
            command = click.get_current_context().info_name
            raise Failure(f"{command} works only on the machine that runs the stack, as its user")
        settings = CloudSettings(given["name"], state_dir, given["public_url"], signal_socket)
        yield cloud_class(settings.name)(settings), found["id"]
    except (Failure, PluginError, OSError) as error:
        raise Failed(str(error)) from None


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
    start = before.find(first)
    while start >= 0 and not now.startswith(before[start:]):
        start = before.find(first, start + 1)
    return now[len(before) - start :] if start >= 0 else now


def _print_log(text: str) -> None:
    click.echo(plain(_COLOUR_CODE.sub("", text)) if sys.stdout.isatty() else text, nl=False)


@click.command()
@click.argument("name", shell_complete=stack_names)
@click.argument("server", shell_complete=resource_paths)
@with_client
def restart(client: Client, name: str, server: str) -> None:
    """Shut a server down, and start it again on its own disk. One that is stopped is started.

    \b
    Example:
      stoker restart web servers.0
    """
    path = client.call("GET", name, "servers", server)["resource"]
    accepted = client.call("POST", name, "servers", path, "restart")
    if not _ends_well(client, accepted, path):
        raise Failed(f"{path} was not restarted")
    for finding in client.call("POST", name, "drift")["resources"]:
        if finding["resource"] == path and finding["health"] != "drifted":
            raise Failed(f"{path} was restarted, and is {finding['health']}: {finding['reason']}")


def _ends_well(client: Client, accepted: dict[str, Any], path: str) -> bool:
    began = False
    for answer in poll(client, accepted["id"], accepted["after"], for_ever=True):
        for event in (each for each in answer["events"] if each["resource"] == path):
            click.echo(event_line(event, accepted["name"]))
            if began and event["status"].endswith(("UPDATE_COMPLETE", "UPDATE_FAILED")):
                return bool(event["status"] == "UPDATE_COMPLETE")
            began |= event["status"] == "UPDATE_IN_PROGRESS"
    return False
