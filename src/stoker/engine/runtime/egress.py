"""The guard on every address that a template gives, and the HTTP client of hooks and sinks.

`Egress.addresses` is the only check. `post` calls it, and so does a resource type's client,
through `ctx.stoker.reach`. Each then connects to an address that it returned, and not to the name,
which may resolve to another address the next time.
"""

from __future__ import annotations

import asyncio
import functools
import ipaddress
import socket
import ssl
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import httpx

from stoker.hot.webhooks import is_forbidden
from stoker.plugin import Failure, Retry

_TIMEOUT = httpx.Timeout(60, connect=5)
_LONGEST_CALL = 70
_NAT64 = ipaddress.IPv6Network("64:ff9b::/96")


class Unreachable(Exception):
    """There was no answer. The message has no part of the URL, which may be secret."""


class Blocked(Failure):
    """The policy refuses one of a host's addresses. `reason` does not name the host."""

    def __init__(self, host: str, reason: str) -> None:
        super().__init__(f"{host} may not be called: {reason}")
        self.reason = reason


@dataclass(frozen=True)
class Egress:
    """Which addresses a template may have Stoker call."""

    public_only: bool = False
    """The templates are strangers', so what lies behind the server is out of their reach."""
    allowed: Sequence[ipaddress.IPv4Network | ipaddress.IPv6Network] = ()

    def addresses(self, host: str) -> list[str]:
        """Resolves the host, which blocks. Raises Retry if that fails, and Blocked."""
        try:
            found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            raise Retry(f"the name {host} cannot be resolved") from None
        addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
        for refusal in filter(None, map(self.refusal, addresses)):
            raise Blocked(host, refusal)
        return addresses

    def refusal(self, text: str) -> str | None:
        address = ipaddress.ip_address(text)
        address = _carried(address) or address
        if is_forbidden(str(address)):
            return "its address is link-local, multicast or one of cloud metadata"
        if self.public_only and not (address.is_global or any(address in n for n in self.allowed)):
            return "its address is loopback or private, and the operator has not allowed it"
        return None


def _carried(
    address: ipaddress.IPv4Address | ipaddress.IPv6Address,
) -> ipaddress.IPv4Address | None:
    """The IPv4 address that an IPv6 one leads to."""
    if address.version == 4:
        return None
    if address in _NAT64:
        return ipaddress.IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour


async def post(policy: Egress, url: str, content: bytes, headers: Mapping[str, str]) -> int:
    """The status. A redirect is not followed, and no proxy is used."""
    try:
        async with asyncio.timeout(_LONGEST_CALL):
            return await _post(policy, httpx.URL(url), content, headers)
    except (TimeoutError, httpx.TimeoutException):
        raise Unreachable("it timed out") from None
    except Blocked as error:
        raise Unreachable(error.reason) from None
    except Retry:
        raise Unreachable("its name cannot be resolved") from None
    except httpx.ConnectError as error:
        untrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
        why = "its certificate is not trusted" if untrusted else "it takes no connection"
        raise Unreachable(why) from None
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError) as error:
        raise Unreachable(f"the call failed ({type(error).__name__})") from None


async def _post(policy: Egress, url: httpx.URL, content: bytes, headers: Mapping[str, str]) -> int:
    name = url.raw_host.decode()
    addresses = await asyncio.to_thread(policy.addresses, name)
    async with httpx.AsyncClient(verify=_trust(), trust_env=False, timeout=_TIMEOUT) as client:
        while True:
            request = client.build_request(
                "POST",
                url.copy_with(host=addresses.pop(0)),
                content=content,
                headers={**headers, "Host": url.netloc.decode()},
                extensions={"sni_hostname": name},
            )
            try:
                response = await client.send(request, stream=True)
            except (httpx.ConnectError, httpx.ConnectTimeout):
                if not addresses:
                    raise
            else:
                await response.aclose()
                return response.status_code


@functools.cache
def _trust() -> ssl.SSLContext:
    return ssl.create_default_context()
