"""Calling an address that a template gave. It is checked after it is resolved."""

from __future__ import annotations

import asyncio
import functools
import socket
import ssl
from collections.abc import Mapping

import httpx

from stoker.hot.webhooks import is_forbidden

_TIMEOUT = httpx.Timeout(60, connect=5)
_LONGEST_CALL = 70


class Unreachable(Exception):
    """There was no answer. The message has no part of the URL, which may be secret."""


async def post(url: str, content: bytes, headers: Mapping[str, str]) -> int:
    """The status. A redirect is not followed, and no proxy is used."""
    try:
        async with asyncio.timeout(_LONGEST_CALL):
            return await _post(httpx.URL(url), content, headers)
    except (TimeoutError, httpx.TimeoutException):
        raise Unreachable("it timed out") from None
    except socket.gaierror:
        raise Unreachable("its name cannot be resolved") from None
    except httpx.ConnectError as error:
        untrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
        why = "its certificate is not trusted" if untrusted else "it takes no connection"
        raise Unreachable(why) from None
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError) as error:
        raise Unreachable(f"the call failed ({type(error).__name__})") from None


async def _post(url: httpx.URL, content: bytes, headers: Mapping[str, str]) -> int:
    name = url.raw_host.decode()
    found = await asyncio.get_running_loop().getaddrinfo(name, None, type=socket.SOCK_STREAM)
    addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
    if any(map(is_forbidden, addresses)):
        raise Unreachable("its address is link-local, multicast or one of cloud metadata")
    async with httpx.AsyncClient(verify=_trust(), trust_env=False, timeout=_TIMEOUT) as client:
        while True:
            # By the address that was checked, since the name may lead elsewhere the next time.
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
