"""Routes for load balancers and Prometheus. Those that need no token show no user's text."""

from __future__ import annotations

from collections.abc import Iterator

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily
from starlette.responses import Response

from stoker.api.calls import Call
from stoker.api.errors import HttpError
from stoker.api.native.degraded import degraded
from stoker.api.routing import Endpoint
from stoker.engine.runtime.process import Runtime
from stoker.engine.state.health import Health
from stoker.store import census, stacks
from stoker.store.errors import Outage


def alive(call: Call) -> dict[str, str]:
    return {"status": "alive"}


def ready(call: Call) -> dict[str, str]:
    runtime = call.requests.runtime
    lease = runtime.membership.lease
    if runtime.stopping.is_set():
        raise HttpError(503, "This server is stopping.")
    if lease.lost or lease.in_doubt:
        raise HttpError(503, "This server has lost touch with its database.")
    with runtime.database.reading() as tx:
        census.servers(tx)
    return {"status": "ready"}


def metrics(call: Call) -> Response:
    runtime = call.requests.runtime
    text = generate_latest(runtime.metrics.registry) + generate_latest(_Census(runtime))
    return Response(text, headers={"content-type": CONTENT_TYPE_LATEST})


def project_metrics(call: Call) -> Response:
    return Response(generate_latest(_Project(call)), headers={"content-type": CONTENT_TYPE_LATEST})


class _Project:
    """The health of each of one project's stacks, by name."""

    def __init__(self, call: Call) -> None:
        self._call = call

    def collect(self) -> Iterator[GaugeMetricFamily]:
        project = self._call.project
        by_stack = GaugeMetricFamily(
            "stoker_stack_health", "1 for each stack's health.", labels=["stack", "health"]
        )
        by_resource = GaugeMetricFamily(
            "stoker_resource_degraded",
            "1 for each resource that does not work.",
            labels=["stack", "resource", "reason"],
        )
        with self._call.database.reading() as tx:
            healths = stacks.healths(tx, project)
            for stack in stacks.search(tx, stacks.StackQuery(project)):
                by_stack.add_metric([stack.name, word := healths[stack.id]], 1)
                for each in () if word == Health.CONVERGED else degraded(tx, stack.id):
                    by_resource.add_metric([stack.name, each.resource, each.reason], 1)
        yield from (by_stack, by_resource)


class _Census:
    """Metrics of the whole database, which are therefore the same on every server."""

    def __init__(self, runtime: Runtime) -> None:
        self._database = runtime.database

    def collect(self) -> Iterator[GaugeMetricFamily]:
        try:
            with self._database.reading() as tx:
                healths, servers, work = census.healths(tx), census.servers(tx), census.work(tx)
        except Outage:
            healths = None
        yield GaugeMetricFamily("stoker_database_up", "Whether it answers.", healths is not None)
        if healths is None:
            return
        counts = GaugeMetricFamily("stoker_stacks", "Root stacks.", labels=["health"])
        for word in Health:
            counts.add_metric([word], healths.get(word, 0))
        yield counts
        yield GaugeMetricFamily("stoker_servers", "Servers that share the database.", servers)
        yield GaugeMetricFamily("stoker_passes_queued", "Stacks that wait for a pass.", work.queued)
        yield GaugeMetricFamily(
            "stoker_look_delay_seconds", "The delay of the most overdue poll for drift.", work.delay
        )
        yield GaugeMetricFamily("stoker_deliveries", "Hooks and sinks that are behind.", work.owed)


ENDPOINTS = [
    Endpoint("/healthz", {"GET": alive}, open=True),
    Endpoint("/readyz", {"GET": ready}, open=True),
    Endpoint("/metrics", {"GET": metrics}, open=True),
    Endpoint("/metrics/{project}", {"GET": project_metrics}, rule="stacks:index"),
]
