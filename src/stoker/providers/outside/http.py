"""HTTP in which every connection, also after a redirect, is checked by the egress policy."""

from __future__ import annotations

import contextlib
import socket
import ssl
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import requests
import urllib3
from requests.adapters import HTTPAdapter

from stoker.plugin import Context, Failure, Retry

TIMEOUT = (5.0, 15.0)
_LARGEST_ANSWER = 32 * 2**20
_LONGEST_READ = 30.0


class Unreached(Retry):
    """The request certainly did not reach the service."""


def session(
    ctx: Context, *, by_operator: bool = False, tls: ssl.SSLContext | None = None
) -> requests.Session:
    made = requests.Session()
    made.trust_env, made.max_redirects = False, 5
    adapter = _Checked(lambda host: ctx.stoker.reach(host, by_operator=by_operator), tls)
    for scheme in ("http://", "https://"):
        made.mount(scheme, adapter)
    return made


def tls_context(ca: str | None, cert: str | None = None, key: str | None = None) -> ssl.SSLContext:
    """Make a TLS context from PEM texts. Without `ca`, the system's certificates are trusted."""
    try:
        context = ssl.create_default_context(cadata=ca or None)
        if cert:
            with tempfile.NamedTemporaryFile("w") as file:  # ssl reads a key from nowhere else
                file.write(f"{cert}\n{key or ''}\n")
                file.flush()
                context.load_cert_chain(file.name, password="")
    except (ssl.SSLError, ValueError):
        raise Failure("a certificate or a key is not valid PEM, or the two do not match") from None
    return context


@contextlib.contextmanager
def calling(service: str) -> Iterator[None]:
    """Turn HTTP errors into Failure or Retry. A URL may be secret, so no message shows it."""
    try:
        yield
    except requests.exceptions.SSLError as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise Failure(f"the certificate of {service} is not trusted") from None
        raise Retry(f"the TLS connection to {service} fails") from None
    except requests.TooManyRedirects:
        raise Failure(f"{service} redirects too often") from None
    except (
        requests.exceptions.InvalidHeader,
        requests.exceptions.InvalidURL,
        requests.exceptions.InvalidSchema,
        UnicodeError,
    ):
        raise Failure(f"a URL or a header for {service} is not valid") from None
    except requests.RequestException as error:
        if isinstance(
            getattr(next(iter(error.args), None), "reason", None),
            urllib3.exceptions.NewConnectionError,
        ):
            raise Unreached(f"{service} takes no connection") from None
        raise Retry(f"{service} does not answer") from None


def refusal(service: str, status: int) -> Failure | Retry:
    if status in (408, 429) or status >= 500:
        return Retry(f"{service} answers {status}")
    return Failure(
        f"{service} {'refuses the credentials' if status in (401, 403) else 'answers'} ({status})"
    )


class _Checked(HTTPAdapter):
    def __init__(self, reach: Callable[[str], Sequence[str]], tls: ssl.SSLContext | None) -> None:
        self._reach, self._tls = reach, tls
        super().__init__()

    def init_poolmanager(self, *args: Any, **more: Any) -> None:
        super().init_poolmanager(*args, **more)
        pools = {"http": urllib3.HTTPConnectionPool, "https": urllib3.HTTPSConnectionPool}
        self.poolmanager.pool_classes_by_scheme = {
            k: _pinned(v, self._reach) for k, v in pools.items()
        }

    def build_connection_pool_key_attributes(self, request: Any, *args: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, *args)
        if host["scheme"] == "https":
            self._tls = pool["ssl_context"] = self._tls or tls_context(None)
        return host, pool

    def cert_verify(self, *args: Any) -> None:
        """The context decides whom to trust, and not the bundle that requests brings."""

    def send(self, request: Any, *args: Any, **more: Any) -> requests.Response:
        more["timeout"] = more.get("timeout") or TIMEOUT
        response = super().send(request, *args, **more)
        content, deadline = bytearray(), time.monotonic() + _LONGEST_READ
        with response:
            try:  # not iter_content, which waits for a whole chunk however slowly it comes
                while chunk := response.raw.read1(1 << 14, decode_content=True):
                    content += chunk
                    if len(content) > _LARGEST_ANSWER or time.monotonic() > deadline:
                        raise Failure("the answer is too large, or too slow")
            except urllib3.exceptions.HTTPError as error:
                raise requests.ConnectionError(error) from None
        vars(response).update(_content=bytes(content), _content_consumed=True)
        return response


def _pinned(pool: Any, reach: Callable[[str], Sequence[str]]) -> Any:
    def connect(self: Any) -> socket.socket:
        """Connect to a checked address, since the name may resolve elsewhere the next time."""
        for address in reach(self.host):
            with contextlib.suppress(OSError):
                return socket.create_connection((address, self.port), TIMEOUT[0])
        raise urllib3.exceptions.NewConnectionError(self, "no address answers")

    connection = type("Connection", (pool.ConnectionCls,), {"_new_conn": connect})
    return type("Pool", (pool,), {"ConnectionCls": connection})
