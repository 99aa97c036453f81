"""Stoker::Autoscaler."""

from __future__ import annotations

import math
from collections.abc import Iterator

from stoker.plugin import AutoscalerType, Context, Demand, Failure, Problem, Range, Schema, prop
from stoker.providers.prometheus import Query, evaluate, problems

_SOURCES = ("pool", "prometheus", "value")
_MORE_THAN_ANY_GROUP = 1e9


class Metric(Schema):
    pool: str | None = prop("A load balancer's pool, whose open connections are counted.")
    prometheus: Query | None = prop("A query that gives one number.")
    value: float | None = prop("The number itself, such as a look-up's.", constraints=[Range(0)])


class Autoscaler(AutoscalerType):
    """Keeps a group at the size that a metric calls for, within the group's limits.

    The metric is read at each `interval` of `convergence`. With no data, nothing changes.
    """

    class Properties(Schema):
        group: str = prop("The group.", replaces=True)
        metric: Metric = prop("The load on the whole group. Give one source.")
        per_member: float = prop("How much of the metric one member can take.")
        scale_in_after: float = prop(
            "Seconds for which fewer members must have been enough.",
            default=300,
            constraints=[Range(0)],
        )

    connects = "metric.prometheus.connection"
    call_timeout = 60

    def check(self, props: Properties) -> Iterator[Problem]:
        if sum(map(props.metric.has, _SOURCES)) != 1:
            yield Problem("metric", 'give one of "pool", "prometheus" and "value"')
        if props.metric.has("prometheus") and props.metric.prometheus:
            yield from problems(props.metric.prometheus, "metric.prometheus")
        if not props.per_member > 0:
            yield Problem("per_member", '"per_member" must be more than 0')

    def measure(self, ctx: Context, props: Properties) -> Demand:
        source, words = props.metric, "a metric of {}"
        if source.prometheus:
            metric = evaluate(ctx, source.prometheus)
        elif source.value is not None:
            metric = source.value
        else:
            metric = ctx.stoker.cloud.open_connections(ctx, source.pool or "")
            words = "{} open connection" + "s" * (metric != 1)
        if not 0 <= metric < math.inf:
            raise Failure(f"it is {metric}")
        members = round(min(metric / props.per_member, _MORE_THAN_ANY_GROUP), 9)  # 2.1 / 0.7 is 3
        reason = f"{words.format(f'{metric:.10g}')}, at {props.per_member:.10g} per member"
        return Demand(metric, math.ceil(members), reason)
