"""Who may call: anyone on this machine, whoever has the server's token, or Keystone's users."""

from __future__ import annotations

import hmac
import ipaddress
from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from stoker.api.errors import HttpError
from stoker.plugin import Failure, Retry
from stoker.plugin.remote import Login, RemoteCloud

Role: TypeAlias = Literal["reader", "member", "admin"]

_NO_TOKEN = "Authentication required: send the token in X-Auth-Token"
_OWN_SITE = ("none", "same-origin")
_MEMBERS = {"member", "_member_", "admin"}
_ENOUGH = {"reader": {"reader", *_MEMBERS}, "member": _MEMBERS, "admin": set()}
"""The roles that satisfy each need within a project. Only the cloud's admin may do more."""


class Gate(Protocol):
    async def admit(self, request: Request, role: Role) -> Login | None:
        """Return who is calling, or None on a server that has one user. Raises HttpError."""


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class OpenGate:
    async def admit(self, request: Request, role: Role) -> None:
        # With no token to ask for, no web page but the dashboard may get in.
        try:
            host = urlsplit("//" + request.headers.get("host", "localhost")).hostname
        except ValueError:
            host = None
        own = f"{request.url.scheme}://{request.headers.get('host')}" if is_loopback(host) else None
        site = request.headers.get("sec-fetch-site", "none")
        if not own or request.headers.get("origin", own) != own or site not in _OWN_SITE:
            raise HttpError(403, "With --auth none, only programs on this machine are served")


@dataclass(frozen=True)
class TokenGate:
    token: str

    async def admit(self, request: Request, role: Role) -> None:
        given = request.headers.get("x-auth-token", "")
        if not hmac.compare_digest(given.encode("latin-1"), self.token.encode()):
            raise HttpError(401, _NO_TOKEN)


@dataclass(frozen=True)
class KeystoneGate:
    cloud: RemoteCloud

    async def admit(self, request: Request, role: Role) -> Login:
        token = request.headers.get("x-auth-token", "")
        try:
            login = await run_in_threadpool(self.cloud.identify, token) if token else None
        except (Failure, Retry) as error:
            raise HttpError(503, f"The token cannot be checked: {error}") from None
        if login is None:
            raise HttpError(401, f"{_NO_TOKEN}: one from Keystone, scoped to a project")
        if login.is_admin:
            return login
        if request.path_params.get("project", login.project) != login.project:
            raise HttpError(403, "The token is not for the project in this URL.", "Forbidden")
        if login.roles.isdisjoint(_ENOUGH[role]):
            raise HttpError(403, f"This needs the role {role}.", "Forbidden")
        return login
