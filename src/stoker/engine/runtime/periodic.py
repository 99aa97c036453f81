"""A periodic task on a thread of its own, which goes on after errors and database outages."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable

from stoker.store.errors import Outage

logger = logging.getLogger(__name__)


class PeriodicTask:
    def __init__(self, name: str, do: Callable[[], float | None], *, retry: float = 1.0) -> None:
        """`do` returns how long to sleep, or None to sleep until `wake`."""
        self._name, self._do, self._retry = name, do, retry
        self._alarm, self.stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name=f"stoker-{name}", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._alarm.set()

    def stop(self) -> None:
        self.stopping.set()
        self._alarm.set()
        self._thread.join(5)

    def _run(self) -> None:
        waiting = False
        while not self.stopping.is_set():
            seconds: float | None = self._retry
            try:
                seconds, waiting = self._do(), False
            except Outage as error:
                if not waiting:
                    logger.warning("the %s waits, since %s", self._name, error)
                waiting = True
            except Exception:
                logger.exception("the %s failed", self._name)
            self._alarm.wait(seconds)
            self._alarm.clear()
