"""A stack's health, and what it waits for, put into words from its resources' state."""

from __future__ import annotations

import enum
from typing import Any

from stoker.engine.state.stack import NO_REASON, State
from stoker.hot.values import MASK, marks, mask
from stoker.instance import Instance
from stoker.status import FAILED
from stoker.store.records import Root


class Health(enum.StrEnum):
    """A stack has the first of these that applies to any of its resources."""

    FAILING = "failing"
    CONTESTED = "contested"
    CONVERGING = "converging"
    HELD = "held"
    DEGRADED = "degraded"
    DRIFTED = "drifted"
    CONVERGED = "converged"
    PAUSED = "paused"


def health(state: State, root: Root, *, operating: bool, busy: bool) -> Health:
    if operating:
        return Health.CONVERGING
    if root.paused or root.suspended:
        return Health.PAUSED
    found = {trouble[0] for instance in state.unconverged() if (trouble := _trouble(instance))}
    if not root.settled and state.root.deleted_at is None:
        failed = state.root.status == FAILED or root.good_revision_id is None
        found.add(Health.FAILING if failed else Health.HELD)
    elif busy:
        found.add(Health.CONVERGING)
    return next((word for word in Health if word in found), Health.CONVERGED)


def waits(state: State) -> list[str]:
    found = []
    for instance in sorted(state.unconverged(), key=lambda instance: instance.serial):
        name = ".".join(state.path_of(instance))
        if paused_at := instance.hooks.paused_at:
            found.append(f"{name} (the hook {paused_at[0]})")
        elif instance.execution.unreturned:
            found.append(f"{name} (an earlier call of {instance.execution.unreturned} to return)")
        elif instance.execution.method:
            found.append(name + ("" if instance.reason == NO_REASON else f" ({instance.reason})"))
    return found


def findings(state: State) -> list[dict[str, Any]]:
    """Each resource that is not as it should be, with its secrets masked."""
    return [
        {
            "resource": ".".join(state.path_of(instance)),
            "type": instance.type,
            "health": trouble[0],
            "reason": trouble[1],
            "observed": not (instance.current and instance.observed.error),
            "differences": _differences(state, instance),
        }
        for instance in sorted(state.unconverged(), key=lambda instance: instance.serial)
        if (trouble := _trouble(instance))
    ]


def _trouble(instance: Instance) -> tuple[Health, str] | None:
    blocked, seen = instance.blocked, instance.observed
    if blocked.error or blocked.failures:
        return Health.FAILING, blocked.error or instance.reason
    if not instance.current:
        return None
    if seen.error:
        return Health.FAILING, f"it cannot be looked at: {seen.error}"
    if seen.contested:
        return Health.CONTESTED, "it keeps being changed back"
    if blocked.hold:
        return Health.HELD, str(blocked.hold)
    if seen.degraded:
        return Health.DEGRADED, seen.degraded
    if seen.drift or seen.unhealthy:
        return Health.DRIFTED, str(seen.drift or instance.reason)
    return None


def _differences(state: State, instance: Instance) -> list[dict[str, Any]]:
    drift, found = instance.observed.drift, []
    states = {"gone": drift.gone, "broken": drift.error is not None, "stopped": drift.stopped}
    for actual in filter(states.get, states):
        found.append({"property": "(state)", "wanted": "working", "actual": actual})
    for name, real in drift.properties.items():
        desired = instance.applied.properties.get(name)
        actual = MASK if marks(desired).secret else mask(state.scrubber.mark(real))
        found.append({"property": name, "wanted": mask(desired), "actual": actual})
    return found
