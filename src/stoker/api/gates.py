"""Who may call a server that has one user: anyone on this machine, or whoever has its token."""

from __future__ import annotations

import hmac
import ipaddress
from dataclasses import dataclass
from typing import Protocol
from urllib.parse import urlsplit

from starlette.requests import Request

from stoker.api.errors import HttpError
from stoker.plugin.remote import Login

NO_TOKEN = "Authentication required: send the token in X-Auth-Token"
_OWN_SITE = ("none", "same-origin")


class Gate(Protocol):
    async def admit(self, request: Request) -> Login | None:
        """Return who is calling, or None on a server that has one user. Raises HttpError."""


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class OpenGate:
    async def admit(self, request: Request) -> None:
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

    async def admit(self, request: Request) -> None:
        given = request.headers.get("x-auth-token", "")
        if not hmac.compare_digest(given.encode("latin-1"), self.token.encode()):
            raise HttpError(401, NO_TOKEN)
