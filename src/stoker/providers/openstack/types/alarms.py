"""Aodh's alarms."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, ClassVar
from urllib.parse import urlencode

from stoker.plugin import declared_properties
from stoker.providers.openstack import kinds
from stoker.providers.openstack.fields import canonical, respelled
from stoker.providers.openstack.kinds import Real
from stoker.providers.openstack.rest import Values, values_of
from stoker.providers.openstack.site import Site
from stoker.providers.openstack.types.alarm_trusts import WithTrust
from stoker.providers.schemas import alarms as schema

_STATES = ("alarm", "ok", "insufficient_data")
_OUTSIDE_THE_RULE = declared_properties(schema.Actions)


class Alarm(WithTrust):
    kind = kinds.ALARM
    alarm_type: ClassVar[str]
    renamed: ClassVar[Mapping[str, str]] = {}
    rewritten: ClassVar[Collection[str]] = ()
    """Properties that Aodh gives back in another form."""

    def body(self, site: Site, props: Any, names: Collection[str]) -> Values:
        """Aodh takes only a whole alarm."""
        values = values_of(props)
        body = {name: values.pop(name) for name in _OUTSIDE_THE_RULE if name in values}
        for state in _STATES:
            queues = [urlencode({"queue_name": each}) for each in body.pop(f"{state}_queues")]
            urls = [url for url in body.get(f"{state}_actions", ()) if url]
            body[f"{state}_actions"] = [*urls, *(f"trust+zaqar://?{each}" for each in queues)]
        rule = {self.renamed.get(name, name): value for name, value in values.items()}
        if "pool_id" in rule:
            rule["pool_id"] = site.id_of(kinds.POOL, rule["pool_id"])
        return body | {"type": self.alarm_type, f"{self.alarm_type}_rule": rule}

    def put(self, site: Site, props: Any, real: Real, changed: Collection[str], old: Any) -> None:
        if changed:
            kept = {key: real[key] for key in ("name", "state")}
            self.rewrite(site, self.body(site, props, changed) | kept)

    def properties(self, site: Site, props: Any, real: Real) -> Values:
        rule, seen = real.get(f"{self.alarm_type}_rule", {}), {}
        for name, desired in values_of(props).items():
            key, holder = self.renamed.get(name, name), real if name in _OUTSIDE_THE_RULE else rule
            if key in holder and name not in ("time_constraints", "stack", *self.rewritten):
                seen[name] = respelled(holder[key], desired)
            if name.endswith("_actions") and type(desired) is list:
                urls = [url for url in seen.get(name, ()) if not url.startswith("trust+zaqar:")]
                seen[name] = desired if set(urls) == set(filter(None, desired)) else urls
        if "pool" in seen:
            seen["pool"] = site.spelling(kinds.POOL, seen["pool"], [props.pool])
        return seen


class EventAlarm(Alarm, schema.EventAlarm):
    """An alarm on events of the cloud."""

    alarm_type = "event"


class GnocchiResourcesAlarm(Alarm, schema.GnocchiResourcesAlarm):
    """An alarm on a metric of one resource."""

    alarm_type = "gnocchi_resources_threshold"


class GnocchiAggregationByMetricsAlarm(Alarm, schema.GnocchiAggregationByMetricsAlarm):
    """An alarm on several metrics together."""

    alarm_type = "gnocchi_aggregation_by_metrics_threshold"


class GnocchiAggregationByResourcesAlarm(Alarm, schema.GnocchiAggregationByResourcesAlarm):
    """An alarm on a metric of all the resources that match a query."""

    alarm_type, rewritten = "gnocchi_aggregation_by_resources_threshold", ("query",)


class LBMemberHealthAlarm(Alarm, schema.LBMemberHealthAlarm):
    """An alarm on the health of a pool's members."""

    alarm_type = "loadbalancer_member_health"
    renamed: ClassVar = {"pool": "pool_id", "stack": "stack_id"}


class PrometheusAlarm(Alarm, schema.PrometheusAlarm):
    """An alarm on the result of a query to Prometheus."""

    alarm_type = "prometheus"


class CompositeAlarm(Alarm, schema.CompositeAlarm):
    """An alarm on several thresholds together."""

    alarm_type = "composite"

    def body(self, site: Site, props: Any, names: Collection[str]) -> Values:
        given = values_of(props)["composite_rule"]
        rule = {given["operator"]: given["rules"]}
        return super().body(site, props, names) | {"composite_rule": rule}

    def properties(self, site: Site, props: Any, real: Real) -> Values:
        seen, desired = (
            super().properties(site, props, real),
            values_of(props).get("composite_rule"),
        )
        for operator, rules in real["composite_rule"].items() if desired else ():
            same = desired and operator == desired["operator"] and _matches(rules, desired["rules"])
            seen["composite_rule"] = desired if same else {"operator": operator, "rules": rules}
        return seen


def _matches(real: Any, desired: Any) -> bool:
    """Aodh fills in each rule's defaults, and rewrites its query."""
    if type(desired) is dict and type(real) is dict:
        return all(key == "query" or _matches(real.get(key), part) for key, part in desired.items())
    if type(desired) is list and type(real) is list:
        return len(real) == len(desired) and all(map(_matches, real, desired))
    return canonical(real) == canonical(desired)
