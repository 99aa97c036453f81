"""The dashboard's files. The page itself is a client of the API."""

from __future__ import annotations

import functools
import hashlib
from pathlib import Path

from starlette.responses import Response

from stoker.api.calls import Call
from stoker.api.errors import HttpError
from stoker.api.routing import Endpoint, reply

_FOLDER = Path(__file__).parents[1] / "web"
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".txt": "text/plain",
}
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "referrer-policy": "same-origin",
    "cache-control": "no-cache",
}


@functools.cache
def _files() -> dict[str, Path]:
    found = (path for path in _FOLDER.rglob("*") if path.suffix in _TYPES)
    return {str(path.relative_to(_FOLDER)): path for path in found}


def file(call: Call) -> Response:
    path = _files().get(call.path["file"] or "index.html")
    if path is None:
        raise HttpError(404, "The dashboard has no such file.")
    content = path.read_bytes()
    headers = _HEADERS | {"etag": f'"{hashlib.sha256(content).hexdigest()[:32]}"'}
    if call.headers.get("if-none-match") == headers["etag"]:
        return Response(status_code=304, headers=headers)
    return Response(content, headers=headers, media_type=_TYPES[path.suffix])


ENDPOINTS = [
    Endpoint("/ui", {"GET": lambda call: reply(None, 302, location="ui/")}, open=True),
    Endpoint("/ui/{file:path}", {"GET": file}, open=True),
]
