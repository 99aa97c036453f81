"""The health gate: what has changed must pass its monitors afresh. This writes `Instance.gate`.

A change is marked as unverified in the commit that starts it, so the mark outlives a crash and a
failed operation. A rollout asks about its batch before it starts the next, and an operation asks
about all that is left before it deletes what it has replaced. The monitors' answers are not stored.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from stoker.engine.apply.deletions import Deletions
from stoker.engine.apply.monitors import Monitors
from stoker.engine.apply.work import BACKGROUND, Work
from stoker.engine.runtime import clock
from stoker.engine.runtime.calls import Call
from stoker.engine.state import blocked, drift
from stoker.engine.state.stack import State, writer_of
from stoker.graph.model.nodes import ResourceNode
from stoker.graph.planner.steps import Action, Step, harms
from stoker.instance import GateState, Instance
from stoker.plugin import NotReady, Observed, Ready, Retry
from stoker.status import ADOPT, CHECK, COMPLETE, CREATE, FAILED, IN_PROGRESS, UPDATE

_SHORTEST_WAIT = 0.05
_RETRY_SECONDS = 2.0
_STOPPED = "the rollout has stopped"
_write = writer_of(GateState)

Excused = Callable[[Instance, Instance], bool]
"""Given a change and one of its monitors: whether that cannot be expected to pass yet."""


@dataclass
class _Check:
    """The wait for one monitor to pass a check that starts after `began`."""

    began: float
    due: float = 0.0
    passed: bool = False
    reason: str = ""
    failed: bool = False


class Gate:
    def __init__(self, work: Work, deletions: Deletions) -> None:
        self.work, self.state, self.deletions = work, work.state, deletions
        self.monitors = Monitors(work.actions.context)
        self._unverified = {i: None for i in self.state.instances.values() if i.gate.unverified}
        self._checks: dict[tuple[Instance, float], _Check] = {}
        """By the monitored instance, and the time at which its last change ended."""

    @property
    def is_clear(self) -> bool:
        return not self._owed(self._unverified)

    def mark(self, node: ResourceNode, step: Step, *, in_batch: bool) -> None:
        """Call this when a step has been started."""
        work, instance = self.work, self.state.instances.get(node.instance_id or "")
        if instance is None or step.action in (Action.KEEP, Action.USE):
            return
        self.monitors.learn(instance)
        founding = work.operation.action in (CREATE, ADOPT) and not work.background
        if founding or not self.monitors or not self._may_harm(instance, step, in_batch=in_batch):
            return
        # Background work brings such as new endpoints, which one failing member must not hold up.
        if work.background and (
            not in_batch or any(each.observed.degraded for each in self.monitors.of(instance))
        ):
            return
        if instance.gate.unverified in ("", BACKGROUND):
            _write(self.state, instance, unverified=work.actor)
        self._unverified[instance] = None

    def unverified(self, among: Iterable[Instance] | None = None) -> list[Instance]:
        """The changes that some monitor has yet to pass."""
        owed = self._owed(self._unverified if among is None else among)
        return [each for each in owed if self._monitors_of(each)]

    def was_out_of_service(self, change: Instance, monitored: Instance) -> bool:
        """Whether it is new, or was not known to serve before this operation."""
        left_over = change.gate.unverified != self.work.actor
        new = monitored.operation_id == self.work.actor
        return self.work.background or left_over or new or bool(monitored.observed.degraded)

    def passes(self, changes: Iterable[Instance], excused: Excused | None = None) -> bool:
        """Ask the monitors of these changes. After True, the next question starts afresh."""
        latest: dict[Instance, Instance] = {}
        for change in changes:
            if change.execution.method:
                return False
            for each in self._monitors_of(change):
                if not (excused and excused(change, each)):
                    latest[each] = max(latest.get(each, change), change, key=_ended)
        waiting = [each for each, change in latest.items() if not self._has_passed(each, change)]
        if not waiting:
            for each, change in latest.items():
                self._checks.pop((each, _ended(change)), None)
        return not waiting

    def verified(self, changes: Iterable[Instance], excused: Excused) -> None:
        """Unmark changes that have passed. One that was excused is asked about at the end."""
        for change in self.unverified(changes):
            if not any(excused(change, each) for each in self._monitors_of(change)):
                self._unmark(change)

    def finish(self) -> bool:
        """Call this once the graph is done. False while a change has yet to pass.

        Background work does not wait: from here on, a failing member shows as degraded.
        """
        owed = self._owed(self._unverified)
        ours = (each for each in owed if each.gate.unverified != BACKGROUND)
        if not self.passes(ours):
            return False
        for change in list(self._unverified):
            if not self.work.background or change.gate.unverified == BACKGROUND:
                self._unmark(change)
        for monitored, _ in self._checks:
            self._stop_waiting(monitored)
        self._checks.clear()
        return True

    def _may_harm(self, instance: Instance, step: Step, *, in_batch: bool) -> bool:
        kind = self.work.actions.context.kind_of(instance)
        if step.action is Action.UPDATE and not step.causes:
            return False  # it is only started or tried again
        if kind.runs_on:
            return True
        if kind.virtual or instance.spec.link:  # it only follows its ends
            return False
        if instance in self.monitors:
            return step.action is Action.REPLACE or (in_batch and step.action is Action.CREATE)
        return in_batch or (kind.role == "server" and harms(step))

    def _owed(self, instances: Iterable[Instance]) -> list[Instance]:
        """What a failed operation has left is for the next one, and not for background work."""
        return [
            each
            for each in instances
            if each in self._unverified
            and (each.gate.unverified == BACKGROUND or not self.work.background)
            and self._stays(each)
        ]

    def _stays(self, instance: Instance) -> bool:
        holders = self.state.lineage(instance)
        return instance.id in self.state.instances and all(
            each.current and each.id not in self.deletions.marked for each in holders
        )

    def _monitors_of(self, change: Instance) -> list[Instance]:
        return [
            each
            for each in self.monitors.of(change)
            if self._stays(each)
            and (each.physical_id or each.execution.method)
            and not each.observed.drift.gone
        ]

    def _has_passed(self, monitored: Instance, change: Instance) -> bool:
        if monitored.execution.method:
            return False
        now, key = clock.now(), (monitored, _ended(change))
        check = self._checks.setdefault(key, _Check(now))
        if check.passed:
            self._stop_waiting(monitored, "it has passed its monitor")
            drift.set_degraded(self.state, monitored, Observed())  # or it would last until a poll
            drift.set_failing(self.state, monitored, failing=False)
            return True
        if check.failed or now > check.began + self.work.actions.timeout:
            self._fail(monitored, change, check)
        elif check.reason and _write(self.state, monitored, waiting=check.reason):
            self.state.note(monitored, check.reason, CHECK, IN_PROGRESS)
        if check.due <= now and not (self.work.failure or self.work.actions.calling(monitored)):
            self._ask(monitored, check)
        return False

    def _ask(self, monitored: Instance, check: _Check) -> None:
        def finished(call: Call) -> None:
            answer = call.error or call.answer
            check.passed, seconds = isinstance(answer, Ready), _RETRY_SECONDS
            if isinstance(answer, NotReady):
                reason, seconds = answer.reason or "waiting for its monitor", answer.seconds
            elif isinstance(answer, Retry):
                reason = f"its monitor cannot be asked: {answer}"
            elif isinstance(answer, Exception):
                reason, check.failed = self.work.actions.explain(monitored, call, answer), True
            else:
                reason, check.failed = "check_health answered neither Ready nor NotReady", True
            check.reason = self.state.safe(reason, monitored)
            check.due = clock.now() + (0 if check.passed else max(seconds, _SHORTEST_WAIT))
            self.work.later(check.due, lambda: None)

        self.work.actions.check_health(monitored, clock.now() - check.began, finished)

    def _fail(self, monitored: Instance, change: Instance, check: _Check) -> None:
        """Background work goes on asking, and carries on if the member recovers."""
        why = check.reason if check.failed else f"timed out {check.reason}"
        if self.work.background:
            blocked.set_error(self.state, monitored, f"{_STOPPED}: {why}")
        else:
            _write(self.state, monitored, waiting=why)
            self.work.fail(change, UPDATE, why)

    def _stop_waiting(self, monitored: Instance, why: str = "it is no longer waited for") -> None:
        if monitored.id in self.state.instances:
            if monitored.blocked.error.startswith(_STOPPED):
                blocked.set_error(self.state, monitored, "")
            if _write(self.state, monitored, waiting=""):
                self.state.note(monitored, why, CHECK, COMPLETE)

    def _unmark(self, change: Instance) -> None:
        del self._unverified[change]
        if change.id in self.state.instances:
            _write(self.state, change, unverified="")


def give_up(state: State, *, failed: bool) -> None:
    """End every wait for a monitor. The changes stay unverified."""
    for instance in state.unconverged():
        if why := instance.gate.waiting:
            _write(state, instance, waiting="")
            if failed:
                state.note(instance, why, CHECK, FAILED)


def _ended(change: Instance) -> float:
    return change.updated_at
