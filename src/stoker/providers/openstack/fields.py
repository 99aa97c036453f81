"""How a property reaches the real thing, and is read back from it."""

from __future__ import annotations

import ipaddress
import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from stoker.providers.openstack.kinds import Kind, Real
from stoker.providers.openstack.site import Site

UNREAD: Any = object()
_KEPT: Any = object()
_MAC = re.compile(r"([0-9a-f]{2}[:-]){5}[0-9a-f]{2}", re.IGNORECASE)


@dataclass(frozen=True)
class Field:
    """A field of the body. This is what a property is, unless its type says otherwise."""

    to: str = ""
    """Its name in the API, if not the property's."""
    unset: Any = field(default=_KEPT, kw_only=True)
    """What to send when the property is removed."""
    readable: bool = field(default=True, kw_only=True)

    def write(self, site: Site, name: str, value: Any) -> Mapping[str, Any]:
        return {self.to or name: value}

    def clear(self, site: Site, name: str) -> Mapping[str, Any]:
        return {} if self.unset is _KEPT else {self.to or name: self.unset}

    def read(self, site: Site, name: str, real: Real, desired: Any) -> Any:
        """In the template's spelling, wherever that means the same."""
        value = real.get(self.to or name, UNREAD) if self.readable else UNREAD
        return value if value is UNREAD else respelled(value, desired)

    def apply(self, site: Site, kind: Kind, real: Real, desired: Any, old: Any) -> None:
        """Requests of its own, once the thing exists. They must be safe to repeat."""


@dataclass(frozen=True)
class Apart(Field):
    """It is not in the body."""

    def write(self, site: Site, name: str, value: Any) -> Mapping[str, Any]:
        return {}

    def read(self, site: Site, name: str, real: Real, desired: Any) -> Any:
        return UNREAD


@dataclass(frozen=True, kw_only=True)
class Ref(Field):
    """The name or the id of something, or a list of them."""

    of: Kind

    def write(self, site: Site, name: str, value: Any) -> Mapping[str, Any]:
        if type(value) is list:
            return {
                self.to or name: list(dict.fromkeys(site.id_of(self.of, v) for v in value if v))
            }
        return {self.to or name: site.id_of(self.of, value)}

    def read(self, site: Site, name: str, real: Real, desired: Any) -> Any:
        value = real.get(self.to or name, UNREAD) if self.readable else UNREAD
        if type(value) is list:
            return spelled_as(site, self.of, value, desired)
        return desired if value is not UNREAD and site.means(self.of, desired, value) else value


@dataclass(frozen=True)
class Spread(Field):
    """A map of more fields."""

    def write(self, site: Site, name: str, value: Any) -> Mapping[str, Any]:
        return dict(value)

    def read(self, site: Site, name: str, real: Real, desired: Any) -> Any:
        return {key: respelled(real.get(key, value), value) for key, value in desired.items()}


@dataclass(frozen=True)
class Tags(Apart):
    """Others' tags are no drift, and stay."""

    in_body: bool = field(default=False, kw_only=True)
    """They have no URL of their own."""

    def read(self, site: Site, name: str, real: Real, desired: Any) -> Any:
        return [tag for tag in desired if "tags" not in real or str(tag) in real["tags"]]

    def apply(self, site: Site, kind: Kind, real: Real, desired: Any, old: Any) -> None:
        present = set(real.get("tags", ()))
        tags = (present - set(old or ())) | set(map(str, desired or ()))
        if tags != present and self.in_body:
            site.change(kind, site.id, {"tags": sorted(tags)})
        elif tags != present:
            site.send("PUT", kind, site.id, "tags", json={"tags": sorted(tags)})


def _as_json(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


@dataclass(frozen=True, kw_only=True)
class Pairs(Field):
    """Keys and values, set one by one under `path`. Others' keys are no drift, and stay."""

    path: str = "metadata"
    in_create: bool = True
    text: Callable[[Any], str] = _as_json

    def write(self, site: Site, name: str, value: Any) -> Mapping[str, Any]:
        return {self.to: self._texts(value)} if self.in_create and not site.id else {}

    def read(self, site: Site, name: str, real: Real, desired: Any) -> Any:
        if self.to not in real:
            return UNREAD
        found = real[self.to] or {}
        return {k: v if found.get(k) == self.text(v) else found.get(k) for k, v in desired.items()}

    def apply(self, site: Site, kind: Kind, real: Real, desired: Any, old: Any) -> None:
        present, texts = real.get(self.to) or {}, self._texts(desired)
        for key in present.keys() & (old or {}).keys() - texts.keys():
            site.remove(kind, site.id, self.path, key)
        if changed := {key: text for key, text in texts.items() if present.get(key) != text}:
            site.send("POST", kind, site.id, self.path, json={self.to: changed})

    def _texts(self, values: Any) -> dict[str, str]:
        return {str(key): self.text(value) for key, value in (values or {}).items()}


def spelled_as(site: Site, kind: Kind, ids: list[str], desired: list[Any]) -> list[Any]:
    """The entries of `desired` that mean one of these ids, and then the other ids."""
    found, left = [], set(ids)
    for text in desired:
        last = site.last_id_of(kind, text)
        meant = [last] if last in ids else [key for key in ids if site.means(kind, text, key)]
        found += [text] if meant or not text else []
        left -= set(meant)
    return found + sorted(left)


def respelled(real: Any, desired: Any) -> Any:
    """A cloud gives an address back in its own form, and may give a number as text."""
    spellings = {canonical(leaf): leaf for leaf in _leaves(desired) if leaf is not None}

    def walk(part: Any) -> Any:
        if type(part) is dict:
            return {key: walk(item) for key, item in part.items()}
        if type(part) is list:
            return list(map(walk, part))
        return part if part is None else spellings.get(canonical(part), part)

    return walk(real)


def canonical(value: Any) -> str:
    text = str(value)
    if type(value) is float and value.is_integer():
        return str(int(value))
    if _MAC.fullmatch(text):
        return text.lower().replace("-", ":")
    try:
        return str(ipaddress.ip_network(text, strict=False))
    except ValueError:
        return text.lower() if text in ("True", "False") else text


def _leaves(value: Any) -> Iterator[Any]:
    if type(value) in (dict, list):
        for item in value.values() if type(value) is dict else value:
            yield from _leaves(item)
    else:
        yield value
