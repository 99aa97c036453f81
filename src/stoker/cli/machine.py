"""`stoker env`, `doctor`, `start` and `stop`: this user's set-up."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import shlex
from collections.abc import Iterator
from urllib.parse import quote

import click

from stoker.cli import background
from stoker.cli.client import Client, with_client
from stoker.cli.home import Home
from stoker.cli.terminal import Failed, count, json_option, print_json, say
from stoker.plugin import CloudSettings, Failure, Requirement
from stoker.plugin.catalog import Catalog, cloud_class
from stoker.plugin.machine import MachineCloud


@click.command()
@json_option
@with_client
def env(client: Client, as_json: bool) -> None:
    """Print the variables that point the `openstack` client at the server.

    \b
    Example:
      eval "$(stoker env)" && openstack stack list
    """
    variables = {
        "OS_AUTH_TYPE": "admin_token",
        "OS_ENDPOINT": f"{client.url}/v1/{quote(client.project, safe='')}",
        "OS_TOKEN": client.token or "none",
    }
    if as_json:
        return print_json(variables)
    # What is left from a real cloud would send the client there, or make it refuse these.
    if others := sorted(n for n in os.environ if n.startswith("OS_") and n not in variables):
        click.echo(shlex.join(["unset", *others]))
    for name, value in variables.items():
        click.echo(f"export {name}={shlex.quote(value)}")
    return None


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check that this machine can run the local cloud, and say how to fix what it cannot.

    \b
    Example:
      stoker doctor
    """
    home = Home()
    checks = [_state_folder(home), *_local_cloud(home).requirements()]
    checks += [
        Requirement(f"the plug-in {name}", False, error, "reinstall or remove it")
        for name, error in Catalog.installed("local").broken.items()
    ]
    if as_json:
        print_json([dataclasses.asdict(check) for check in checks])
    for check in () if as_json else checks:
        lack = ("missing", "yellow") if check.optional else ("MISSING", "red")
        sign = click.style("ok     ", "green") if check.met else click.style(*lack)
        click.echo(f"{sign}  {check.name}" + (f": {check.detail}" if check.detail else ""))
        if check.fix and not check.met:
            click.echo(f"         fix: {check.fix}")
    if missing := sum(not (check.met or check.optional) for check in checks):
        raise Failed("" if as_json else f"the local cloud lacks {count(missing, 'thing')}")


@contextlib.contextmanager
def machine_cloud() -> Iterator[MachineCloud]:
    home = Home()
    home.make()
    try:
        yield _local_cloud(home)
    except (Failure, OSError) as error:
        raise Failed(str(error)) from None


def _local_cloud(home: Home) -> MachineCloud:
    folder = home.path / "clouds" / "local"
    cloud = cloud_class("local")(CloudSettings("local", folder, "", home.path / "signals.sock"))
    assert isinstance(cloud, MachineCloud)
    return cloud


def _state_folder(home: Home) -> Requirement:
    try:
        home.make()
    except Failed as error:
        return Requirement("state folder", False, error.message, "export STOKER_HOME=FOLDER")
    running = home.server()
    detail = f"{home.path}, " + (
        f"served at {running.url}" if running else "with no server running"
    )
    return Requirement("state folder", True, detail)


@click.command()
def start() -> None:
    """Start this user's server in the background, as any command about stacks would.

    \b
    Example:
      stoker start
    """
    home = Home()
    if running := home.server():
        say(f"A server is running at {running.url}.")
    background.ensure_running(home)


@click.command()
def stop() -> None:
    """End this user's server. Stacks stay as they are, and their servers keep running.

    \b
    Example:
      stoker stop
    """
    say("Stopped the server." if background.stop(Home()) else "No server is running.")
