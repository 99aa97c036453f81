"""What the phases of one operation share, and the background work that follows it."""

from __future__ import annotations

import functools
import heapq
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Protocol

from stoker.engine.actions.runner import Actions
from stoker.engine.apply.policy import Change
from stoker.engine.apply.progress import Progress
from stoker.engine.runtime import clock
from stoker.engine.state import blocked
from stoker.engine.state.stack import State
from stoker.engine.state.unfinished import Unfinished
from stoker.graph.planner.promise import Promise
from stoker.instance import Instance
from stoker.status import ADOPT, CHECK, DELETE, FAILED, ROLLBACK, Action
from stoker.store.records import Operation

BACKGROUND = "background"

Then = Callable[[], None]


class Phase(Protocol):
    @property
    def finished(self) -> bool: ...

    def step(self) -> bool:
        """Do one thing that can be done now. False if there is none."""


@dataclass
class Work:
    operation: Operation
    state: State
    actions: Actions
    progress: Progress
    background: bool = False
    """The operation has succeeded. A failure now is retried, and stops only what depends on it."""
    failure: str | None = None
    """Why the operation has failed. From then on, nothing new starts."""
    deletion_failed: bool = False
    failed: set[Instance] = field(default_factory=set)
    """Failures of background work that the walk has yet to react to."""
    unfinished: Unfinished = field(default_factory=Unfinished)
    granted: dict[Instance, Change] = field(default_factory=dict)
    """Repairs that have passed their limits. One takes several steps, and counts once."""
    waiters: dict[str, list[Then]] = field(default_factory=dict)
    _timers: list[tuple[float, int, Then]] = field(default_factory=list)
    _serial: Iterator[int] = field(default_factory=itertools.count)

    @property
    def actor(self) -> str:
        return BACKGROUND if self.background else self.operation.id

    @property
    def adopts(self) -> bool:
        return self.operation.action == ADOPT and not self.background

    @property
    def goes_back(self) -> bool:
        """The operation is a rollback or a revert. Both keep what is protected, and go on."""
        return self.operation.action == ROLLBACK or bool(self.operation.options.get("revert"))

    @property
    def inherits(self) -> bool:
        """Whether it is an operator's import, which takes each resource as Heat has left it."""
        return self.adopts and "stack" in self.operation.options["adopt"]

    @functools.cached_property
    def promise(self) -> Promise | None:
        """What the operation's plan showed, if it was accepted with one."""
        shown = self.operation.options.get("promise")
        return Promise.from_data(shown) if shown else None

    @property
    def resizes(self) -> bool:
        """Whether groups get their template's size again."""
        return not (self.background or self.adopts or self.operation.options.get("keep_sizes"))

    @property
    def _tolerated(self) -> tuple[Action, ...]:
        """The actions whose failures do not stop the operation, which goes on to judge them."""
        if self.inherits:
            return ADOPT, CHECK
        return (CHECK,) if self.operation.action == CHECK and not self.background else ()

    def when_idle(self, instance: Instance, then: Then) -> None:
        """Call `then` when the instance's call has returned, or its action has ended."""
        self.waiters.setdefault(instance.id, []).append(then)

    def later(self, moment: float, then: Then) -> None:
        heapq.heappush(self._timers, (moment, next(self._serial), then))

    def next_due(self) -> float | None:
        return self._timers[0][0] if self._timers else None

    def catch_up(self) -> None:
        """Take note of the actions that have ended, and of the time."""
        actions = self.actions
        while actions.failed:
            instance, label = actions.failed.pop(0)
            if instance.execution.actor == self.actor and instance.action not in self._tolerated:
                self.deletion_failed |= instance.action == DELETE
                self.fail(instance, instance.action, instance.reason, label)
        while actions.ended:
            for then in self.waiters.pop(actions.ended.popleft().id, ()):
                then()
        while self._timers and self._timers[0][0] <= clock.now():
            heapq.heappop(self._timers)[2]()

    def fail(self, instance: Instance, action: Action, message: str, label: str = "") -> None:
        if self.background:
            self.progress.fail(instance, action, message, label)
            blocked.count_failure(self.state, instance)
            self.failed.add(instance)
        elif self.failure is None:
            self.failure = self.progress.fail(instance, action, message, label)

    def backs_off(self, instance: Instance, then: Then) -> bool:
        """True if a failure of background work is too recent. `then` is called when it is not."""
        waits = (
            self.background
            and instance.status == FAILED
            and instance.blocked.retry_at > clock.now()
        )
        if waits:
            self.later(instance.blocked.retry_at, then)
        return waits
