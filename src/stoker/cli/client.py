"""Talking to a server: the one at `--url`, or else this user's own."""

from __future__ import annotations

import functools
import json
import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

import click

from stoker.cli import transport
from stoker.cli.home import Home
from stoker.cli.terminal import Failed, print_reports, summary

if TYPE_CHECKING:
    from stoker.hot.diagnostics import Report
    from stoker.plugin.remote import Login, RemoteCloud

_RATE_LIMIT_TRIES = 30


class Unreachable(Failed):
    """The server gave no answer, or said that it is unavailable for now."""


class Missing(Failed):
    """The server has no such stack, or no such thing in it."""


_FAILURES = {404: Missing, **dict.fromkeys((429, 502, 503, 504), Unreachable)}


class Client:
    def __init__(
        self, url: str | None, project: str, os_cloud: str | None = None, patience: float = 600
    ) -> None:
        self.given_url, self.given_project = url, project
        self.os_cloud, self.patience = os_cloud, patience
        self.in_one_line = False
        """Put a template's errors in the exception, for a report, in place of printing them."""

    def of_project(self, project: str) -> Client:
        """For an admin who goes through many projects, and reports on each."""
        other = Client(self.url, project, self.os_cloud, self.patience)
        other._cloud, other.in_one_line = self._cloud, True
        return other

    @functools.cached_property
    def _cloud(self) -> RemoteCloud | None:
        return remote_cloud(self.os_cloud) if self.os_cloud else None

    @property
    def _login(self) -> Login | None:
        """Its token is renewed when it is about to expire, since a command may outlast one."""
        if self._cloud is None:
            return None
        from stoker.plugin import Failure, Retry

        try:
            return self._cloud.own_login()
        except (Failure, Retry) as error:
            raise Failed(str(error)) from None

    @property
    def project(self) -> str:
        return (
            self._login.project
            if self._login and self.given_project == "default"
            else self.given_project
        )

    @functools.cached_property
    def url(self) -> str:
        if self.given_url:
            return self.given_url.rstrip("/")
        if running := Home().server():
            return running.url
        from stoker.cli import background

        return background.ensure_running(Home()).url

    @property
    def token(self) -> str:
        return login.token if (login := self._login) else self._servers_token

    @functools.cached_property
    def _servers_token(self) -> str:
        """The user's own token goes only to the user's own server."""
        own = Home().server()
        if self.given_url is None or (own and own.url == self.url):
            return Home().token()
        return os.environ.get("STOKER_TOKEN", "")

    def call(
        self, method: str, *steps: str, body: Any = None, under: str = "stacks", **query: Any
    ) -> Any:
        """Call a route under the project's stacks."""
        path = "/".join(_quoted(step) for step in (self.project, under, *steps))
        return self.send(method, f"projects/{path}", body, query)

    def send(self, method: str, route: str, body: Any, query: dict[str, Any]) -> Any:
        texts = {k: str(v).lower() if type(v) is bool else v for k, v in query.items()}
        url = f"{self.url}/stoker/v1/{route}?{urlencode(texts, errors='replace')}".removesuffix("?")
        headers = {"X-Auth-Token": self.token, "Content-Type": "application/json"}
        content = b"" if body is None else json.dumps(body).encode()
        try:
            for _ in range(_RATE_LIMIT_TRIES):
                status, text = transport.send(method, url, headers, content, self.patience)
                if status != 429:
                    break
                time.sleep(1)
        except transport.NoAnswer as error:
            raise Unreachable(f"the server at {self.url} does not answer: {error}") from None
        failure = _FAILURES.get(status, Failed)
        try:
            answer = json.loads(text)
            if 200 <= status < 300:
                return answer
            refusal = dict(answer["error"])
        except (ValueError, KeyError, TypeError):
            raise failure(f"{self.url} answered {status}, and not as Stoker") from None
        if reports := read_reports(refusal):
            raise self.refusal(reports)
        if status == 401:
            raise Failed(
                f"{self.url} refuses the token: set STOKER_TOKEN to its token, or use --os-cloud"
            )
        raise failure(str(refusal.get("message")))

    def refusal(self, reports: list[Report]) -> Failed:
        if self.in_one_line:
            return Failed("; ".join(r.message for r in reports if r.severity == "error"))
        print_reports(reports)
        errors = [each for each in reports if each.severity == "error"]
        return Failed(f"it was refused because of {summary(errors)}, and nothing was changed")


def remote_cloud(name: str) -> RemoteCloud:
    """Open an entry of this user's clouds.yaml."""
    from stoker.plugin import CloudSettings, RemoteCloud
    from stoker.plugin.catalog import cloud_class

    folder = Home().path
    cloud = cloud_class(name)(CloudSettings(name, folder / "clouds" / name, "", folder))
    if not isinstance(cloud, RemoteCloud):
        raise Failed(f'"{name}" is not an entry of clouds.yaml')
    return cloud


def _quoted(step: str) -> str:
    if not step.strip(".") or "/" in step:
        raise Failed(f'"{step}" is not a name')
    return quote(step, safe="", errors="replace")


def read_reports(answer: dict[str, Any]) -> list[Report]:
    if not answer.get("diagnostics"):
        return []
    from stoker.hot.diagnostics import Report

    return [Report(**found) for found in answer["diagnostics"]]


def server_options(command: Callable[..., None]) -> Callable[..., None]:
    url = click.option(
        "--url",
        envvar="STOKER_URL",
        show_envvar=True,
        help="A server to use in place of your own. Its token goes in STOKER_TOKEN.",
    )
    project = click.option(
        "--project",
        envvar="STOKER_PROJECT",
        show_envvar=True,
        default="default",
        help="Whose stacks.",
    )
    os_cloud = click.option(
        "--os-cloud",
        envvar="STOKER_OS_CLOUD",
        show_envvar=True,
        help="Log in by this entry of clouds.yaml, for a --url that serves Keystone's users.",
    )
    return url(project(os_cloud(command)))


def with_client(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that choose a server, and pass a Client as the first argument."""

    @server_options
    @functools.wraps(command)
    def wrapped(url: str | None, project: str, os_cloud: str | None, **arguments: Any) -> None:
        command(Client(url, project, os_cloud), **arguments)

    return wrapped
