"""What the phases of one operation share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from stoker.engine.actions import Actions
from stoker.engine.progress import Progress
from stoker.engine.state import State
from stoker.store.records import Instance, Operation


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
    failure: str | None = None
    """Why the operation has failed. From then on, nothing new starts."""
    kept: set[str] = field(default_factory=set)
    """The instances that the template still wants."""
    waiters: dict[str, list[Callable[[], None]]] = field(default_factory=dict)

    def start(self, instance: Instance, action: str, method: str, reason: str = "") -> None:
        self.progress.touch(instance.stack_id)
        self.actions.start(instance, action, method, self.operation.id, reason)

    def when_idle(self, instance: Instance, then: Callable[[], None]) -> None:
        """Call `then` when the instance's call has returned, or its action has ended."""
        self.waiters.setdefault(instance.id, []).append(then)

    def fail(self, instance: Instance, action: str, message: str, label: str = "") -> None:
        if self.failure is None:
            self.failure = self.progress.fail(instance, action, message, label)
