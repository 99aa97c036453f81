"""Holds, waits and failures of background work. This module writes `Instance.blocked`."""

from __future__ import annotations

from stoker.backoff import back_off
from stoker.engine.runtime import clock
from stoker.engine.state.stack import State, writer_of
from stoker.graph.planner.harm import HOW_TO_LIFT
from stoker.instance import Blocked, Hold, HoldKind, Instance, Wait
from stoker.status import CHECK, FAILED

_write = writer_of(Blocked)


def set_hold(state: State, instance: Instance, hold: Hold | None) -> None:
    """The first trigger stands, for as long as the same change is held."""
    old = instance.blocked.hold
    if hold:
        trigger = hold.trigger._replace(detail=state.safe(hold.trigger.detail, instance))
        hold = Hold(hold.kind, state.safe(hold.detail, instance), trigger)
    if hold and not (old and (old.kind, old.detail) == (hold.kind, hold.detail)):
        _write(state, instance, hold=hold)
        state.note(instance, f"held: {describe_hold(state, instance, hold)}", CHECK, FAILED)
    elif old and not hold:
        _write(state, instance, hold=None)


def describe_hold(state: State, instance: Instance, hold: Hold) -> str:
    """What Stoker would do, what was seen, and the command that allows it."""
    if hold.kind is HoldKind.REFUSED:
        return str(hold)
    lifted = instance.spec.protect_set_in and not instance.spec.protect
    if hold.kind is HoldKind.PROTECTED and not lifted:
        return f"{hold}; {HOW_TO_LIFT}"
    flag = "--repair" if instance.observed.drift else "--existing --keep-sizes"
    return f"{hold}; `stoker up {state.root.name} {flag}` allows it"


def set_wait(state: State, instance: Instance, wait: Wait | None) -> None:
    if wait is not instance.blocked.wait:
        _write(state, instance, wait=wait)


def set_error(state: State, instance: Instance, error: str) -> None:
    if error != instance.blocked.error:
        _write(state, instance, error=error)


def clear(state: State, instance: Instance, *, failures_too: bool) -> None:
    if any(instance.blocked):
        failures = 0 if failures_too else instance.blocked.failures
        _write(state, instance, hold=None, wait=None, error="", failures=failures)


def count_failure(state: State, instance: Instance) -> None:
    failures = instance.blocked.failures
    retry_at = clock.now() + back_off(failures, first=1, longest=120)
    _write(state, instance, failures=failures + 1, retry_at=retry_at)


def reset_failures(state: State, instance: Instance, to: int = 0) -> None:
    if to != instance.blocked.failures:
        _write(state, instance, failures=to)
