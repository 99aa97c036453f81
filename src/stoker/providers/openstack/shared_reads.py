"""Sharing one read among all the resources that are observed together."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")

_KEPT_SECONDS = 20.0


class SharedReads:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._reads: dict[Hashable, tuple[float, Future[Any]]] = {}
        self._swept = 0.0

    def share(self, key: Hashable, since: float, read: Callable[[], T]) -> T:
        """The result of a read that began no earlier than `since`. It must not be changed."""
        with self._lock:
            now = time.monotonic()
            began, result = self._reads.get(key) or (-1.0, Future())
            if mine := began < since:
                result = Future()
                self._sweep(now)
                self._reads[key] = now, result
        if mine:
            try:
                result.set_result(read())
            except Exception as error:
                result.set_exception(error)
        found: T = result.result()
        return found

    def _sweep(self, now: float) -> None:
        if now > self._swept + _KEPT_SECONDS:
            self._reads = {k: v for k, v in self._reads.items() if v[0] > now - _KEPT_SECONDS}
            self._swept = now
