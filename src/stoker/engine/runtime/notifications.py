"""What transactions announce, on this server and on others.

Notifications only cut the delay. Each worker also polls, so a lost one does no harm.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator

DELIVERIES, DEPLOYMENTS, SPENT_TRUSTS = "deliveries", "deployments", "spent trusts"


def woken(root_id: str) -> str:
    return f"woken {root_id}"


def answered(root_id: str) -> str:
    return f"answered {root_id}"


def recorded(root_id: str) -> str:
    """The stack has new events. Only the server that has stored them is told."""
    return f"recorded {root_id}"


def queued(host: str) -> str:
    return f"queued {host}"


class Notifications:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._listeners: dict[str, tuple[Callable[[], object], ...]] = {}

    def hear(self, topic: str) -> None:
        for listener in self._listeners.get(topic, ()):
            listener()

    def subscribe(self, topic: str, listener: Callable[[], object]) -> None:
        with self._lock:
            self._listeners[topic] = (*self._listeners.get(topic, ()), listener)

    @contextlib.contextmanager
    def following(self, topic: str, listener: Callable[[], object]) -> Iterator[None]:
        self.subscribe(topic, listener)
        try:
            yield
        finally:
            with self._lock:
                if others := tuple(each for each in self._listeners[topic] if each is not listener):
                    self._listeners[topic] = others
                else:
                    del self._listeners[topic]
