"""What autoscalers have measured, as it is shown."""

from __future__ import annotations

from collections.abc import Iterable

from stoker.api.native import models
from stoker.engine.actions.context import StackContext
from stoker.engine.apply import autoscaling, scaling
from stoker.engine.service.queries import Resource
from stoker.hot.values import MASK
from stoker.instance import Instance
from stoker.store.transaction import Transaction


def has_autoscaler(tx: Transaction, resources: Iterable[Resource]) -> bool:
    """Only one of each type is decrypted, so that a large stack is shown quickly."""
    samples = {each.type: each.instance.id for each in resources if each.instance}
    return any((found := tx.get(Instance, key)) and found.spec.scales for key in samples.values())


def metric_of(context: StackContext, instance: Instance) -> models.Metric | None:
    """An autoscaler's own or, for a group, that of its autoscaler which needs most."""
    every = context.state.autoscalers()
    own = [e for e in every if e is instance or e.spec.scales == instance.inner_id]
    return max(
        (metric_view(context, each) for each in own), key=lambda m: m.needs or 0, default=None
    )


def metric_view(context: StackContext, scaler: Instance) -> models.Metric:
    state, last, current = context.state, scaler.metric, autoscaling.is_current(scaler)
    group, reason = scaling.group_of(state, scaler), last.reason
    if not current:
        reason = scaler.observed.degraded or "it has no recent reading"
    value = MASK if autoscaling.is_secret(scaler) else last.value
    return models.Metric(
        autoscaler=".".join(state.path_of(scaler)),
        group=".".join(state.path_of(group)) if group else None,
        value=value if current else None,
        needs=last.needs if current else None,
        reason=reason,
        measured_at=last.asked_at or None,
        size=scaling.size_of(context, group) if group else None,
    )
