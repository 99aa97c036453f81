"""Sending a request to the server.

Importing an HTTP client takes longer than most commands do. So plain HTTP, which is what a user's
own server speaks, goes over a socket, and only TLS and its proxies need httpx.
"""

from __future__ import annotations

import functools
import socket
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from httptools import HttpParserError, HttpResponseParser

_CONNECT_SECONDS = 10


class NoAnswer(Exception):
    pass


class Answer(NamedTuple):
    status: int
    content: bytes


def send(method: str, url: str, headers: dict[str, str], content: bytes, seconds: float) -> Answer:
    """Raises NoAnswer."""
    try:
        at = urlsplit(url)
        if at.scheme != "http" or not at.hostname or at.username:
            return _by_httpx(method, url, headers, content, seconds)
        target = at.path + f"?{at.query}" * bool(at.query)
        fields = {"Host": at.netloc, "Content-Length": str(len(content)), **headers}
        lines = [f"{method} {target} HTTP/1.1", *(f"{k}: {v}" for k, v in fields.items())]
        if not all(line.isprintable() for line in lines):
            raise NoAnswer("its address or the token holds a control character")
        request = "\r\n".join([*lines, "Connection: close", "", ""]).encode("ascii") + content
        address = at.hostname.encode("ascii"), at.port or 80  # bytes need no IDNA codec
        with socket.create_connection(address, min(seconds, _CONNECT_SECONDS)) as server:  # type: ignore[arg-type]
            server.settimeout(seconds)
            return _exchange(server, request)
    except (OSError, ValueError, HttpParserError) as error:
        raise NoAnswer(str(error)) from None


class _Reader:
    """The parser calls these."""

    def __init__(self) -> None:
        self.chunks: list[bytes] = []
        self.on_body, self.complete = self.chunks.append, False
        self.has_length = False
        """If not, as from some proxies, the body ends with the connection."""

    def on_header(self, name: bytes, value: bytes) -> None:
        self.has_length |= name.lower() in (b"content-length", b"transfer-encoding")

    def on_message_complete(self) -> None:
        self.complete = True


def _exchange(server: socket.socket, request: bytes) -> Answer:
    unsent = None
    try:
        server.sendall(request)
    except (BrokenPipeError, ConnectionResetError) as error:  # it may have refused, and said why
        unsent = error
    reader: Any = _Reader()
    parser = HttpResponseParser(reader)
    while not reader.complete and (received := server.recv(2**18)):
        parser.feed_data(received)
    if not (reader.complete or (parser.get_status_code() and not reader.has_length)):
        raise unsent or ConnectionError("it closed the connection")
    return Answer(parser.get_status_code(), b"".join(reader.chunks))


def _by_httpx(
    method: str, url: str, headers: dict[str, str], content: bytes, seconds: float
) -> Answer:
    import httpx

    timeout = httpx.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS))
    try:
        answer = _client().request(method, url, headers=headers, content=content, timeout=timeout)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise NoAnswer(str(error)) from None
    return Answer(answer.status_code, answer.content)


@functools.cache
def _client() -> Any:
    import httpx

    return httpx.Client()
