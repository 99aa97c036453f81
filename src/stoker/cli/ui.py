"""`stoker ui`."""

from __future__ import annotations

import os
import sys
import webbrowser
from urllib.parse import quote

import click

from stoker.cli.client import Client, with_client
from stoker.cli.completion import stack_names
from stoker.cli.terminal import say


@click.command()
@click.argument("name", required=False, shell_complete=stack_names)
@click.option("--no-open", is_flag=True, help="Only print the link.")
@with_client
def ui(client: Client, name: str | None, no_open: bool) -> None:
    """Open the dashboard in a browser, at the list of stacks or at one.

    \b
    Example:
      stoker ui web
    """
    place = [client.project, *([client.call("GET", name)["id"]] if name else [])]
    ticket = client.call("POST", under="tickets")["ticket"]
    path = "/".join(quote(step, safe="") for step in place)
    click.echo(link := f"{client.url}/ui/#/{path}?ticket={ticket}")
    # With no screen, Python would start a text browser in this terminal.
    screen = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & set(os.environ)
    if no_open or not screen or not webbrowser.open(link):
        say("Open this link within two minutes. It signs you in, and works once.")
