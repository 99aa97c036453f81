"""What a service's errors mean: try again, or give up."""

from __future__ import annotations

import contextlib
import functools
import json
import operator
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
_OWN_404 = {
    "Aodh": ("error_message.faultstring",),
    "Barbican": ("description",),
    "Cinder": ("itemNotFound.message",),
    "Designate": ("type",),
    "Glance": ("message",),
    "Heat": ("error.message",),
    "Keystone": ("error.message",),
    "Neutron": ("NeutronError.message",),
    "Nova": ("itemNotFound.message",),
    "Octavia": ("faultstring", "description"),
}
"""Where in the body of a 404 each service says what it lacks."""
_NOT_IN_BARBICAN = re.compile(r"(Secret|Secrets container|Order) not found\.")
_NO_ROUTE = re.compile(r"\W*((the )?resource (could )?|404 )?not.(be )?found", re.IGNORECASE)
"""What a web framework says when no code of the service has run."""


class Busy(Retry):
    """Call the action again. With `patience`, it fails once this has lasted that many seconds."""

    def __init__(
        self, reason: str = "", seconds: float | None = None, patience: float | None = None
    ) -> None:
        super().__init__(reason)
        self.seconds, self.patience = seconds, patience


class Changing(Busy):
    """The thing, or what it is a part of, takes no change in its present state."""


class NoAnswer(Busy):
    """The service may have done what it was asked."""


class Misrouted(NoAnswer):
    """A 404 from a proxy, another service or a wrong route. It says nothing about the thing."""

    def __init__(self, service: str, said: str) -> None:
        super().__init__(f"the answer 404 is not {service}'s own, so nothing is gone: {said[:120]}")


class NoRoute(Busy):
    """Neutron lacks the extension, or its policy hides the thing. That too is no absence."""


class Refusal(Failure):
    """The service has not done what it was asked."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Missing(Refusal):
    """The service's own 404."""

    def __init__(self, service: str, said: str, word: str) -> None:
        super().__init__(f"{service}: {said}", 404)
        self.service, self.said, self._word = service, said, word

    def is_about(self, *keys: str) -> bool:
        """Whether one of these ids is what it lacks. Some name only the kind of thing."""
        if self.service == "Swift":
            return True
        if self.service == "Barbican":
            return bool(_NOT_IN_BARBICAN.fullmatch(self._word))
        if self.service == "Designate":
            return self._word in ("zone_not_found", "recordset_not_found")
        # After a slash, it is only a path that someone quotes back.
        names = (rf"(?<![\w/]){re.escape(' '.join(key.split()))}(?!\w)" for key in keys)
        return any(re.search(name, self.said, re.IGNORECASE) for name in names)


class NoService(Failure):
    """The catalog has no such service in the region."""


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
        return Changing(f"{service} is busy with another change")
    word = _own_word(service, text) if status == 404 else ""
    if status == 404 and (not word or _NO_ROUTE.match(word)):
        if word and service == "Neutron":
            return NoRoute("Neutron has no such route, or its policy hides it", 2, PATIENCE)
        return Misrouted(service, said)
    if status in (404, 409) and _IN_USE.search(text):
        return Busy(message, 1, PATIENCE)
    return Missing(service, said, word) if word else Refusal(message, status)


def _own_word(service: str, text: str) -> str:
    for path in _OWN_404.get(service, ()):
        with contextlib.suppress(ValueError, RecursionError, LookupError, TypeError):
            found = functools.reduce(operator.getitem, path.split("."), json.loads(text))
            if found and type(found) is str and (path != "type" or found.endswith("_not_found")):
                return found
    return ""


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
