"""What a service's errors mean: try again, or give up."""

from __future__ import annotations

import json
import re
from typing import Any

from stoker.plugin import Failure, Retry

PATIENCE = 45.0
"""Seconds for what usually clears up by itself, such as a port that a dying server holds."""

_SERVER_ERROR_PATIENCE = 20.0
_LONGEST_RETRY_AFTER = 300.0
_CHANGING = re.compile(r"immutable|PENDING_|task_state|ConcurrentUpdate|is being deleted")
_IN_USE = re.compile(r"in ?use|ExternalGatewayForFloatingIPNotFound", re.IGNORECASE)
_QUOTA = re.compile(r"quota|over_?limit|LimitExceeded", re.IGNORECASE)
_TEXT_KEYS = ("message", "faultstring", "description")


class Busy(Retry):
    """Call the action again. With `patience`, it fails once this has lasted that many seconds."""

    def __init__(
        self, reason: str = "", seconds: float | None = None, patience: float | None = None
    ) -> None:
        super().__init__(reason)
        self.seconds, self.patience = seconds, patience


class NoAnswer(Busy):
    """The service may have done what it was asked."""


class Refusal(Failure):
    """The service has not done what it was asked."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class BadCredentials(Failure):
    def __init__(self, cloud: str, why: object) -> None:
        super().__init__(f"the credentials for the cloud {cloud} fail: {why}")


def classify(service: str, status: int, text: str, retry_after: str) -> Busy | Refusal:
    said = _message(text) or f"the status {status}"
    message = f"{service}: {said}"
    wait = min(int(retry_after), _LONGEST_RETRY_AFTER) if retry_after.isdecimal() else None
    if status in (403, 409, 413) and _QUOTA.search(text):
        return Refusal(f"{service}: over the quota: {said}", status)
    if status == 429:
        return Busy(f"{service} limits the rate of requests", wait)
    if status in (502, 503, 504):
        return NoAnswer(f"{service} is not available ({status})", wait)
    if status >= 500 and status != 501:
        return NoAnswer(message, 2, _SERVER_ERROR_PATIENCE)
    if status == 409 and _CHANGING.search(text):
        return Busy(f"{service} is busy with another change")
    if status in (404, 409) and _IN_USE.search(text):
        return Busy(message, 1, PATIENCE)
    return Refusal(message, status)


def _message(text: str) -> str:
    """Each service wraps its text in its own way, and a proxy sends a page."""
    try:
        found = _text_in(json.loads(text))
    except (ValueError, RecursionError):
        found = re.sub(r"<[^>]*>", " ", text[:4000])
    return " ".join(found.split())[:1000]


def _text_in(body: Any) -> str:
    if type(body) is list:
        return "; ".join(filter(None, map(_text_in, body)))
    if type(body) is not dict:
        return ""
    own = next((body[key] for key in _TEXT_KEYS if body.get(key) and type(body[key]) is str), "")
    return own or _text_in(list(body.values())) or str(body.get("type", ""))
