"""Carrying one operation through its phases, to success, failure or its deadline."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator

from stoker.engine.actions.runner import Actions
from stoker.engine.apply import (
    failed_update,
    gate,
    hooks,
    inheritance,
    moves,
    safeguards,
    stack_actions,
    takeover,
)
from stoker.engine.apply.cleanup import Cleanup
from stoker.engine.apply.converge import Converge, reason_of
from stoker.engine.apply.overtaken import Overtaken
from stoker.engine.apply.progress import Progress
from stoker.engine.apply.snapshots import Snapshots
from stoker.engine.apply.work import BACKGROUND, Phase, Work
from stoker.engine.runtime import clock
from stoker.engine.state import health, readers, unfinished
from stoker.graph.builder.walk import Graph
from stoker.graph.model.blueprint import Blueprint
from stoker.graph.model.stored import instances_in
from stoker.status import (
    CANCEL,
    CHECK,
    COMPLETE,
    DELETE,
    FAILED,
    IN_PROGRESS,
    PRUNE,
    ROLLBACK,
    SUSPEND,
    Action,
    Method,
    Status,
)
from stoker.store.records import Operation

_INTERRUPTING = {
    DELETE: "the stack is being deleted",
    ROLLBACK: "rolling back",
    SUSPEND: "the stack is being suspended",
}


class RunningOperation:
    """An operation in memory. All of it can be rebuilt from stored state."""

    def __init__(
        self,
        operation: Operation,
        actions: Actions,
        blueprint: Callable[[str], Blueprint],
        snapshots: Snapshots,
        good_revision_id: str | None,
    ) -> None:
        self._snapshots, self._remark = snapshots, ""
        self.operation, self.actions, self.state = operation, actions, actions.state
        self.work = Work(operation, self.state, actions, Progress(self.state, operation.action))
        self.just_ended = False
        """The operation's new status has not been committed."""
        self.ended_here = False
        """It has ended in this process, so no background work can have been interrupted since."""
        self.converge: Converge | None = None
        self._blueprint, self._good_revision_id = blueprint, good_revision_id
        self._phases: Iterator[Phase] = self._plan() if self.active else iter(())
        self._phase: Phase | None = None
        self._departing = False

    @property
    def active(self) -> bool:
        return self.operation.status == IN_PROGRESS

    def advance(self, until: float) -> bool:
        """Do what can be done. True if there is more, because `until` came first."""
        work = self.work
        while self.active:
            work.catch_up()
            if work.failure is not None:
                if not self._finish_departures():
                    self._end(FAILED, work.failure)
                elif not (
                    self.converge
                    and (self.converge.deletions.step() or self.converge.deletions.report())
                ):
                    return False
            elif self._phase is None or self._phase.finished:
                self._phase = next(self._phases, None)
                if self._phase is None and work.failure is None:
                    done = f"Stack {self.operation.action} completed successfully"
                    self._end(COMPLETE, done + self._remark + safeguards.what_was_kept(work))
            elif not self._phase.step() and not self._phase.finished:
                return False
            elif time.monotonic() > until:
                return True
        return False

    def check_deadline(self) -> None:
        """The deadline also ends the actions that were left running when the operation failed."""
        if clock.now() < self.operation.deadline or self.operation.status == COMPLETE:
            return
        waits = health.waits(self.state)[:3]
        for instance in self.actions.pending():
            if self.active or instance.execution.actor != BACKGROUND:
                self.actions.abandon(instance, "timed out")
        if self.active:
            late = "Timed out" + (f" waiting for {', '.join(waits)}" if waits else "")
            self._end(FAILED, self.work.failure or late)

    def _finish_departures(self) -> bool:
        """Delete members that have left their peers, despite the failure. True until done."""
        if self.converge is None or self.operation.rollback:
            return False
        deletions = self.converge.deletions
        if not self._departing:
            self._departing = True
            deletions.cancel()
            self.converge.departures.hurry()
        return deletions.busy and not self.work.deletion_failed

    def _plan(self) -> Iterator[Phase]:
        operation, work, state = self.operation, self.work, self.state
        self._interrupt()
        if operation.action == CANCEL:
            yield Overtaken.to_cancel(work)
            work.failure = f"Stack {state.root.action} cancelled"
        elif operation.action in stack_actions.METHODS:
            yield (action := stack_actions.StackAction(work))
            work.failure = action.findings(state.root) if operation.action == CHECK else None
        elif operation.action == PRUNE:
            yield from self._prune(operation.options["nested"])
        elif operation.revision_id is not None:
            if (restore := operation.options.get("restore")) and restore["disks"]:
                yield (verifying := self._snapshots.verify(restore["snapshot_id"]))
                if verifying.failure:
                    work.failure = verifying.failure
                    return
            blueprint = self._blueprint(operation.revision_id)
            if state.instances:
                with self.actions.context.runtime.database.reading() as tx:
                    takeover.prepare(tx, state, 0 if restore else operation.options.get("revert"))
                    readers.refresh(tx, state)
            if refusal := reason_of(state, moves.begin(work, blueprint, self._good_revision_id)):
                work.failure = refusal
                return
            self.converge = Converge(work, blueprint)
            yield self.converge
            takeover.confirm(state)
            self._remark = self.converge.restoring.account()
            if work.inherits:
                inheritance.restore_states(work)
        elif operation.action != Action.SNAPSHOT:
            yield from self._delete_all(abandon=operation.options.get("abandon", False))
        elif "snapshot" in operation.options:  # that of the first release saves no disk
            yield (saving := self._snapshots.take(operation.options["snapshot"]))
            work.failure = saving.failure

    def _delete_all(self, *, abandon: bool) -> Iterator[Phase]:
        """Snapshots go last, so that a delete which fails leaves them to restore from."""
        deleted = self.operation.action == DELETE
        if not abandon:
            yield Overtaken.to_delete(self.work)
        going = instances_in(self.state, self.state.root.id)
        if not abandon and safeguards.refuses_to_delete(self.work, going):
            return
        kept = () if abandon else safeguards.keep_protected(self.work, going)
        if deleted and abandon:
            self._snapshots.leave_all()
        yield Cleanup(self.work, [each for each in going if each not in kept], retain=abandon)
        if deleted and not abandon:
            yield (deleting := self._snapshots.delete_all())
            self.work.failure = deleting.failure

    def _prune(self, stack_id: str) -> Iterator[Phase]:
        state = self.state
        if (stack := state.stacks.get(stack_id)) and (facade := state.facade_of(stack)):
            if safeguards.refuses_to_delete(self.work, [facade]):
                return
            holders = list(state.lineage(facade))[1:]
            yield Overtaken.to_delete(self.work)
            yield Cleanup(self.work, [facade])
            for holder in holders:
                self.work.progress.complete(state.stacks[holder.inner_id or ""])

    def _interrupt(self) -> None:
        """Stop waiting for what older work started, other than deletions."""
        why = _INTERRUPTING.get(self.operation.action)
        give_up = self.operation.options.get("abandon", False)
        for instance in self.actions.pending() if why else ():
            if (
                instance.execution.actor != self.operation.id
                and instance.execution.method != Method.DELETE
            ):
                self.actions.abandon(instance, why or "", force=give_up)
        self.actions.supersede_calls(give_up=give_up)
        self.actions.replaced.clear()
        for instance in self.state.unconverged():
            hooks.supersede(self.state, instance, self.operation.id)
        gate.give_up(self.state, failed=False)

    def _survey(self) -> None:
        """Record what a failed update leaves unfinished, so that all else is still kept up."""
        operation, converge, kept = self.operation, self.converge, self._good_revision_id
        if operation.revision_id and kept and not operation.rollback:
            kept = operation.revision_id if converge and converge.only_deletes else kept
            catalog = self.actions.context.catalog
            graph = Graph(self._blueprint(kept), catalog, self.state, self.state.scrubber)
            found = failed_update.survey(self.state, graph, kept)
            operation.options = operation.options | {unfinished.KEY: found}

    def _end(self, status: Status, reason: str) -> None:
        operation, root = self.operation, self.state.root
        if status == FAILED:
            cancelled = operation.action == CANCEL
            gate.give_up(self.state, failed=True)
            self.work.progress.abort("cancelled" if cancelled else "the stack has failed")
            self._survey()
            self.converge = None
        elif operation.revision_id is None and operation.action in (DELETE, ROLLBACK):
            root.declared = {}
            root.outputs = {name: out | {"value": None} for name, out in root.outputs.items()}
            if operation.action == DELETE:
                root.deleted_at = clock.now()
        if operation.action != PRUNE:
            self.state.move_stack(root, root.action, status, reason)
        operation.status, self.just_ended = status, True
        self.ended_here = operation.revision_id is not None
        self._phases, self._phase = iter(()), None
        self.work.waiters.clear()
