"""How many requests a second each caller may make of this server."""

from __future__ import annotations

import collections
import time

_BURST_SECONDS = 5
_MOST_CALLERS = 100_000


class RateLimit:
    """A token bucket for each caller. Only the event loop uses it, so it needs no lock."""

    def __init__(self, per_second: int) -> None:
        self.per_second = per_second
        self._buckets: collections.OrderedDict[str, tuple[float, float]] = collections.OrderedDict()

    def admits(self, caller: str) -> bool:
        now, size = time.monotonic(), self.per_second * _BURST_SECONDS
        left, counted_at = self._buckets.pop(caller, (size, now))
        left = min(size, left + (now - counted_at) * self.per_second)
        self._buckets[caller] = (left - 1 if left >= 1 else left), now
        if len(self._buckets) > _MOST_CALLERS:
            self._buckets.popitem(last=False)
        return left >= 1
