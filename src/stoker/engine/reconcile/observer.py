"""Polling a stack's real resources during a pass. A poll that finds nothing new writes nothing."""

from __future__ import annotations

import functools
import random
from collections.abc import Callable

from stoker.engine.actions import results
from stoker.engine.actions.runner import Actions
from stoker.engine.reconcile.failing_members import FailingMembers
from stoker.engine.runtime import clock
from stoker.engine.runtime.calls import Call
from stoker.engine.state import blocked, drift
from stoker.instance import HoldKind, Instance, Trigger, TriggerKind, Wait
from stoker.plugin import Failure, Gone, Observed
from stoker.plugin.catalog import PluginError
from stoker.status import CHECK, COMPLETE, FAILED

_REPAIRS_BEFORE_BACK_OFF = 3
_CHANGES_BEFORE_BACK_OFF = 5
_HELD_FOR_OTHERS = (HoldKind.TOO_MANY, HoldKind.FOLLOWER)
"""These end with a change to another resource, so each poll asks again."""


class Observer:
    def __init__(self, actions: Actions, reconsider: Callable[[Instance, Trigger], None]) -> None:
        self.actions, self.state, self._reconsider = actions, actions.state, reconsider
        self._due: dict[float, float] = dict.fromkeys(self.state.intervals, 0.0)
        self._observing: set[str] = set()
        self._outdated: set[str] = set()
        """Polls that began before a user asked for one, and so must be made again."""
        self._busy: set[Instance] = set()
        """Those that a user's poll must still ask, once another call of theirs has returned."""
        self._afterwards: list[Callable[[], None]] = []
        self._unheard: set[Instance] = set()
        """What is broken, and waits for the other answers of its poll, or for its own next one."""
        self._changes: dict[str, tuple[int, int]] = {}
        """Polls in a row that found new attributes, and how many actions there had been."""
        self._extra: dict[Instance, float] = {}
        """Polls of one resource that come before its interval is over."""
        self._members = FailingMembers(actions)
        self._offered_after = 0

    def next_due(self) -> float | None:
        for interval in self.state.intervals - self._due.keys():
            self._due[interval] = clock.now() + interval
        return min([*self._due.values(), *self._extra.values()], default=None)

    @property
    def is_counting(self) -> bool:
        """Attributes have just changed, so the next poll matters even if it finds nothing new."""
        self._changes = {k: v for k, v in self._changes.items() if k in self.state.instances}
        return bool(self._changes or self._extra)

    def put_off(self, moment: float) -> None:
        """Take over from the drift poller, which would next have polled at this time."""
        now = clock.now()
        self._due = {each: max(due, min(moment, now + each)) for each, due in self._due.items()}

    def start_over(self, began: float) -> None:
        """An operation polls nothing, so the next poll is due an interval after it `began`.

        What it has left drifted or degraded is polled at once.
        """
        self._due = {interval: began + interval for interval in self.state.intervals}
        self._extra = {i: clock.now() for i in self.state.unconverged() if i.spec.poll_interval}

    def offer_turn(self) -> None:
        """Background work has finished, so a member that waited for another may now be repaired."""
        if self.actions.started != self._offered_after:
            self._offered_after, waiting = self.actions.started, self.state.unconverged()
            self._extra |= {i: clock.now() for i in waiting if i.blocked.wait is Wait.TURN}

    def observe(self, then: Callable[[], None] | None = None) -> None:
        """Poll what is due. With `then`, poll everything, and call it when all have answered."""
        now, state = clock.now(), self.state
        due = {interval for interval, moment in self._due.items() if then or moment <= now}
        if then:
            due |= state.intervals
            self._afterwards.append(then)
            self._outdated |= self._observing
        instances = list(state.instances.values()) if due else []
        if due:
            self._members.forget()
            state.intervals = {i.spec.poll_interval for i in instances if i.spec.poll_interval}
            self._due = {k: v for k, v in self._due.items() if k in state.intervals}
        for interval in due & state.intervals:
            self._due[interval] = now + interval * random.uniform(0.9, 1)
        extra = [instance for instance, moment in self._extra.items() if moment <= now]
        for instance in extra:
            del self._extra[instance]
        extra = [instance for instance in extra if instance.spec.poll_interval not in (None, *due)]
        owed, self._busy = self._busy, set()
        for instance in (*owed, *extra, *(i for i in instances if i.spec.poll_interval in due)):
            if instance.id not in state.instances or not drift.is_observable(instance):
                continue
            if not self.actions.calling(instance):
                self._observe(instance)
            elif (then or instance in owed) and instance.id not in self._observing:
                self._busy.add(instance)
        self._answer()

    def observe_one(self, instance: Instance, *, for_drift: bool) -> None:
        """Poll one that its cloud says has changed. An operation records only `degraded`."""

        def finished(call: Call) -> None:
            if isinstance(call.answer, Observed) and instance.id in self.state.instances:
                drift.set_degraded(self.state, instance, call.answer)

        if drift.is_observable(instance) and for_drift and instance.spec.poll_interval:
            self._observe(instance)
        elif drift.is_observable(instance):
            self.actions.observe(instance, finished)

    def _observe(self, instance: Instance) -> None:
        def finished(call: Call) -> None:
            self._observing.discard(instance.id)
            if instance.id in self.state.instances:
                self._record(instance, call)
                if instance.id in self._outdated and drift.is_observable(instance):
                    self._outdated.discard(instance.id)
                    self._observe(instance)
            self._answer()

        try:
            self.actions.observe(instance, finished)
            self._observing.add(instance.id)
        except PluginError as error:
            drift.set_error(self.state, instance, str(error))

    def _answer(self) -> None:
        while self._afterwards and not (self._observing or self._busy):
            self._afterwards.pop()()

    def _record(self, instance: Instance, call: Call) -> None:
        state, seen = self.state, call.answer
        if isinstance(seen, Observed) and seen.pending and not call.error:
            drift.set_error(state, instance, "")
            if seen.degraded:
                drift.set_degraded(state, instance, seen)
            return self._cannot_tell(instance, pending=str(seen.pending))
        if isinstance(seen, Observed | Gone):
            drift.set_degraded(state, instance, seen)
        try:
            found = drift.compare(instance, call)
        except Failure as error:
            drift.set_error(state, instance, str(error))
            return self._cannot_tell(instance)
        drift.set_error(state, instance, "")
        drift.set_pending(state, instance, "")
        self._record_monitor(instance, seen.healthy if isinstance(seen, Observed) else None)
        if found.attributes is not None:
            self._propagate(instance, call, found)
        differs = found.drift
        if not (differs.gone or differs.stopped) and differs.error is None:
            failure = self._members.verdict(instance)
            differs = differs._replace(error=failure, by_monitor=bool(failure))
        if is_new := drift.record(state, instance, differs, found.foreign):
            now = instance.observed.drift
            state.note(instance, f"drift: {now or 'none now'}", CHECK, FAILED if now else COMPLETE)
        if differs.error is None and not self._members.failing(instance):
            drift.set_mended(state, instance, False)
        spec = instance.spec
        if differs and spec.convergence.drift == "repair" and not spec.external:
            repair = functools.partial(self._repair, instance, is_new)
            if differs.error is not None and self._observing and instance not in self._unheard:
                self._unheard.add(instance)  # others may be broken too, or show that it serves
                self._afterwards.append(repair)
            else:
                repair()
        elif (is_new and instance.blocked.hold) or (
            instance.blocked.wait and not instance.observed.unhealthy
        ):
            self._trigger(instance, TriggerKind.DRIFT_ENDED)
        elif not differs and drift.repairs_are_old(instance):
            drift.forget_repairs(state, instance, still_changing=instance.id in self._changes)
        return None

    def _cannot_tell(self, instance: Instance, pending: str = "") -> None:
        """Only polls in a row that find it broken count toward its grace period."""
        drift.set_pending(self.state, instance, pending)
        if not drift.has_lasted(instance):
            drift.restart_grace(self.state, instance)

    def _record_monitor(self, link: Instance, healthy: bool | None) -> None:
        self._members.heard(link, healthy)
        if (healthy is False or link.observed.failing_at) and drift.set_failing(
            self.state, link, healthy is False
        ):
            self._members.forget()
            self._extra |= dict.fromkeys(self._members.sources(link), clock.now())

    def _propagate(self, instance: Instance, call: Call, found: drift.Finding) -> None:
        """Pass on the attributes that have changed. A feedback loop through them is slowed."""
        count, actions = self._changes.pop(instance.id, (0, -1))
        if not found.changed:
            return
        if clock.now() < instance.observed.quiet_until and count:
            self._changes[instance.id] = count, actions
            return
        count = count + 1 if self.actions.started != actions else 1
        self._changes[instance.id] = count, self.actions.started
        if (over := count - _CHANGES_BEFORE_BACK_OFF) > 0:
            drift.contest(self.state, instance, over, "its attributes keep changing")
        results.store_attributes(self.state, instance, call, found.attributes or {})
        self._trigger(instance, TriggerKind.ATTRIBUTES_CHANGED, ", ".join(found.changed))

    def _repair(self, instance: Instance, is_new: bool) -> None:
        self._unheard.discard(instance)
        if instance.id not in self.state.instances or not instance.observed.drift:
            return
        if self._still_serves(instance):
            return
        seen, hold = instance.observed, instance.blocked.hold
        over = seen.repairs - _REPAIRS_BEFORE_BACK_OFF + 1
        ask = functools.partial(self._trigger, instance, TriggerKind.DRIFTED, str(seen.drift))
        if is_new and hold:  # what was held may no longer be the step to take
            ask()
        if seen.drift.error is not None and not (drift.has_lasted(instance) or seen.unhealthy):
            self._extra[instance] = seen.broken_at + instance.spec.convergence.grace_seconds
            if not hold:
                blocked.set_wait(self.state, instance, Wait.GRACE)
        elif over > 0 and seen.quiet_until <= seen.repaired_at:
            why = f"it has been repaired {seen.repairs} times in a row"
            drift.contest(self.state, instance, over, why)
        elif clock.now() >= seen.quiet_until and (not hold or hold.kind in _HELD_FOR_OTHERS):
            ask()

    def _still_serves(self, instance: Instance) -> bool:
        """What is broken and passes a monitor is left alone, and its grace period does not run."""
        seen = instance.observed
        broken = seen.drift.error is not None and not (seen.drift.by_monitor or seen.unhealthy)
        if serves := broken and self._members.serves(instance):
            drift.restart_grace(self.state, instance)
            blocked.set_hold(self.state, instance, None)
            blocked.set_wait(self.state, instance, Wait.SERVING)
        elif instance.blocked.wait is Wait.SERVING:
            blocked.set_wait(self.state, instance, None)
        return serves

    def _trigger(self, instance: Instance, kind: TriggerKind, detail: str = "") -> None:
        self._reconsider(instance, Trigger(kind, ".".join(self.state.path_of(instance)), detail))
