"""`stoker serve`."""

from __future__ import annotations

import ipaddress
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

from stoker.cli.home import Home
from stoker.cli.printing import Failed, say
from stoker.cli.standing import environment_dir_option, plugin_dir_option, read_folder


def _address(ctx: click.Context, option: click.Parameter, text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise click.BadParameter("write HOST:PORT, such as 127.0.0.1:8004")
    return host.strip("[]"), int(port)


def _url(ctx: click.Context, option: click.Parameter, text: str | None) -> str | None:
    if text is not None and not (
        text.startswith(("http://", "https://")) and urlsplit(text).netloc
    ):
        raise click.BadParameter("write a URL, such as https://stoker.example.com")
    return text and text.rstrip("/")


def _ranges(ctx: click.Context, option: click.Parameter, texts: Sequence[str]) -> list[Any]:
    try:
        return [ipaddress.ip_network(text) for text in texts]
    except ValueError as error:
        raise click.BadParameter(f"{error}: write a range, such as 10.0.0.0/8") from None


@click.command()
@click.option(
    "--bind",
    metavar="HOST:PORT",
    default="127.0.0.1:8004",
    show_default=True,
    callback=_address,
    help="Where to listen. Port 0 takes any that is free.",
)
@click.option("--db", metavar="URL", help="The database.  [default: SQLite in the state folder]")
@click.option(
    "--auth",
    type=click.Choice(["token", "keystone", "none"]),
    default="token",
    show_default=True,
    help="token: the one in the state folder's file `token`. keystone: the users of --cloud. "
    "none: loopback only.",
)
@click.option(
    "--cloud",
    default="local",
    show_default=True,
    help="The cloud of new stacks: local, or an entry of clouds.yaml.",
)
@click.option("--public-url", callback=_url, help="Where clients reach it, if not at --bind.")
@click.option(
    "--allow-local-cloud", is_flag=True, help="Let Keystone's users run servers on this machine."
)
@click.option(
    "--allow-egress",
    metavar="CIDR",
    multiple=True,
    callback=_ranges,
    help="A private range that the hooks of Keystone's users may call. It can be repeated.",
)
@environment_dir_option
@plugin_dir_option
def serve(
    bind: tuple[str, int],
    db: str | None,
    auth: str,
    cloud: str,
    public_url: str | None,
    environment_dir: Path | None,
    plugin_dir: Path | None,
    **allowed: Any,
) -> None:
    """Run the server in the foreground. Its state is in $STOKER_HOME.

    \b
    Examples:
      stoker serve --bind 127.0.0.1:8004 --auth none
      stoker serve --bind 0.0.0.0:8004 --auth keystone --cloud service
    """
    if auth == "keystone" and cloud == "local":
        raise click.UsageError("--auth keystone needs --cloud, with an entry of clouds.yaml")
    for name in (name for name, given in allowed.items() if given and auth != "keystone"):
        raise click.UsageError(f"--{name.replace('_', '-')} is only for --auth keystone")
    home, standing = Home(), read_folder(environment_dir)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    with home.serving():
        from stoker.api import server

        def ready(url: str) -> None:
            home.announce(url)
            say(f"Serving at {url}, with state in {home.path}")

        token = home.token() if auth == "token" else None
        if token == "":
            raise Failed(f"{home.path / 'token'} is empty: remove it to get a new token")
        database = db or f"sqlite:///{home.path / 'stoker.db'}"
        try:
            server.serve(
                server.Settings(
                    home.path,
                    *bind,
                    database,
                    token,
                    cloud,
                    public_url,
                    auth == "keystone",
                    standing,
                    plugin_dir and plugin_dir.absolute(),
                    **allowed,
                ),
                ready,
            )
        except server.CannotServe as error:
            raise Failed(str(error)) from None
    sys.stderr.flush()
    os._exit(0)  # a call that hangs in a provider's thread must not keep the process
