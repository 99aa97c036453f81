"""What a server counts, for Prometheus. No label holds a name that a user chose."""

from __future__ import annotations

import functools

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

from stoker.engine.runtime.calls import Call

_SLOW = (0.1, 0.5, 1, 5, 15, 60, 300, 900, 3600)


class Metrics:
    def __init__(self) -> None:
        registry = self.registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Histogram(
            "stoker_request_seconds",
            "HTTP requests that this server has answered.",
            ["method", "route", "status"],
            registry=registry,
        )
        self.operations = Histogram(
            "stoker_operation_seconds",
            "Operations that this server has ended, timed from their request.",
            ["action", "status"],
            buckets=_SLOW,
            registry=registry,
        )
        self.passes = Histogram(
            "stoker_pass_seconds", "Passes that this server has run.", registry=registry
        )
        self.calls = Counter(
            "stoker_calls",
            "Calls to real resources' types.",
            ["method", "outcome"],
            registry=registry,
        )
        self._counters = functools.cache(self.calls.labels)

    def count_call(self, call: Call) -> None:
        self._counters(call.method, "error" if call.error else "answered").inc()
