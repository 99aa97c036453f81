"""What counts as drift, and the record of it. This module writes `Instance.observed`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from stoker.backoff import back_off
from stoker.engine.runtime import clock
from stoker.engine.runtime.answers import copied
from stoker.engine.runtime.calls import Call
from stoker.engine.state.stack import State, writer_of
from stoker.graph.planner.drift import between, pick, steady
from stoker.hot.convergence import Convergence
from stoker.hot.values import same
from stoker.instance import Drift, Instance, Observation
from stoker.plugin import Failure, Gone, Observed
from stoker.plugin.schema import rules
from stoker.status import CHECK, COMPLETE, DELETE, FAILED, INIT, RESUME, UPDATE

_POLLS_TO_FORGET = 10
_ALWAYS_FRESH_SECONDS = 10
_write = writer_of(Observation)


class Finding(NamedTuple):
    drift: Drift
    foreign: dict[str, Any]
    attributes: dict[str, Any] | None = None
    """None if it is gone or broken, since they cannot be trusted then."""
    changed: Sequence[str] = ()
    """The attributes that differ from the stored ones."""


def is_observable(instance: Instance) -> bool:
    made = instance.status == COMPLETE or instance.action in (UPDATE, CHECK, RESUME)
    ours = instance.current and instance.action not in (INIT, DELETE) and not instance.group.left
    idle = instance.execution.method is None and not instance.execution.released
    return bool(made and idle and ours and instance.physical_id)


def compare(instance: Instance, call: Call) -> Finding:
    """Compare the answer of `observe` with stored state. Raises Failure if it tells nothing."""
    seen, spec = call.error or call.answer, instance.spec
    if isinstance(seen, Gone):
        return Finding(Drift(gone=True), instance.observed.foreign)
    if not isinstance(seen, Observed):
        raise Failure(str(seen) or type(seen).__name__)
    if seen.error is not None:
        return Finding(Drift(error=str(seen.error)), instance.observed.foreign)
    try:
        attributes = steady(call.kind, instance.attributes, copied(dict(seen.attributes)))
        real, ignored = copied(dict(seen.properties)), spec.convergence.ignore
        defaulted = (k for k, rule in rules(call.kind.Properties).items() if rule.default_drifts)
        comparable = (
            () if spec.external or instance.execution.previous else (*spec.given, *defaulted)
        )
        given = {k: v for k, v in instance.applied.properties.items() if k in comparable}
        return Finding(
            Drift(stopped=str(seen.stopped or ""), properties=between(given, real, ignored)),
            pick(real, ignored),
            attributes,
            [k for k, v in attributes.items() if not same(v, instance.attributes.get(k))],
        )
    except (TypeError, ValueError, RecursionError) as error:
        raise Failure(f"the type gave what cannot be stored: {error}") from None


def is_as_stored(instance: Instance, call: Call) -> bool:
    """Whether a pass would store nothing after this poll of a converged resource."""
    try:
        found = compare(instance, call)
    except Failure:
        return False
    unchanged = not (found.drift or found.changed) and found.foreign == instance.observed.foreign
    seen = call.answer
    unchanged = unchanged and not (seen.degraded or seen.pending or seen.healthy is False)
    return unchanged and not (instance.observed.repairs and repairs_are_old(instance))


def record(
    state: State, instance: Instance, drift: Drift, foreign: dict[str, Any] | None = None
) -> bool:
    """True if this differs from the drift that was stored."""
    before = instance.observed
    error, stopped = (text and state.safe(text, instance) for text in (drift.error, drift.stopped))
    drift = drift._replace(error=error, stopped=stopped or "")
    _write(state, instance, drift=drift, foreign=before.foreign if foreign is None else foreign)
    now = 0.0 if error is None else clock.now()
    _write(state, instance, broken_at=now and (before.broken_at or now), confirmed_at=now)
    return drift != before.drift


def has_lasted(instance: Instance) -> bool:
    """Whether polls have found it broken for all of its grace period."""
    seen = instance.observed
    lasted = seen.confirmed_at >= seen.broken_at + instance.spec.convergence.grace_seconds
    return bool(seen.broken_at and lasted)


def is_uncertain(instance: Instance) -> bool:
    """Whether its stored drift may be out of date, so that a repair would be a guess."""
    seen = instance.observed
    if instance.execution.released:  # its replacement has begun, and it is polled no more
        return False
    oldest = clock.now() - max(2 * (instance.spec.poll_interval or 0), _ALWAYS_FRESH_SECONDS)
    stale = seen.drift.error is not None and seen.confirmed_at < max(oldest, instance.updated_at)
    return bool(seen.error or seen.pending or stale)


def restart_grace(state: State, instance: Instance) -> None:
    _write(state, instance, broken_at=0.0)


def set_pending(state: State, instance: Instance, why: str) -> None:
    why = why and state.safe(why, instance)
    if why != instance.observed.pending:
        since = (instance.observed.pending_at or clock.now()) if why else 0.0
        _write(state, instance, pending=why, pending_at=since)


def set_failing(state: State, link: Instance, failing: bool) -> bool:
    """Record whether a link fails its monitor. True if that is new."""
    since = (link.observed.failing_at or clock.now()) if failing else 0.0
    return _write(state, link, failing_at=since)


def set_mended(state: State, instance: Instance, mended: bool) -> None:
    if mended != instance.observed.mended:
        _write(state, instance, mended=mended, broken_at=0.0)


def set_stale(state: State, instance: Instance, stale: bool) -> None:
    _write(state, instance, stale=stale)


def set_disturbed(state: State, instance: Instance) -> None:
    _write(state, instance, disturbed_at=clock.now())


def set_error(state: State, instance: Instance, why: str) -> None:
    """An error is never taken for absence. The first one stands until a poll succeeds."""
    if bool(why) != bool(instance.observed.error):
        _write(state, instance, error=state.safe(why, instance))
        if why:
            state.note(instance, f"it cannot be looked at: {why}", CHECK, FAILED)


def set_degraded(state: State, instance: Instance, seen: Observed | Gone) -> None:
    """The first reason stands for as long as its first line does."""
    said = seen.degraded if isinstance(seen, Observed) else None
    why = state.safe(str(said), instance) if said else ""
    if why.partition("\n")[0] != instance.observed.degraded.partition("\n")[0]:
        _write(state, instance, degraded=why)
        if why:
            state.note(instance, f"degraded: {why}", CHECK, FAILED)
        elif isinstance(seen, Observed) and not (seen.error or seen.stopped):
            state.note(instance, "no longer degraded", CHECK, COMPLETE)


def set_unhealthy(state: State, instance: Instance, unhealthy: bool) -> None:
    _write(state, instance, unhealthy=unhealthy)


def change_settings(state: State, instance: Instance, new: Convergence, *, polled: bool) -> None:
    """Forget what was concluded under the settings that it has had so far."""
    _write(state, instance, contested=False, repairs=0, quiet_until=0.0)
    if not polled or new.ignore != instance.spec.convergence.ignore:
        kept = instance.observed.drift._replace(properties={}) if polled else Drift()
        _write(state, instance, drift=kept, error="")
    if not polled:  # no poll would end these
        _write(state, instance, degraded="", pending="", mended=False, failing_at=0.0)


def count_repair(state: State, instance: Instance) -> None:
    _write(state, instance, repairs=instance.observed.repairs + 1, repaired_at=clock.now())


def inherit_repairs(state: State, instance: Instance, replaced: Observation) -> None:
    _write(state, instance, repairs=replaced.repairs, repaired_at=replaced.repaired_at)
    _write(state, instance, disturbed_at=replaced.disturbed_at)


def repairs_are_old(instance: Instance) -> bool:
    interval = instance.spec.poll_interval or 0
    return clock.now() > instance.observed.repaired_at + _POLLS_TO_FORGET * interval


def forget_repairs(state: State, instance: Instance, *, still_changing: bool) -> None:
    _write(state, instance, repairs=0, contested=still_changing and instance.observed.contested)


def contest(state: State, instance: Instance, times: int, why: str) -> None:
    pause = back_off(times, first=instance.spec.poll_interval or 0, longest=3600, jitter=0)
    _write(state, instance, contested=True, quiet_until=clock.now() + pause)
    state.note(instance, f"contested: {why}, so it is left alone for {pause:g} s", CHECK, FAILED)
