"""`stoker serve`."""

from __future__ import annotations

import contextlib
import dataclasses
import ipaddress
import logging
import math
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

from stoker.cli.bundles import FILE
from stoker.cli.home import Home
from stoker.cli.operator_folders import environment_dir_option, plugin_dir_option, read_folder
from stoker.cli.settings import database_options, database_place, setting
from stoker.cli.terminal import Failed, say
from stoker.hot import limits


def _address(ctx: click.Context, option: click.Parameter, text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise click.BadParameter("write HOST:PORT, such as 127.0.0.1:8004")
    return host.strip("[]"), int(port)


def _addresses(ctx: click.Context, option: click.Parameter, texts: Sequence[str]) -> list[Any]:
    return [_address(ctx, option, text) for text in texts]


def _prefixes(ctx: click.Context, option: click.Parameter, texts: Sequence[str]) -> list[str]:
    for text in texts:
        if not re.fullmatch(r"(?!/(v1|stoker|ui|metrics)(/|$))(/[\w.~-]+)+/?", text, re.ASCII):
            raise click.BadParameter("write a path that no route starts with, such as /heat-api")
    return [text.rstrip("/") for text in texts]


def _url(ctx: click.Context, option: click.Parameter, text: str | None) -> str | None:
    with contextlib.suppress(ValueError):
        if text is None or (text.startswith(("http://", "https://")) and urlsplit(text).netloc):
            return text and text.rstrip("/")
    raise click.BadParameter("write a URL, such as https://stoker.example.com")


def _ranges(ctx: click.Context, option: click.Parameter, texts: Sequence[str]) -> list[Any]:
    try:
        return [ipaddress.ip_network(text) for text in texts]
    except ValueError as error:
        raise click.BadParameter(f"{error}: write a range, such as 10.0.0.0/8") from None


def _egress(ctx: click.Context, option: click.Parameter, texts: Sequence[str]) -> Any:
    """None, "internet", or a list of ranges."""
    words = " ".join(texts).replace(",", " ").split()
    if words in ([], ["off"], ["internet"]):
        return "internet" if words == ["internet"] else None
    try:
        return [str(ipaddress.IPv4Network(word)) for word in words]
    except ValueError as error:
        raise click.BadParameter(
            f"{error}: write off, internet, or IPv4 ranges such as 10.0.0.0/8"
        ) from None


def _finite(ctx: click.Context, option: click.Parameter, number: float) -> float:
    if not math.isfinite(number):
        raise click.BadParameter(f"write a number of {str(option.metavar).lower()}")
    return number


_DAYS: dict[str, Any] = {"metavar": "DAYS", "type": click.FloatRange(0), "callback": _finite}


@click.command(context_settings={"show_default": True})
@setting(
    "--bind",
    metavar="HOST:PORT",
    default="127.0.0.1:8004",
    callback=_address,
    help="Where to listen. Port 0 takes any that is free.",
)
@setting(
    "--extra-bind",
    metavar="HOST:PORT",
    multiple=True,
    callback=_addresses,
    help="Listen here too, such as on a port that was Heat's. It can be repeated.",
)
@setting(
    "--path-prefix",
    metavar="/PATH",
    multiple=True,
    callback=_prefixes,
    help="Serve each route under this too, such as /heat-api. It can be repeated.",
)
@setting("--public-url", callback=_url, help="Where clients reach it, if not at --bind.")
@setting("--tls-cert", type=FILE, help="Serve HTTPS, with this certificate and its chain.")
@setting("--tls-key", type=FILE, help="The certificate's key, if it is not in the same file.")
@database_options
@setting(
    "--auth",
    type=click.Choice(["token", "keystone", "none"]),
    default="token",
    help="token: the one in the state folder's file `token`. keystone: the users of --cloud. "
    "none: loopback only.",
)
@setting(
    "--cloud", default="local", help="The cloud of new stacks: local, or an entry of clouds.yaml."
)
@setting(
    "--policy-file",
    type=FILE,
    help="Rules for oslo.policy, under Heat's names, in place of the defaults.",
)
@setting(
    "--stack-domain-cloud",
    metavar="NAME",
    help="The entry of clouds.yaml that removes Heat's stack users.  [default: --cloud]",
)
@setting(
    "--allow-local-cloud", is_flag=True, help="Let Keystone's users run servers on this machine."
)
@setting(
    "--allow-egress",
    metavar="CIDR",
    multiple=True,
    callback=_ranges,
    help="A private range that the hooks of Keystone's users may call. It can be repeated.",
)
@setting(
    "--local-egress",
    metavar="off|internet|CIDR",
    multiple=True,
    callback=_egress,
    help="Where the local cloud's servers may go. internet leaves out this machine and private "
    "ranges. A CIDR can be repeated.  [default: off]",
)
@setting(
    "--local-memory",
    metavar="MB",
    type=click.IntRange(64, 1 << 30),
    help="What each server of the local cloud may use.  [default: a quarter of the machine's]",
)
@environment_dir_option
@plugin_dir_option
@setting("--keep-events", default=90.0, help="How long an event is kept.", **_DAYS)
@setting("--keep-deleted", default=30.0, help="How long a deleted stack is kept.", **_DAYS)
@setting(
    "--repair-rate",
    type=click.IntRange(1),
    default=10,
    show_default=True,
    metavar="N",
    help="How many repairs a minute may interrupt or delete something.",
)
@setting(
    "--max-stacks-per-project",
    metavar="N",
    type=click.IntRange(1),
    help="Nested stacks are not counted.  [default: no limit]",
)
@setting(
    "--max-resources-per-stack",
    metavar="N",
    type=click.IntRange(1, limits.RESOURCES),
    default=limits.RESOURCES,
    help="All that is nested in it is counted.",
)
@setting(
    "--max-requests-per-second",
    metavar="N",
    type=click.IntRange(1),
    help="From each project, to this server.  [default: no limit]",
)
@setting(
    "--min-interval",
    metavar="SECONDS",
    type=click.FloatRange(0, 86400),
    default=0.1,
    callback=_finite,
    help="The shortest time between two polls of a resource for drift.",
)
@setting("--log-format", type=click.Choice(["text", "json"]), default="text", help="Of each line.")
@setting(
    "--log-level",
    type=click.Choice(["error", "warning", "info"]),
    help="info adds each request and operation.  [default: warning, and info for json]",
)
def serve(
    db: str | None,
    key_file: Path | None,
    auth: str,
    environment_dir: Path | None,
    plugin_dir: Path | None,
    log_level: str | None,
    max_resources_per_stack: int,
    min_interval: float,
    **given: Any,
) -> None:
    """Run the server in the foreground. Its state is in $STOKER_HOME.

    \b
    Examples:
      stoker serve --bind 127.0.0.1:8004 --auth none
      stoker serve --bind 0.0.0.0:8004 --auth keystone --cloud service
      stoker serve --config /etc/stoker/config.toml
    """
    _check_together(auth, given)
    home, as_json = Home(), given["log_format"] == "json"
    operator_settings = dataclasses.replace(
        read_folder(environment_dir),
        most_resources=max_resources_per_stack,
        shortest_interval=min_interval,
    )
    with home.serving():
        from stoker.api import server

        def ready(url: str) -> None:
            home.announce(url)
            tell = logging.getLogger(__name__).info if as_json else say
            tell(f"Serving at {url}, with state in {home.path}")

        token = home.token() if auth == "token" else None
        if token == "":
            raise Failed(f"{home.path / 'token'} is empty: remove it to get a new token")
        database_url, key_file = database_place(db, key_file)
        settings = server.Settings(
            home=home.path,
            database_url=database_url,
            key_file=key_file,
            token=token,
            keystone=auth == "keystone",
            operator_settings=operator_settings,
            plugin_dir=plugin_dir and plugin_dir.absolute(),
            log_level=log_level or ("info" if as_json else "warning"),
            **given,
        )
        try:
            server.serve(settings, ready)
        except server.CannotServe as error:
            raise Failed(str(error)) from None
    sys.stderr.flush()
    os._exit(0)  # a call that hangs in a provider's thread must not keep the process


def _check_together(auth: str, given: dict[str, Any]) -> None:
    if auth == "keystone" and given["cloud"] == "local":
        raise click.UsageError("--auth keystone needs --cloud, with an entry of clouds.yaml")
    for name in ("allow_local_cloud", "allow_egress", "policy_file", "stack_domain_cloud"):
        if given[name] and auth != "keystone":
            raise click.UsageError(f"--{name.replace('_', '-')} is only for --auth keystone")
    if given["tls_key"] and not given["tls_cert"]:
        raise click.UsageError("--tls-key needs --tls-cert")
