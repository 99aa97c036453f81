"""Talking to a server: the one at `--url`, or else this user's own."""

from __future__ import annotations

import copy
import functools
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import click
import httpx

from stoker.cli import background
from stoker.cli.home import Home
from stoker.cli.terminal import Failed, print_reports, summary
from stoker.hot.diagnostics import Report
from stoker.plugin import CloudSettings, Failure, Retry
from stoker.plugin.catalog import cloud_class
from stoker.plugin.remote import Login, RemoteCloud

_RATE_LIMIT_TRIES = 30


class Unreachable(Failed):
    """The server gave no answer, or said that it is unavailable for now."""


@dataclass
class Client:
    given_url: str | None
    given_project: str
    os_cloud: str | None = None
    patience: float = 600
    in_one_line: bool = False
    """Put a template's errors in the exception, for a report, in place of printing them."""

    def of_project(self, project: str) -> Client:
        """For an admin who goes through many projects, and reports on each."""
        other = copy.copy(self)
        other.given_project, other.in_one_line = project, True
        return other

    @functools.cached_property
    def _cloud(self) -> RemoteCloud | None:
        return remote_cloud(self.os_cloud) if self.os_cloud else None

    @property
    def _login(self) -> Login | None:
        """Its token is renewed when it is about to expire, since a command may outlast one."""
        try:
            return self._cloud.own_login() if self._cloud else None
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
        return (self.given_url or background.ensure_running(Home()).url).rstrip("/")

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

    @functools.cached_property
    def _http(self) -> httpx.Client:
        secure = self.url.startswith("https:")  # loading the certificates takes a while
        timeout = httpx.Timeout(self.patience, connect=min(self.patience, 10))
        return httpx.Client(timeout=timeout, verify=secure, trust_env=secure)

    def call(
        self, method: str, *steps: str, body: Any = None, under: str = "stacks", **query: Any
    ) -> Any:
        """Call a route under the project's stacks."""
        path = "/".join(_quoted(step) for step in (self.project, under, *steps))
        return self.send(method, f"projects/{path}", body, query)

    def send(self, method: str, route: str, body: Any, query: dict[str, Any]) -> Any:
        url, headers = f"{self.url}/stoker/v1/{route}", {"X-Auth-Token": self.token}
        try:
            for _ in range(_RATE_LIMIT_TRIES):
                response = self._http.request(method, url, json=body, params=query, headers=headers)
                if response.status_code != 429:
                    break
                time.sleep(1)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise Unreachable(f"the server at {self.url} does not answer: {error}") from None
        failure = Unreachable if response.status_code in (429, 502, 503, 504) else Failed
        try:
            answer = response.json()
            if response.is_success:
                return answer
            refusal = dict(answer["error"])
        except (ValueError, KeyError, TypeError):
            raise failure(
                f"{self.url} answered {response.status_code}, and not as Stoker"
            ) from None
        if reports := read_reports(refusal):
            raise self.refusal(reports)
        if response.status_code == 401:
            raise Failed(
                f"{self.url} refuses the token: set STOKER_TOKEN to its token, or use --os-cloud"
            )
        raise failure(str(refusal.get("message")))

    def refusal(self, reports: list[Report]) -> Failed:
        if self.in_one_line:
            return Failed("; ".join(r.message for r in reports if r.severity == "error"))
        print_reports(reports)
        return Failed(f"nothing was changed, because of {summary(reports)}")


def remote_cloud(name: str) -> RemoteCloud:
    """Open an entry of this user's clouds.yaml."""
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
    return [Report(**found) for found in answer.get("diagnostics", ())]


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
