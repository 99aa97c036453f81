"""What transactions announce, here and on other servers. News only hastens: it may be missed."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator

DELIVERIES, DEPLOYMENTS, SPENT_TRUSTS = "deliveries", "deployments", "spent trusts"


def woken(root_id: str) -> str:
    return f"woken {root_id}"


def answered(root_id: str) -> str:
    return f"answered {root_id}"


def queued(host: str) -> str:
    return f"queued {host}"


class News:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._hearers: dict[str, tuple[Callable[[], object], ...]] = {}

    def hear(self, news: str) -> None:
        for hearer in self._hearers.get(news, ()):
            hearer()

    def subscribe(self, news: str, hearer: Callable[[], object]) -> None:
        with self._lock:
            self._hearers[news] = (*self._hearers.get(news, ()), hearer)

    @contextlib.contextmanager
    def following(self, news: str, hearer: Callable[[], object]) -> Iterator[None]:
        self.subscribe(news, hearer)
        try:
            yield
        finally:
            with self._lock:
                if others := tuple(each for each in self._hearers[news] if each is not hearer):
                    self._hearers[news] = others
                else:
                    del self._hearers[news]
