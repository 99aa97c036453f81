"""A stack's health: one word for how true it is to its template."""

from __future__ import annotations

from typing import Any

from stoker.engine.state import State
from stoker.graph import drift
from stoker.hot.values import MASK, marks, mask
from stoker.store.records import FAILED, Instance, Root

CONVERGED, CONVERGING, PAUSED = "converged", "converging", "paused"
_WORST_FIRST = ("failing", "contested", CONVERGING, "held", "degraded", "drifted", CONVERGED)
WORDS = (*_WORST_FIRST, PAUSED)


def health(state: State, root: Root, *, operating: bool, busy: bool) -> str:
    if operating:
        return CONVERGING
    if root.paused or root.suspended:
        return PAUSED
    found = {trouble[0] for instance in state.troubled() if (trouble := _trouble(instance))}
    if not root.settled and state.root.deleted_at is None:
        found.add(
            "failing" if state.root.status == FAILED or root.good_revision_id is None else "held"
        )
    elif busy:
        found.add(CONVERGING)
    return next(word for word in _WORST_FIRST if word in found or word == CONVERGED)


def findings(state: State) -> list[dict[str, Any]]:
    """Each resource that is not as it should be, with its secrets masked."""
    return [
        {
            "resource": ".".join(state.path_of(instance)),
            "type": instance.type,
            "health": trouble[0],
            "reason": trouble[1],
            "differences": _differences(state, instance),
        }
        for instance in sorted(state.troubled(), key=lambda instance: instance.serial)
        if (trouble := _trouble(instance))
    ]


def _trouble(instance: Instance) -> tuple[str, str] | None:
    if instance.stuck or instance.failures:
        return "failing", instance.stuck or instance.reason
    if not instance.current:
        return None
    if instance.look_error:
        return "failing", f"it cannot be looked at: {instance.look_error}"
    if instance.contested:
        return "contested", "it keeps being changed back"
    if instance.held:
        return "held", instance.held
    if instance.degraded:
        return "degraded", instance.degraded
    if instance.drift or instance.unhealthy:
        return "drifted", drift.summary(instance.drift) if instance.drift else instance.reason
    return None


def _differences(state: State, instance: Instance) -> list[dict[str, Any]]:
    found = []
    for key in instance.drift.keys() & {"gone", "error", "stopped"}:
        actual = "broken" if key == "error" else key
        found.append({"property": "(state)", "wanted": "working", "actual": actual})
    for name, real in instance.drift.get("properties", {}).items():
        wanted = instance.properties.get(name)
        actual = MASK if marks(wanted).secret else mask(state.scrubber.mark(real))
        found.append({"property": name, "wanted": mask(wanted), "actual": actual})
    return found
