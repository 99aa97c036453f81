"""Asking a stack's autoscalers at each interval, also during an update, and resizing for them."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Container
from typing import Protocol

from stoker.engine.actions.runner import Actions
from stoker.engine.actions.services import prepare
from stoker.engine.apply import autoscaling, scaling
from stoker.engine.reconcile.inbox import Ignored, NotNow
from stoker.engine.runtime import clock
from stoker.engine.runtime.calls import Call
from stoker.engine.state import drift
from stoker.instance import Instance
from stoker.plugin import Failure, Observed, Resize
from stoker.plugin.catalog import PluginError
from stoker.status import COMPLETE, Action, Method

Resizer = Callable[[Instance, Resize, str], str]
_LONGEST_DELAY = 1.0


class ScalingControl(Protocol):
    def before_autoscaling(self, group: Instance, *, shrinks: bool) -> None:
        """Raises NotNow, Ignored or Failure."""

    @property
    def is_operating(self) -> bool: ...


class Autoscalers:
    def __init__(self, actions: Actions, stack: ScalingControl, resize: Resizer) -> None:
        self.actions, self.state = actions, actions.state
        self._stack, self._resize = stack, resize
        self._early: set[str] = set()
        """Those that had no data during an operation, which may not have made its source yet."""
        self._calls: dict[str, Call] = {}

    @property
    def is_behind(self) -> bool:
        """One has been made or changed, and has yet to say what its group needs."""
        return any(map(self._is_overdue, self._working()))

    def next_due(self) -> float | None:
        idle = (each for each in self._working() if not self.actions.calling(each))
        return min(map(self._due, idle), default=None)

    def run_due(self) -> None:
        for scaler in self._working():
            if self._due(scaler) <= clock.now() and not self.actions.calling(scaler):
                try:
                    call, services = prepare(self.actions.context, scaler, Method.MEASURE)
                except PluginError as error:
                    self._early.discard(scaler.id)
                    self._fail(scaler, str(error))
                    continue
                measured = functools.partial(self._measured, scaler, self._stack.is_operating)
                self._calls[scaler.id] = call
                self.actions.call_aside(scaler, call, services, measured)

    def cut_short(self, awaited: Container[str]) -> None:
        """Keep a slow source of metrics from delaying an operation that waits for these ids."""
        for scaler_id, call in self._calls.items():
            if scaler_id in awaited:
                call.deadline = min(call.deadline, (call.began or clock.now()) + _LONGEST_DELAY)

    def _working(self) -> list[Instance]:
        return list(filter(drift.is_observable, self.state.autoscalers()))

    def _is_overdue(self, scaler: Instance) -> bool:
        changed = scaler.metric.asked_at < min(scaler.updated_at, clock.now())
        return changed or (scaler.id in self._early and not self._stack.is_operating)

    def _due(self, scaler: Instance) -> float:
        if self._is_overdue(scaler):
            return min(scaler.updated_at, clock.now())
        return scaler.metric.asked_at + self._interval(scaler)

    def _interval(self, scaler: Instance) -> float:
        shortest = self.actions.context.runtime.operator_settings.shortest_interval
        return max(scaler.spec.convergence.interval, shortest)

    def _measured(self, scaler: Instance, in_operation: bool, call: Call) -> None:
        self._early.discard(scaler.id)
        del self._calls[scaler.id]
        if scaler not in self._working():
            return None
        group = scaling.group_of(self.state, scaler)
        size = scaling.size_of(self.actions.context, group) if group else None
        if group is None or size is None:
            return self._fail(scaler, f"{scaler.spec.scales} is no group that this stack can scale")
        if call.error and (in_operation or call.deadline < math.inf):
            self._early.add(scaler.id)
            return autoscaling.record_no_data(self.state, scaler)
        if call.error:
            why = self.actions.explain(scaler, call, call.error)
            return self._fail(scaler, f"its metric has no data, so it changes nothing: {why}")
        autoscaling.record(self.state, scaler, call.answer, size, self._interval(scaler))
        refusal = None
        try:
            self._follow(scaler, group, size)
        except (NotNow, Ignored):
            pass  # the next sample asks again
        except Failure as error:
            refusal = f"it cannot scale {group.name}: {error}"
        return drift.set_degraded(self.state, scaler, Observed(degraded=refusal))

    def _follow(self, scaler: Instance, group: Instance, size: int) -> None:
        context = self.actions.context
        scalers = [each for each in self._working() if each.spec.scales == scaler.spec.scales]
        wanted = autoscaling.size_for(scalers, size)
        wish = Resize(lambda _: wanted)
        if clock.now() < group.group.cooldown_until or wanted == size:
            return
        if (granted := scaling.size_after(context, group, wish)) == size:
            return
        self._stack.before_autoscaling(group, shrinks=granted < size)
        cause = max(filter(autoscaling.is_current, scalers), key=lambda each: each.metric.needs)
        by = f"{'.'.join(self.state.path_of(cause))}, for {cause.metric.reason}"
        done = self._resize(group, wish, by)
        self.state.note(cause, f"{done}, for {cause.metric.reason}", Action.SIGNAL, COMPLETE)
        for each in scalers:
            autoscaling.record_size(self.state, each, granted)

    def _fail(self, scaler: Instance, why: str) -> None:
        autoscaling.record_no_data(self.state, scaler)
        drift.set_degraded(self.state, scaler, Observed(degraded=why))
