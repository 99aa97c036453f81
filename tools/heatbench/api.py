"""Calling Heat's API."""

from __future__ import annotations

import json
import urllib.error
import urllib.request

from .cases import Json


class BenchError(Exception):
    """The server failed, was too slow, or gave a wrong answer."""


class Api:
    def __init__(self, endpoint: str, token: str, timeout: float) -> None:
        self.endpoint = endpoint.rstrip("/")
        self.timeout = timeout
        self.headers = {
            "Accept": "application/json",
            "Content-Type": "application/json",
            "X-Auth-Token": token,
        }
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def call(self, method: str, path: str, body: Json | None = None) -> Json:
        data = None if body is None else json.dumps(body).encode()
        url = self.endpoint + path
        request = urllib.request.Request(url, data, self.headers, method=method)
        try:
            with self.opener.open(request, timeout=self.timeout) as response:
                text = response.read()
        except urllib.error.HTTPError as error:
            detail = error.read()[:300].decode(errors="replace")
            raise BenchError(f"{method} {path}: {error.code} {detail}") from error
        except OSError as error:
            raise BenchError(f"{method} {path}: {error}") from error
        return dict(json.loads(text)) if text.startswith(b"{") else {}
