"""Looking at the real resources at intervals. A look that finds nothing new writes nothing."""

from __future__ import annotations

import random
from collections.abc import Callable
from typing import Any

from stoker.backoff import back_off
from stoker.engine.actions.runner import Actions
from stoker.engine.runtime import clock
from stoker.engine.runtime.calls import Call, copied
from stoker.graph.planner import drift
from stoker.graph.planner.secret_attributes import mark_attributes
from stoker.hot.values import same
from stoker.plugin import Gone, Observed
from stoker.plugin.catalog import PluginError
from stoker.status import CHECK, COMPLETE, DELETE, INIT, RESUME, UPDATE
from stoker.store.records import Instance

_REPAIRS_BEFORE_BACK_OFF = 3
_MOVES_BEFORE_BACK_OFF = 5
_POLLS_TO_FORGET = 10
"""After this many intervals with no repair, the earlier ones no longer count."""
_LONGEST_BACK_OFF = 3600.0


class Observer:
    def __init__(self, actions: Actions, changed: Callable[[Instance, str], None]) -> None:
        self.actions, self.state, self._changed = actions, actions.state, changed
        self._due: dict[float, float] = dict.fromkeys(self.state.intervals, 0.0)
        self._observing: set[str] = set()
        self._afterwards: list[Callable[[], None]] = []
        self._moves: dict[str, tuple[int, int]] = {}
        """Looks in a row that found new attributes, and how many actions there had been."""

    def next_due(self) -> float | None:
        for interval in self.state.intervals - self._due.keys():
            self._due[interval] = clock.now() + interval
        return min(self._due.values(), default=None)

    @property
    def follows(self) -> bool:
        """The next look matters even if it finds nothing new."""
        self._moves = {key: v for key, v in self._moves.items() if key in self.state.instances}
        return bool(self._moves)

    def put_off(self, moment: float) -> None:
        """The watcher has been looking, and would next do so at this time."""
        now = clock.now()
        self._due = {each: max(due, min(moment, now + each)) for each, due in self._due.items()}

    def start_over(self) -> None:
        self._due.clear()

    def observe(self, then: Callable[[], None] | None = None) -> None:
        """At what is due or, with `then`, at everything."""
        now = clock.now()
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
                and is_observable(instance)
                and not self.actions.calling(instance)
            ):
                self._observe(instance)
        self._answer()

    def _observe(self, instance: Instance) -> None:
        def finished(call: Call) -> None:
            self._observing.discard(instance.id)
            if instance.id in self.state.instances:
                self._judge(instance, call)
            self._answer()

        try:
            self.actions.observe(instance, finished)
            self._observing.add(instance.id)
        except PluginError as error:
            self._set_error(instance, str(error))

    def _answer(self) -> None:
        while self._afterwards and not self._observing:
            self._afterwards.pop()()

    def _judge(self, instance: Instance, call: Call) -> None:
        found: dict[str, object]
        match call.error or call.answer:
            case Gone():
                found = {"gone": True}
            case Observed() as seen:
                try:
                    found = self._compare(instance, call, seen)
                except (TypeError, ValueError, RecursionError) as error:
                    return self._set_error(
                        instance, f"the type gave what cannot be stored: {error}"
                    )
            case other:
                return self._set_error(instance, str(other) or type(other).__name__)
        self._set_error(instance, "")
        is_new = self.state.assign(instance, drift=found)
        if is_new:
            self.state.note(
                instance, f"drift: {drift.summary(found)}" if found else "drift: none now"
            )
        interval = instance.look_every or 0
        if found and instance.convergence.get("drift") == "repair" and not instance.external:
            self._repair(instance, is_new)
        elif is_new and instance.held:
            self._changed(instance, f"{self._name(instance)} no longer drifts")
        elif not found and clock.now() > instance.repaired_at + _POLLS_TO_FORGET * interval:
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
        if clock.now() < instance.quiet_until and moves:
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

    def _repair(self, instance: Instance, is_new: bool) -> None:
        over = instance.repairs - _REPAIRS_BEFORE_BACK_OFF + 1
        if over > 0 and instance.quiet_until <= instance.repaired_at:
            self._contest(instance, over, f"it has been repaired {instance.repairs} times in a row")
        elif clock.now() >= instance.quiet_until and (is_new or not instance.held):
            self._changed(
                instance, f"{self._name(instance)} drifted ({drift.summary(instance.drift)})"
            )

    def _contest(self, instance: Instance, times: int, why: str) -> None:
        pause = back_off(times, first=instance.look_every or 0, longest=_LONGEST_BACK_OFF, jitter=0)
        self.state.assign(instance, contested=True, quiet_until=clock.now() + pause)
        self.state.note(instance, f"contested: {why}, so it is left alone for {pause:g} s")

    def _set_error(self, instance: Instance, why: str) -> None:
        """An error is never taken for absence."""
        before = instance.look_error
        if bool(why) != bool(before):
            self.state.assign(instance, look_error=self.state.safe(why, instance))
        if why and not before:
            self.state.note(instance, f"it cannot be looked at: {why}")

    def _name(self, instance: Instance) -> str:
        return ".".join(self.state.path_of(instance))


def is_observable(instance: Instance) -> bool:
    made = instance.status == COMPLETE or instance.action in (UPDATE, CHECK, RESUME)
    ours = instance.current and instance.action not in (INIT, DELETE) and not instance.left
    idle = instance.method is None and not instance.released
    return bool(made and idle and ours and instance.physical_id)


def is_as_stored(instance: Instance, call: Call) -> bool:
    """Whether an observer would do nothing about this look at a resource that was calm."""
    seen = call.answer
    if call.error or not isinstance(seen, Observed) or seen.error is not None or seen.stopped:
        return False
    if instance.repairs and clock.now() > instance.repaired_at + _POLLS_TO_FORGET * (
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
