"""The dashboard's files, and signing in to it. The page itself is a client of the API."""

from __future__ import annotations

import functools
import hashlib
import secrets
import time
import uuid
from pathlib import Path

from starlette.responses import Response

from stoker.api.calls import Call
from stoker.api.errors import HttpError
from stoker.api.native import models
from stoker.api.operations import Sent
from stoker.api.routing import Endpoint, reply
from stoker.store import documents
from stoker.store.documents import NO_PROJECT
from stoker.store.records import Document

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
_TICKET = "ticket"
_TICKET_SECONDS = 120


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


def issue_ticket(call: Call) -> models.Ticket:
    """Issue a ticket that stands for this request's token, once and for two minutes.

    A URL is kept in histories and seen in `ps`, so it holds the ticket and not the token.
    """
    ticket, now = secrets.token_urlsafe(32), time.time()
    body = {"token": call.headers.get("x-auth-token", "")}
    stored = Document(
        id=_id_of(ticket), project=NO_PROJECT, kind=_TICKET, created_at=now, body=body
    )
    with call.database.writing(None) as tx:
        documents.forget(tx, NO_PROJECT, _TICKET, before=now - _TICKET_SECONDS)
        tx.insert([stored])
    return models.Ticket(ticket)


def redeem_ticket(call: Call, body: Sent[models.SessionRequest]) -> models.Session:
    """Exchange a ticket for its token."""
    key = _id_of(body.read().ticket)
    with call.database.writing(key) as tx:
        if found := documents.get(tx, NO_PROJECT, _TICKET, key):
            tx.delete(Document, [key])
    if found is None or time.time() > found.created_at + _TICKET_SECONDS:
        raise HttpError(401, "This ticket has been used, or is too old: run `stoker ui` again.")
    return models.Session(found.body["token"])


def _id_of(ticket: str) -> str:
    return str(uuid.UUID(bytes=hashlib.sha256(ticket.encode()).digest()[:16]))


ENDPOINTS = [
    Endpoint("/ui", {"GET": lambda call: reply(None, 302, location="ui/")}, open=True),
    Endpoint("/ui/{file:path}", {"GET": file}, open=True),
]
