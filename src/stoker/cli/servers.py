"""`stoker exec` and `stoker logs`."""

from __future__ import annotations

import re
import sys
from pathlib import Path

import click

from stoker.cli.client import Client, with_client
from stoker.cli.completion import resource_paths, stack_names
from stoker.cli.printing import Failed, json_option, plain, print_json
from stoker.plugin import CloudSettings, Failure
from stoker.plugin.catalog import PluginError, cloud_class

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
    found = client.call("GET", name, "servers", server)
    given = found["cloud"]
    state_dir, signal_socket = Path(given["state_dir"]), Path(given["signal_socket"])
    try:
        if not state_dir.is_dir():
            raise Failure("exec works only on the machine that runs the stack, as its user")
        settings = CloudSettings(given["name"], state_dir, given["public_url"], signal_socket)
        status = cloud_class(settings.name)(settings).run(found["id"], command or ["bash", "-l"])
    except (Failure, PluginError, OSError) as error:
        raise Failed(str(error)) from None
    raise click.exceptions.Exit(status)


@click.command()
@click.argument("name", shell_complete=stack_names)
@click.argument("server", shell_complete=resource_paths)
@json_option
@with_client
def logs(client: Client, name: str, server: str, as_json: bool) -> None:
    """Print a server's boot log: what its user_data has written.

    \b
    Example:
      stoker logs web servers.0
    """
    found = client.call("GET", name, "servers", server, log=True)
    log = found["log"] or ""
    if as_json:
        print_json({"resource": found["resource"], "log": log})
    else:
        click.echo(plain(_COLOUR_CODE.sub("", log)) if sys.stdout.isatty() else log, nl=False)
