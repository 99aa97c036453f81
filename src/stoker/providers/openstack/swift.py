"""Requests to Swift, which keeps in headers what the other services keep in JSON."""

from __future__ import annotations

from collections.abc import Mapping
from urllib.parse import quote

from stoker.providers.openstack.kinds import CONTAINER, Real
from stoker.providers.openstack.refusals import PATIENCE, Busy, NoAnswer, Refusal
from stoker.providers.openstack.site import Site, unless_gone

NEWEST = {"X-Newest": "true"}
"""Has Swift ask every replica, and not the first, which may lag."""
_OF_ONE_ANSWER = ("date", "x-trans-id", "x-openstack-request-id", "connection", "keep-alive")
_AT_ONCE = 100


def head(site: Site, *container: str) -> dict[str, str] | None:
    """The headers of a container, or of the account, with their names in lower case."""
    with unless_gone():
        found = site.exchange("HEAD", CONTAINER, *container, headers=NEWEST).headers
        texts = {k.lower(): v.encode("latin-1").decode(errors="replace") for k, v in found.items()}
        if f"x-{'container' if container else 'account'}-object-count" not in texts:
            raise NoAnswer("Swift answered with no count of objects", 2, 20)
        return {name: text for name, text in texts.items() if name not in _OF_ONE_ANSWER}
    return None


def send(site: Site, method: str, headers: Mapping[str, str], *container: str) -> None:
    """Swift keeps headers in UTF-8, and the client writes them as Latin-1."""
    encoded = {name: text.encode().decode("latin-1") for name, text in headers.items()}
    site.exchange(method, CONTAINER, *container, headers=encoded)


def objects(site: Site, container: str, **query: str | int) -> list[Real]:
    """One page of them, by name."""
    with unless_gone():
        params = {"format": "json", **query}
        answer = site.exchange("GET", CONTAINER, container, params=params, headers=NEWEST)
        return list(answer.json()) if answer.content else []
    return []


def on_object(site: Site, method: str, container: str, name: str) -> bytes | None:
    """None if there is no such object. A name may be only dots, or have slashes."""
    path = f"{CONTAINER.at(container)}/{quote(name, safe='').replace('.', '%2E')}"
    with unless_gone():
        return site.session.response(CONTAINER.service, method, path, headers=NEWEST).content
    return None


def purge(site: Site, container: str) -> None:
    """Raises Busy until it is empty."""
    if found := objects(site, container, limit=_AT_ONCE):
        site.ctx.progress["wrote"] = True
        for each in found:
            on_object(site, "DELETE", container, each["name"])
        raise Busy("deleting its objects", 0.1)


def remove(site: Site, container: str) -> None:
    """The count of a container that was just emptied may lag."""
    try:
        with unless_gone():
            site.exchange("DELETE", CONTAINER, container)
    except Refusal as refusal:
        if refusal.status != 409:
            raise
        raise Busy("the container is not empty", 1, PATIENCE) from None
