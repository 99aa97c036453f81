"""Aodh's types."""

from __future__ import annotations

from typing import Any

from stoker.plugin import (
    AllowedValues,
    CustomConstraint,
    Length,
    Range,
    ResourceType,
    Schema,
    prop,
)

_A_COMPARISON = [AllowedValues(["le", "ge", "eq", "lt", "gt", "ne"])]
_TRAIT_TYPES = ["integer", "float", "string", "boolean", "datetime"]


class Period(Schema):
    name: str = prop("Its name.")
    start: str = prop(
        "When it starts, as for cron.", constraints=[CustomConstraint("cron_expression")]
    )
    description: str | None = prop("What it is for.")
    duration: int = prop("Its length in seconds.", constraints=[Range(0)])
    timezone: str | None = prop(
        "The time zone of its start.", constraints=[CustomConstraint("timezone")]
    )


class Actions(Schema):
    description: str | None = prop("What it is for.")
    enabled: bool = prop("Whether it is evaluated.", default=True)
    alarm_actions: list[Any] | None = prop("URLs to call when it fires.")
    ok_actions: list[Any] | None = prop("URLs to call when it ends.")
    insufficient_data_actions: list[Any] | None = prop("URLs to call when it cannot tell.")
    alarm_queues: list[str] = prop("Queues to post to when it fires.", default=[])
    ok_queues: list[str] = prop("Queues to post to when it ends.", default=[])
    insufficient_data_queues: list[str] = prop("Queues to post to when it cannot tell.", default=[])
    repeat_actions: bool = prop("Whether it calls again at each evaluation.", default=True)
    severity: str = prop(
        "How grave it is.",
        default="low",
        constraints=[AllowedValues(["low", "moderate", "critical"])],
    )
    time_constraints: list[Period] = prop("When it is evaluated.", default=[], replaces=True)


class Comparison(Actions):
    comparison_operator: str | None = prop("How it compares.", constraints=_A_COMPARISON)
    evaluation_periods: int | None = prop("How many periods it looks at.")
    threshold: float = prop("The number to compare with.")


class Threshold(Comparison):
    aggregation_method: str | None = prop("How the measures become one number.")
    granularity: int | None = prop("Seconds in a period.")


class GnocchiResourcesAlarm(ResourceType):
    """An alarm on a metric of one resource."""

    class Properties(Threshold):
        metric: str = prop("The metric.")
        resource_id: str = prop("The resource.")
        resource_type: str = prop("Its type in Gnocchi.")


class GnocchiAggregationByMetricsAlarm(ResourceType):
    """An alarm on several metrics together."""

    class Properties(Threshold):
        metrics: list[Any] = prop("The metrics' ids.")


class GnocchiAggregationByResourcesAlarm(ResourceType):
    """An alarm on a metric of all the resources that match a query."""

    class Properties(Threshold):
        metric: str = prop("The metric.")
        query: str = prop("The query, as JSON.")
        resource_type: str = prop("The resources' type in Gnocchi.")


class Trait(Schema):
    field: str | None = prop("The event's field.")
    type: str = prop("Its type.", default="string", constraints=[AllowedValues(_TRAIT_TYPES)])
    op: str | None = prop("How it is compared.", constraints=_A_COMPARISON)
    value: str | None = prop("What it is compared with.")


class EventAlarm(ResourceType):
    """An alarm on events of the cloud."""

    class Properties(Actions):
        event_type: str = prop("The events, which may have a wildcard.", default="*")
        query: list[Trait] | None = prop("What an event must have.")


class Alarm(ResourceType):
    """An alarm on a meter of Ceilometer."""

    class Properties(Comparison):
        meter_name: str = prop("The meter.", replaces=True)
        period: int | None = prop("Seconds in a period.")
        statistic: str | None = prop(
            "How the samples become one number.",
            constraints=[AllowedValues(["count", "avg", "sum", "min", "max"])],
        )
        matching_metadata: dict[str, Any] = prop("What a sample must have.", default={})
        query: list[Trait] | None = prop("What else it must have.")


class LBMemberHealthAlarm(ResourceType):
    """An alarm on the health of a pool's members."""

    class Properties(Actions):
        pool: str = prop("The pool.")
        stack: str = prop("The stack that holds the members.", replaces=True)
        autoscaling_group_id: str = prop("Their group.")


class PrometheusAlarm(ResourceType):
    """An alarm on the result of a query to Prometheus."""

    class Properties(Actions):
        comparison_operator: str | None = prop("How it compares.", constraints=_A_COMPARISON)
        query: str = prop("The query, in PromQL.")
        threshold: float = prop("The number to compare with.")


class Combination(Schema):
    operator: str = prop("How they are joined.", constraints=[AllowedValues(["or", "and"])])
    rules: list[Any] = prop("Threshold rules, as Aodh takes them.", constraints=[Length(2)])


class CompositeAlarm(ResourceType):
    """An alarm on several thresholds together."""

    class Properties(Actions):
        composite_rule: Combination = prop("The rules, and how they are joined.")
