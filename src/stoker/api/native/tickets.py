"""Signing in to the dashboard."""

from __future__ import annotations

import hashlib
import secrets
import time
import uuid

from stoker.api.calls import Call
from stoker.api.errors import HttpError
from stoker.api.native import models
from stoker.api.operations import Sent
from stoker.store import documents
from stoker.store.documents import NO_PROJECT
from stoker.store.records import Document

_TICKET = "ticket"
_TICKET_SECONDS = 120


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
