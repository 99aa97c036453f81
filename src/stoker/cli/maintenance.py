"""`stoker maintenance`."""

from __future__ import annotations

import click

from stoker.cli.client import Client, with_client
from stoker.cli.terminal import json_option, print_json


@click.command()
@click.argument("switch", type=click.Choice(["on", "off"]), required=False)
@json_option
@with_client
def maintenance(client: Client, switch: str | None, as_json: bool) -> None:
    """Stop all repair, in every project, or let it go on. Only an admin may.

    Polling, propagation, scaling and users' own updates go on. With no argument, it says which
    is in force.

    \b
    Example:
      stoker maintenance on
    """
    method, body = ("PUT", {"on": switch == "on"}) if switch else ("GET", None)
    answer = client.send(method, "maintenance", body, {})
    if as_json:
        print_json(answer)
    elif answer["on"]:
        click.echo("Maintenance is on, so nothing is repaired. `stoker maintenance off` ends it.")
    else:
        click.echo("Maintenance is off.")
