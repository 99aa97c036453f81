"""Looking at the real resources at intervals. A look that finds nothing new writes nothing."""

from __future__ import annotations

import random
import time
from collections.abc import Callable
from typing import Any

from stoker.engine.actions import Actions
from stoker.engine.calls import Call, copied
from stoker.graph import drift
from stoker.graph.secrecy import mark_attributes
from stoker.hot.values import same
from stoker.plugin import Gone, Observed
from stoker.plugin.catalog import PluginError
from stoker.store.records import COMPLETE, FAILED, Instance

_REPAIRS_BEFORE_BACK_OFF = 3
_MOVES_BEFORE_BACK_OFF = 5
_CALM_LOOKS = 10
"""After this many intervals with no repair, the earlier ones no longer count."""
_LONGEST_BACK_OFF = 3600.0


class Observer:
    def __init__(self, actions: Actions, changed: Callable[[Instance, str], None]) -> None:
        self.actions, self.state, self._changed = actions, actions.state, changed
        self._due: dict[float, float] = dict.fromkeys(self.state.intervals, 0.0)
        self._looking: set[str] = set()
        self._afterwards: list[Callable[[], None]] = []
        self._moves: dict[str, tuple[int, int]] = {}
        """Looks in a row that found new attributes, and how many actions there had been."""

    def next_due(self) -> float | None:
        for interval in self.state.intervals - self._due.keys():
            self._due[interval] = time.time() + interval
        return min(self._due.values(), default=None)

    @property
    def follows(self) -> bool:
        """The next look matters even if it finds nothing new."""
        self._moves = {key: v for key, v in self._moves.items() if key in self.state.instances}
        return bool(self._moves)

    def put_off(self, moment: float) -> None:
        """The watcher has been looking, and would next do so at this time."""
        now = time.time()
        self._due = {each: max(due, min(moment, now + each)) for each, due in self._due.items()}

    def start_over(self) -> None:
        self._due.clear()

    def look(self, then: Callable[[], None] | None = None) -> None:
        """At what is due or, with `then`, at everything."""
        now = time.time()
        due = {interval for interval, moment in self._due.items() if then or moment <= now}
        if then:
            due |= self.state.intervals
            self._afterwards.append(then)
        if due:
            self.state.intervals = {
                i.look_every for i in self.state.instances.values() if i.look_every
            }
            self._due = {k: v for k, v in self._due.items() if k in self.state.intervals}
        for interval in due & self.state.intervals:
            self._due[interval] = now + interval * random.uniform(0.9, 1)
        for instance in list(self.state.instances.values()) if due else ():
            if (
                instance.look_every in due
                and can_be_seen(instance)
                and not self.actions.calling(instance)
            ):
                self._look_at(instance)
        self._answer()

    def look_at_one(self, instance: Instance, *, for_drift: bool) -> None:
        """Its cloud says that it has changed. During an operation, only `degraded` is judged."""

        def finished(call: Call) -> None:
            if isinstance(call.answer, Observed) and instance.id in self.state.instances:
                self._degrade(instance, call.answer)

        if can_be_seen(instance) and for_drift and instance.look_every:
            self._look_at(instance)
        elif can_be_seen(instance):
            self.actions.look(instance, finished)

    def _degrade(self, instance: Instance, seen: Observed) -> None:
        """The first reason stands for as long as its first line does, and the rest is a log."""
        why = self.state.safe(str(seen.degraded), instance) if seen.degraded else ""
        if why.partition("\n")[0] != instance.degraded.partition("\n")[0]:
            self.state.assign(instance, degraded=why)
            if why:
                self.state.note(instance, f"degraded: {why}", "CHECK", FAILED)
            elif not (seen.error or seen.stopped):
                self.state.note(instance, "no longer degraded", "CHECK", COMPLETE)

    def _look_at(self, instance: Instance) -> None:
        def finished(call: Call) -> None:
            self._looking.discard(instance.id)
            if instance.id in self.state.instances:
                self._judge(instance, call)
            self._answer()

        try:
            self.actions.look(instance, finished)
            self._looking.add(instance.id)
        except PluginError as error:
            self._cannot_see(instance, str(error))

    def _answer(self) -> None:
        while self._afterwards and not self._looking:
            self._afterwards.pop()()

    def _judge(self, instance: Instance, call: Call) -> None:
        found: dict[str, object]
        match call.error or call.answer:
            case Gone():
                found = {"gone": True}
                self.state.assign(instance, degraded="")
            case Observed() as seen:
                self._degrade(instance, seen)
                try:
                    found = self._compare(instance, call, seen)
                except (TypeError, ValueError, RecursionError) as error:
                    return self._cannot_see(
                        instance, f"the type gave what cannot be stored: {error}"
                    )
            case other:
                return self._cannot_see(instance, str(other) or type(other).__name__)
        self._cannot_see(instance, "")
        news = self.state.assign(instance, drift=found)
        if news:
            self.state.note(
                instance, f"drift: {drift.summary(found)}" if found else "drift: none now"
            )
        interval = instance.look_every or 0
        if found and instance.convergence.get("drift") == "repair" and not instance.external:
            self._repair(instance, news)
        elif news and instance.held:
            self._changed(instance, f"{self._name(instance)} no longer drifts")
        elif not found and time.time() > instance.repaired_at + _CALM_LOOKS * interval:
            self.state.assign(
                instance, repairs=0, contested=instance.id in self._moves and instance.contested
            )
        return None

    def _compare(self, instance: Instance, call: Call, seen: Observed) -> dict[str, object]:
        if seen.error is not None:  # what a broken thing says of itself is not passed on
            return {"error": self.state.safe(seen.error, instance)}
        self._follow(instance, call, copied(dict(seen.attributes)))
        real, ignored = copied(dict(seen.properties)), instance.convergence.get("ignore", ())
        self.state.assign(instance, foreign=drift.pick(real, ignored))
        differing = _differing(instance, real)
        stopped = seen.stopped and self.state.safe(seen.stopped, instance)
        return {key: v for key, v in (("properties", differing), ("stopped", stopped)) if v}

    def _follow(self, instance: Instance, call: Call, attributes: dict[str, object]) -> None:
        """Pass on the attributes that have changed. A feedback loop through them is slowed."""
        steady = drift.steady(call.kind, instance.attributes, attributes)
        names = [name for name, v in steady.items() if not same(v, instance.attributes.get(name))]
        moves, actions = self._moves.pop(instance.id, (0, -1))
        if not names:
            return
        if time.time() < instance.quiet_until and moves:
            self._moves[instance.id] = moves, actions
            return
        moves = moves + 1 if self.actions.started != actions else 1
        self._moves[instance.id] = moves, self.actions.started
        if moves > _MOVES_BEFORE_BACK_OFF:
            self._contest(instance, moves - _MOVES_BEFORE_BACK_OFF, "its attributes keep changing")
        instance.attributes |= mark_attributes(
            call.kind, instance.properties, steady, call.answer.secrets
        )
        if call.kind.reference:
            instance.reference = instance.attributes.get(call.kind.reference)
        self.state.remember(instance)
        self.state.save(instance)
        self._changed(instance, f"{', '.join(names)} of {self._name(instance)} changed")

    def _repair(self, instance: Instance, news: bool) -> None:
        over = instance.repairs - _REPAIRS_BEFORE_BACK_OFF + 1
        if over > 0 and instance.quiet_until <= instance.repaired_at:
            self._contest(instance, over, f"it has been repaired {instance.repairs} times in a row")
        elif time.time() >= instance.quiet_until and (news or not instance.held):
            self._changed(
                instance, f"{self._name(instance)} drifted ({drift.summary(instance.drift)})"
            )

    def _contest(self, instance: Instance, times: int, why: str) -> None:
        pause = min(_LONGEST_BACK_OFF, (instance.look_every or 0) * 2 ** min(times, 20))
        self.state.assign(instance, contested=True, quiet_until=time.time() + pause)
        self.state.note(instance, f"contested: {why}, so it is left alone for {pause:g} s")

    def _cannot_see(self, instance: Instance, why: str) -> None:
        """An error is never taken for absence."""
        before = instance.look_error
        if bool(why) != bool(before):
            self.state.assign(instance, look_error=self.state.safe(why, instance))
        if why and not before:
            self.state.note(instance, f"it cannot be looked at: {why}")

    def _name(self, instance: Instance) -> str:
        return ".".join(self.state.path_of(instance))


def can_be_seen(instance: Instance) -> bool:
    made = instance.status == COMPLETE or instance.action in ("UPDATE", "CHECK", "RESUME")
    ours = instance.current and instance.action not in ("INIT", "DELETE") and not instance.left
    idle = instance.method is None and not instance.released
    return bool(made and idle and ours and instance.physical_id)


def is_as_stored(instance: Instance, call: Call) -> bool:
    """Whether an observer would do nothing about this look at a resource that was calm."""
    seen = call.answer
    if call.error or not isinstance(seen, Observed):
        return False
    if seen.error is not None or seen.stopped or seen.degraded:
        return False
    if instance.repairs and time.time() > instance.repaired_at + _CALM_LOOKS * (
        instance.look_every or 0
    ):
        return False
    try:
        attributes, real = copied(dict(seen.attributes)), copied(dict(seen.properties))
        steady = drift.steady(call.kind, instance.attributes, attributes)
        return (
            all(same(value, instance.attributes.get(name)) for name, value in steady.items())
            and drift.pick(real, instance.convergence.get("ignore", ())) == instance.foreign
            and not _differing(instance, real)
        )
    except (TypeError, ValueError, RecursionError):
        return False


def _differing(instance: Instance, real: dict[str, Any]) -> dict[str, Any]:
    if instance.external or instance.previous:
        return {}
    given = {k: v for k, v in instance.properties.items() if k in instance.given}
    return drift.between(given, real, instance.convergence.get("ignore", ()))
