"""Talking to a server: the one at `--url`, or else this user's own."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import click
import httpx

from stoker.cli import background
from stoker.cli.home import Home
from stoker.cli.printing import Failed, print_reports, summary
from stoker.hot.diagnostics import Report


class Unreachable(Failed):
    """The server gave no answer."""


@dataclass
class Client:
    given_url: str | None
    project: str

    @functools.cached_property
    def url(self) -> str:
        return (self.given_url or background.ensure_running(Home()).url).rstrip("/")

    @functools.cached_property
    def token(self) -> str:
        """This user's own token goes to this user's own server, and to no other."""
        own = Home().server()
        if self.given_url is None or (own and own.url == self.url):
            return Home().token()
        return os.environ.get("STOKER_TOKEN", "")

    @functools.cached_property
    def _http(self) -> httpx.Client:
        secure = self.url.startswith("https:")  # loading the certificates takes a while
        timeout = httpx.Timeout(600, connect=10)
        return httpx.Client(timeout=timeout, verify=secure, trust_env=secure)

    def call(self, method: str, *steps: str, body: Any = None, **query: Any) -> Any:
        """A route under the project's stacks."""
        path = "/".join(_quoted(step) for step in (self.project, "stacks", *steps))
        url, headers = f"{self.url}/stoker/v1/projects/{path}", {"X-Auth-Token": self.token}
        try:
            response = self._http.request(method, url, json=body, params=query, headers=headers)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise Unreachable(f"the server at {self.url} does not answer: {error}") from None
        try:
            answer = response.json()
            if response.is_success:
                return answer
            refusal = dict(answer["error"])
        except (ValueError, KeyError, TypeError):
            raise Failed(f"{self.url} answered {response.status_code}, and not as Stoker") from None
        if reports := read_reports(refusal):
            print_reports(reports)
            raise Failed(f"nothing was changed, because of {summary(reports)}")
        if response.status_code == 401:
            raise Failed(f"{self.url} refuses the token: set STOKER_TOKEN to its token")
        raise Failed(str(refusal.get("message")))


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
    return url(project(command))


def with_client(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--url` and `--project`, and pass a Client as the first argument."""

    @server_options
    @functools.wraps(command)
    def wrapped(url: str | None, project: str, **arguments: Any) -> None:
        command(Client(url, project), **arguments)

    return wrapped
