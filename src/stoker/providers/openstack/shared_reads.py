"""Sharing one read among all the resources that are observed together, in any of a cloud's stacks.

A key begins with the rights of the identity that asks, so nobody is shown what it could not read.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any, NamedTuple, TypeVar

from stoker.providers.openstack.kinds import Real
from stoker.providers.openstack.refusals import BadCredentials

T = TypeVar("T")

_KEPT_SECONDS = 20.0
_REVISED_SECONDS = 300.0
"""How long a listing may be kept up by its revision numbers, before it is read in full again."""


class _Read(NamedTuple):
    began: float
    reader: object
    result: Future[Any]


class SharedReads:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._reads: dict[Hashable, _Read] = {}
        self._listings: dict[Hashable, tuple[float, list[Real]]] = {}
        self._swept = 0.0

    def share(self, key: Hashable, since: float, read: Callable[[], T], reader: object = None) -> T:
        """The result of a read that began no earlier than `since`. It must not be changed.

        If another reader's credentials have failed, this one reads for itself.
        """
        refused = None
        while True:
            with self._lock:
                now, known = time.monotonic(), self._reads.get(key)
                mine = known is None or known.began < since or known is refused
                if known is None or mine:
                    self._sweep(now)
                    known = self._reads[key] = _Read(now, reader, Future())
            if mine:
                try:
                    known.result.set_result(read())
                except Exception as error:
                    known.result.set_exception(error)
            if known.reader is reader or not isinstance(known.result.exception(), BadCredentials):
                found: T = known.result.result()
                return found
            refused = known

    def unless_revised(self, key: Hashable, every: Callable[..., list[Real]]) -> list[Real]:
        """A listing of Neutron's. The last one stands if it has the same ids and revisions."""
        now = time.monotonic()
        read_at, known = self._listings.get(key, (now, []))
        recent = known and now < read_at + _REVISED_SECONDS
        if recent and _revisions(every(fields=["id", "revision_number"])) == _revisions(known):
            return known
        found = every()
        with self._lock:
            self._listings[key] = now, [] if None in _revisions(found).values() else found
        return found

    def _sweep(self, now: float) -> None:
        if now > self._swept + _KEPT_SECONDS:
            self._reads = {k: v for k, v in self._reads.items() if v.began > now - _KEPT_SECONDS}
            oldest = now - _REVISED_SECONDS
            self._listings = {k: v for k, v in self._listings.items() if v[0] > oldest}
            self._swept = now


def _revisions(listing: list[Real]) -> dict[Any, Any]:
    return {each.get("id"): each.get("revision_number") for each in listing}
