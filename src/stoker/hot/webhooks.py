"""`hooks` and `event_sinks`: the addresses that Stoker calls."""

from __future__ import annotations

import base64
import ipaddress
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

from stoker.hot.constraints import AllowedValues, Range
from stoker.hot.diagnostics import Diagnostic, Place
from stoker.hot.properties import Mistake, Property, check_properties
from stoker.hot.registry import HOOKS
from stoker.hot.suggestions import did_you_mean
from stoker.hot.values import Unknown, conceal, kind_of, marks, reveal, show, unwrap

MEMBERS = "members"
_SECRET = Property("string", secret=True)
HOOK = {
    "events": Property("list", required=True),
    "scope": Property("string", default="self", constraints=(AllowedValues(["self", MEMBERS]),)),
    "url": Property("string", required=True),
    "secret": _SECRET,
    "timeout": Property("number", default=300, constraints=(Range(0.1, 366 * 86400),)),
    "on_timeout": Property(
        "string", default="fail", constraints=(AllowedValues(["fail", "continue"]),)
    ),
}
_SINK = {
    "type": Property("string", required=True, constraints=(AllowedValues(["webhook"]),)),
    "target": Property("string", required=True),
    "secret": _SECRET,
}
_METADATA_V6 = ipaddress.ip_address("fd00:ec2::254")

Checked = tuple[list[dict[str, Any]], list[Diagnostic]]


def check_hooks(value: Any, place: Place) -> Checked:
    """Return the entries that are valid and wholly known, and the mistakes in the others."""
    return _check_list(value, place, HOOK, "a hook")


def check_sinks(value: Any, place: Place) -> Checked:
    return _check_list(value, place, _SINK, "an event sink")


def is_forbidden(host: str) -> bool:
    """Whether no template may have Stoker call this IP address. It is False for a host name."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_link_local or address.is_multicast or address == _METADATA_V6


def _check_list(value: Any, place: Place, schema: Mapping[str, Property], what: str) -> Checked:
    entries = unwrap(value)
    if entries is None or type(entries) is Unknown:
        return [], []
    if type(entries) is not list:
        message = f'"{place.path[-1]}" must be a list, not {kind_of(entries)}'
        return [], [Diagnostic(message, place, 'put a "-" before each entry')]
    found, problems = [], []
    for index, entry in enumerate(entries if entries is value else map(conceal, entries)):
        if type(entry) is Unknown:
            continue
        checked, mistakes = _check_entry(entry, schema, what)
        for mistake in mistakes:
            at = (place.key if mistake.at_key else place.at)(index, *mistake.path)
            private = type(unwrap(entry)) is dict and "secret" in mistake.path
            problems.append(Diagnostic(mistake.message, at, mistake.hint, private=private))
        if not mistakes and not marks(checked).unknown:
            found.append(checked)
    return found, problems


def _check_entry(
    entry: Any, schema: Mapping[str, Property], what: str
) -> tuple[dict[str, Any], list[Mistake]]:
    given = unwrap(entry)
    if type(given) is not dict:
        return {}, [Mistake((), f"{what} must be a map, not {kind_of(given)}")]
    given = given if given is entry else {key: conceal(item) for key, item in given.items()}
    checked, mistakes = check_properties(schema, given, what)
    return checked, [*mistakes, *_further_mistakes(checked)]


def _further_mistakes(entry: Mapping[str, Any]) -> Iterator[Mistake]:
    plain = reveal(dict(entry))
    for key in ("url", "target"):
        if type(plain.get(key)) is str and (fault := _url_fault(plain[key])):
            yield Mistake((key,), f"{show(entry[key])} {fault}")
    if plain.get("events") == []:
        yield Mistake(("events",), "a hook needs an event", "choose from " + ", ".join(HOOKS))
    for index, event in enumerate(plain["events"] if type(plain.get("events")) is list else ()):
        if type(event) is not Unknown and event not in HOOKS:
            hint = did_you_mean(str(event), HOOKS)
            yield Mistake(("events", index), f"Invalid hook type {show(event)}", hint)
    if type(plain.get("secret")) is str and plain["secret"] and not _is_key(plain["secret"]):
        hint = 'make one with: echo "whsec_$(head -c 24 /dev/urandom | base64)"'
        yield Mistake(("secret",), "a secret is base64, with or without whsec_ before it", hint)


def _url_fault(url: str) -> str | None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not url.isprintable() or " " in url:
        return "is not an http or https URL"
    if is_forbidden(parts.hostname or ""):
        return "is a link-local, multicast or metadata address, which Stoker never calls"
    return None


def _is_key(secret: str) -> bool:
    """Whether the Standard Webhooks libraries can read this secret."""
    try:
        return bool(base64.b64decode(secret.removeprefix("whsec_") + "=="))
    except ValueError:
        return False
