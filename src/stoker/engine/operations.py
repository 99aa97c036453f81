"""Carrying one operation through its phases, to success, failure or its deadline."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator

from stoker.engine.actions import Actions
from stoker.engine.cleanup import Cleanup
from stoker.engine.converge import Converge
from stoker.engine.progress import Progress
from stoker.engine.state import NO_REASON
from stoker.engine.work import Phase, Work
from stoker.graph.blueprint import Blueprint
from stoker.store.records import COMPLETE, FAILED, IN_PROGRESS, Operation

CANCEL = "CANCEL"
_INTERRUPTING = {"DELETE": "the stack is being deleted", "ROLLBACK": "rolling back"}


class Running:
    """An operation in memory. All of it can be rebuilt from stored state."""

    def __init__(
        self, operation: Operation, actions: Actions, blueprint: Callable[[str], Blueprint]
    ) -> None:
        self.operation, self.actions, self.state = operation, actions, actions.state
        self.work = Work(operation, self.state, actions, Progress(self.state, operation.action))
        self.just_ended = False
        """The operation's new status has not been committed."""
        self._blueprint = blueprint
        self._phases: Iterator[Phase] = self._plan() if self.active else iter(())
        self._phase: Phase | None = None

    @property
    def active(self) -> bool:
        return self.operation.status == IN_PROGRESS

    def advance(self, until: float) -> bool:
        """Do what can be done. True if there is more, because `until` came first."""
        while True:
            self._notice_endings()
            if not self.active:
                return False
            if self.work.failure is not None:
                self._end(FAILED, self.work.failure)
            elif self._phase is None or self._phase.finished:
                self._phase = next(self._phases, None)
                if self._phase is None and self.work.failure is None:
                    self._end(COMPLETE, f"Stack {self.operation.action} completed successfully")
            elif not self._phase.step() and not self._phase.finished:
                return False
            elif time.monotonic() > until:
                return True

    def check_deadline(self) -> None:
        """The deadline also ends the actions that were left running when the operation failed."""
        if time.time() < self.operation.deadline:
            return
        pending = self.actions.pending()
        waits = [
            ".".join(self.state.path_of(i)) + ("" if i.reason == NO_REASON else f" ({i.reason})")
            for i in pending[:3]
        ]
        for instance in pending:
            self.actions.abandon(instance, "timed out")
        if self.active:
            self.work.failure = "Timed out" + (f" waiting for {', '.join(waits)}" if waits else "")

    def _plan(self) -> Iterator[Phase]:
        operation, work, state = self.operation, self.work, self.state
        if operation.action == CANCEL:
            self._interrupt("cancelled")
            work.failure = f"Stack {state.root.action} cancelled"
            return
        if why := _INTERRUPTING.get(operation.action):
            self._interrupt(why)
        unswept: list[str] = []
        if operation.revision_id is not None:
            catalog = self.actions.around.runtime.catalog(self.actions.around.cloud_name)
            converge = Converge(work, self._blueprint(operation.revision_id), catalog)
            yield converge
            unswept = list(converge.nesting.unswept)
        yield Cleanup(work, state.root.id, retain=operation.options.get("abandon", False))
        for stack_id in unswept:
            work.progress.complete(state.stacks[stack_id])
        for instance in state.instances.values():
            if instance.once_required:
                instance.once_required = []
                state.save(instance)

    def _interrupt(self, why: str) -> None:
        """Stop waiting for what older operations started, other than deletions that we want too."""
        for instance in self.actions.pending():
            wanted = instance.method == "delete" and self.operation.action != CANCEL
            if instance.acted_by != self.operation.id and not wanted:
                self.actions.abandon(instance, why)

    def _notice_endings(self) -> None:
        work, ended = self.work, self.actions.ended
        for instance, label in ended:
            if instance.status == FAILED and instance.acted_by == self.operation.id and self.active:
                work.fail(instance, instance.action, instance.reason, label)
            for then in work.waiters.pop(instance.id, ()):
                then()
        ended.clear()

    def _end(self, status: str, reason: str) -> None:
        operation, root = self.operation, self.state.root
        if status == FAILED:
            cancelled = operation.action == CANCEL
            self.work.progress.abort("cancelled" if cancelled else "the stack has failed")
        elif operation.revision_id is None:
            root.declared = {}
            root.outputs = {name: out | {"value": None} for name, out in root.outputs.items()}
            if operation.action == "DELETE":
                root.deleted_at = time.time()
        self.state.move_stack(root, root.action, status, reason)
        operation.status, self.just_ended = status, True
        self._phases, self._phase = iter(()), None
        self.work.waiters.clear()
