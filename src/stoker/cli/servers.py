"""The commands about one server: `stoker exec`, `ssh` and `restart`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from stoker.cli.client import Client, with_client
from stoker.cli.completion import resource_paths, stack_names
from stoker.cli.event_stream import event_line, poll
from stoker.cli.terminal import Failed, TakesCommand
from stoker.plugin import Cloud, CloudSettings, Failure
from stoker.plugin.catalog import PluginError, cloud_class
from stoker.plugin.machine import MachineCloud


@click.command("exec", cls=TakesCommand)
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


@click.command(cls=TakesCommand)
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
            if not began and event["status"] == "SIGNAL_FAILED":  # it was refused, after a wait
                return False
            began |= event["status"] == "UPDATE_IN_PROGRESS"
    return False
