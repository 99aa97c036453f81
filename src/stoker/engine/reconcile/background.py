"""Keeping a stack true to its template, from the end of one operation until the next."""

from __future__ import annotations

import time
from collections.abc import Callable

from stoker.engine.actions.runner import Actions
from stoker.engine.apply.converge import Converge
from stoker.engine.apply.progress import Progress
from stoker.engine.apply.work import Work
from stoker.engine.runtime import clock
from stoker.engine.state.operations import timeout_of
from stoker.engine.state.unfinished import Unfinished, kept_revision
from stoker.graph.model.blueprint import Blueprint
from stoker.instance import Instance, Trigger
from stoker.status import UPDATE
from stoker.store.records import Operation, Root


class Background:
    def __init__(
        self,
        operation: Operation,
        actions: Actions,
        blueprint: Callable[[str], Blueprint],
        converge: Converge | None,
        *,
        behind: bool,
    ) -> None:
        """Without `converge`, the graph is built at the first trigger, or at once if `behind`."""
        self.actions, self.state, self._blueprint = actions, actions.state, blueprint
        progress = Progress(self.state, UPDATE)
        self.work = converge.work if converge else Work(operation, self.state, actions, progress)
        self.work.background, self.work.progress = True, progress
        self.work.unfinished = Unfinished(self.state, operation)
        self._revision_id, self._converge = kept_revision(operation), converge
        self._triggers: dict[str, Trigger] = {}
        self._behind = behind and converge is None

    @property
    def busy(self) -> bool:
        unfinished = self._converge is not None and not self._converge.finished
        return unfinished or self._behind or bool(self._triggers)

    def reconsider(self, instance: Instance, trigger: Trigger) -> None:
        self._triggers[instance.id] = trigger

    def next_due(self, root: Root) -> float | None:
        limit = timeout_of(root)
        deadlines = [started_at + limit for _, started_at in self._timed()]
        return min(
            filter(None, [*deadlines, not root.paused and self.work.next_due()]), default=None
        )

    def advance(self, root: Root, until: float) -> bool:
        """Do what can be done. True if there is more, because `until` came first."""
        limit = timeout_of(root)
        for instance, started_at in self._timed():
            if clock.now() > started_at + limit:
                self.actions.abandon(instance, "timed out")
                self.work.fail(instance, instance.action, instance.reason)
                self.actions.ended.append(instance)
        self.work.catch_up()
        if root.paused or not self.busy:
            return False
        if self._converge is None:
            blueprint = self._blueprint(self._revision_id or root.revision_id)
            self._converge = Converge(self.work, blueprint)
        converge, self._behind = self._converge, False
        while self._triggers:
            instance_id, trigger = self._triggers.popitem()
            if instance_id in self.state.instances:
                converge.reconsider(self.state.instances[instance_id], trigger)
        while converge.step():
            self.work.catch_up()
            if time.monotonic() > until:
                return True
        return False

    def _timed(self) -> list[tuple[Instance, float]]:
        """The actions that the stack's time-out applies to, each with its start."""
        running = (i for i in self.actions.pending() if not i.execution.cancelled)
        return [(i, i.execution.started_at) for i in running if i.execution.started_at]
