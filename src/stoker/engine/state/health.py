"""A stack's health, and what it waits for, put into words from its resources' state."""

from __future__ import annotations

import dataclasses
import enum
from typing import Any

from stoker.engine.runtime import clock
from stoker.engine.state.blocked import describe_hold
from stoker.engine.state.stack import NO_REASON, State, stack_event
from stoker.hot.values import MASK, marks
from stoker.instance import Instance, Wait
from stoker.status import CHECK, COMPLETE, FAILED, IN_PROGRESS
from stoker.store.records import Event, Root

_MOST_NAMED = 3
_PASSING_SECONDS = 30
"""A state that passes by itself counts as `degraded` once it has lasted this, and its grace."""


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


_EVENT_STATUS = {
    Health.CONVERGED: COMPLETE,
    Health.PAUSED: COMPLETE,
    Health.CONVERGING: IN_PROGRESS,
}


def health(state: State, root: Root, *, operating: bool, busy: bool) -> Health:
    if operating:
        return Health.CONVERGING
    if root.paused or root.suspended:
        return Health.PAUSED
    found = {trouble[0] for each in state.unconverged() if (trouble := _trouble(state, each))}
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
        elif instance.observed.pending and not instance.execution.method:
            found.append(f"{name} ({instance.observed.pending})")
        elif instance.execution.method:
            found.append(name + ("" if instance.reason == NO_REASON else f" ({instance.reason})"))
        elif instance.gate.waiting:
            found.append(f"{name} ({instance.gate.waiting})")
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
        if (trouble := _trouble(state, instance))
    ]


def change_event(state: State, now: str) -> Event:
    """The event for a new health, with the first few resources that have it."""
    why = [
        f"{each['resource']}: {each['reason']}" for each in findings(state) if each["health"] == now
    ]
    lines = [each.partition("\n")[0] for each in why[:_MOST_NAMED]]
    lines += [f"and {len(why) - _MOST_NAMED} more"] if len(why) > _MOST_NAMED else []
    reason = f"Health is {now}" + (f": {'; '.join(lines)}" if lines else "")
    status = _EVENT_STATUS.get(Health(now), FAILED)
    return dataclasses.replace(
        stack_event(state.root), action=CHECK, status=status, reason=state.safe(reason)
    )


def _trouble(state: State, instance: Instance) -> tuple[Health, str] | None:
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
        return Health.HELD, describe_hold(state, instance, blocked.hold)
    waits = f"; its repair waits for {blocked.wait.value}" if blocked.wait else ""
    if seen.degraded:
        return Health.DEGRADED, seen.degraded
    if blocked.wait is Wait.SERVING and seen.drift.error is not None:
        return Health.DEGRADED, seen.drift.error + waits
    if seen.pending:
        lasted = clock.now() - seen.pending_at
        passing = lasted < max(instance.spec.convergence.grace_seconds, _PASSING_SECONDS)
        said = f"{seen.pending}, so whether it works cannot be told"
        return Health.CONVERGING if passing else Health.DEGRADED, said
    if seen.drift or seen.unhealthy:
        return Health.DRIFTED, str(seen.drift or instance.reason) + waits
    return (Health.DEGRADED, "it fails its monitor") if seen.failing_at else None


def _differences(state: State, instance: Instance) -> list[dict[str, Any]]:
    drift, found = instance.observed.drift, []
    states = {"gone": drift.gone, "broken": drift.error is not None, "stopped": drift.stopped}
    for actual in filter(states.get, states):
        found.append({"property": "(state)", "wanted": "working", "actual": actual})
    for name, real in drift.properties.items():
        desired = instance.applied.properties.get(name)
        actual = MASK if marks(desired).secret else state.scrubber.mask(real)
        wanted = state.scrubber.originals.mask(desired)
        found.append({"property": name, "wanted": wanted, "actual": actual})
    return found
