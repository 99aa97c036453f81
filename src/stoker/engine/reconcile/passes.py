"""One pass over one root stack: do all that can be done, commit it, and say when to come back."""

from __future__ import annotations

import contextlib
import logging
import queue
import threading
import time
from collections.abc import Callable

from stoker.engine.actions import inherited, trusts
from stoker.engine.actions.context import StackContext
from stoker.engine.actions.in_flight import InFlight, Post
from stoker.engine.actions.runner import Actions
from stoker.engine.apply import failed_update, scaling
from stoker.engine.apply.snapshots import Snapshots
from stoker.engine.reconcile.autoscalers import Autoscalers
from stoker.engine.reconcile.background import Background
from stoker.engine.reconcile.inbox import CHANGED, Ignored, Inbox, NotNow
from stoker.engine.reconcile.observer import Observer
from stoker.engine.reconcile.operation import RunningOperation
from stoker.engine.runtime import clock, notifications
from stoker.engine.runtime.calls import Call
from stoker.engine.runtime.membership import Lease
from stoker.engine.runtime.process import Runtime
from stoker.engine.state import health, readers, snapshots, unfinished
from stoker.engine.state.operations import start_rollback, timeout_of
from stoker.engine.state.stack import State
from stoker.graph.builder.autoscalers import is_autoscaled
from stoker.graph.model.blueprint import Blueprint
from stoker.instance import Instance, Trigger
from stoker.plugin import Failure
from stoker.status import ADOPT, COMPLETE, FAILED, RESUME, ROLLBACK, SUSPEND
from stoker.store import deliveries, revisions, scheduling
from stoker.store.batch import Batch, write_batch
from stoker.store.errors import Fenced
from stoker.store.records import Message, Operation, Root, Stack
from stoker.store.transaction import Transaction

logger = logging.getLogger(__name__)

_BATCH_SECONDS = 0.25
"""How long a pass works between commits, and so how soon it notices a newer operation."""
_LINGER_SECONDS = 0.2
"""A wait this short costs less than a new pass."""
_POLL_SECONDS = 1.0
_IMPLIED = (health.Health.CONVERGED, health.Health.PAUSED)


class LiveStack:
    """A root stack in memory. It is kept from pass to pass, while no other process writes."""

    def __init__(
        self,
        runtime: Runtime,
        tx: Transaction,
        root: Root,
        blueprint: Callable[[str], Blueprint],
        post: Post,
    ) -> None:
        self.database, self.root_id, self.epoch = runtime.database, root.id, root.epoch
        self.state = State.load(tx, root.id)
        self._blueprint = blueprint
        context = StackContext(runtime, self.state, root.cloud)
        self.calls = InFlight(context, post)
        self._actions = Actions(context, self.calls, tx)
        self._runtime, self._root, self._lease = runtime, root, runtime.membership.lease
        self._snapshots = Snapshots(self._actions)
        self._inbox = Inbox(self._actions, self)
        self._observer = Observer(self._actions, self.reconsider)
        self._autoscalers = Autoscalers(self._actions, self, self._inbox.resize)
        self._messages: list[Message] = []
        self._background: Background | None = None
        self._running = self._resume(tx, root)
        self._more_to_do = False

    def poke(self) -> None:
        """Wake a pass that is waiting for calls, to read the store. Any thread may call this."""
        self.calls.returned.put(None)

    def catch_up(self, tx: Transaction, root: Root) -> None:
        """Learn of a newer operation, and of messages."""
        self._more_to_do |= root.paused != self._root.paused
        self.epoch, self._root, running = root.epoch, root, self._running
        self._actions.timeout = timeout_of(root)
        if root.operation_id != running.operation.id:
            running = self._running = self._resume(tx, root)
            self._background, self._more_to_do = None, True
        kept = root.settled or unfinished.kept_revision(running.operation)
        if self._background is None and not running.active and kept and not root.suspended:
            just_failed = not root.settled and running.ended_here
            behind = root.health != health.Health.CONVERGED
            behind &= not just_failed or failed_update.has_delayed(self.state, running.operation)
            self._background = Background(
                running.operation, self._actions, self._blueprint, running.converge, behind=behind
            )
            self._more_to_do |= self._background.busy
        self._messages = scheduling.unanswered(tx, root.id)

    def reconsider(self, instance: Instance, trigger: Trigger) -> None:
        if self._background:
            self._background.reconsider(instance, trigger)
        elif converge := self._running.converge:
            converge.reconsider(instance, trigger)
            if instance.inner_id:
                scaling.keep_size(self.state, instance, self._running.operation.id)

    def before_resize(self, group: Instance) -> None:
        """An update gives a group its template's size, so a signal must come after that."""
        running, stack = self._running, self.state.root
        if self._root.paused:
            raise Ignored(f"{stack.name} is paused")
        if running.active and running.converge and running.work.failure is None:
            node = running.converge.node_of(group)
            if not (
                node and node.instance_id == group.id and node.inner and group.applied.properties
            ):
                raise NotNow
        elif running.active or running.just_ended:
            raise NotNow
        elif self._background is None:
            status = f"{stack.action}_{stack.status}"
            raise Failure(f"{stack.name} is {status}, so nothing is scaled until it is updated")
        elif self._background.work.unfinished.holds(group.stack_id, group.name, [group]):
            raise Failure(
                f"the failed update has left {group.name} unfinished, so it is not scaled"
            )

    def before_autoscaling(self, group: Instance, *, shrinks: bool) -> None:
        """During an update a group only grows, and only if the update keeps its autoscaler."""
        if not self._measuring:
            raise NotNow
        self.before_resize(group)
        if self._running.active and (converge := self._running.converge):
            node = converge.node_of(group)
            if shrinks or not (node and is_autoscaled(node, group, self.state)):
                raise NotNow

    def observe(self, then: Callable[[], None]) -> None:
        if self._polling:
            self._observer.observe(then)
        else:
            then()

    def observe_one(self, instance: Instance) -> None:
        self._observer.observe_one(instance, for_drift=self._polling)

    def delete_snapshot(self, snapshot_id: str) -> None:
        self._snapshots.delete(snapshot_id, self._running.operation)

    def before_restart(self) -> None:
        if not self._polling:
            stack = self.state.root
            raise Failure(f"{stack.name} is {stack.action}_{stack.status}, so nothing is restarted")

    @property
    def _polling(self) -> bool:
        running = self._running
        idle = not (running.active or running.just_ended or self._root.suspended)
        return idle and self.state.root.deleted_at is None

    @property
    def is_operating(self) -> bool:
        return self._running.active

    @property
    def _measuring(self) -> bool:
        running = self._running
        if running.active:
            return running.converge is not None
        return self._background is not None and self._polling

    @property
    def _may_delete_twins(self) -> bool:
        return self._running.active or not self._root.paused or bool(self.state.root.deleted_at)

    def run(self, lease: Lease, stopping: threading.Event) -> Root:
        """Returns the root as it was left. Raises Fenced."""
        self._lease = lease
        if self._root.next_look is not None:
            self._observer.put_off(self._root.next_look)
        while not stopping.is_set():
            self._more_to_do = False
            self._running.check_deadline()
            self._inbox.read(self._messages)
            more = self._work()
            due = self._next_due()
            soon = due is not None and due < clock.now() + _LINGER_SECONDS
            last = not (more or soon or self.calls.pending)
            self._commit(last)
            if not self._root.in_pass:
                return self._root
            self.calls.send(lease)
            if not (more or last or self._more_to_do or self._inbox.read(self._messages)):
                self._wait(due)
        while self.calls.sent:  # nothing new is started, and what returns is recorded
            self._wait(None)
            self._receive_all()
            self._commit(last=False)
        return self._root

    def _receive_all(self) -> None:
        with contextlib.suppress(queue.Empty):
            while True:
                self._receive(self.calls.returned.get_nowait())

    def _work(self) -> bool:
        until = time.monotonic() + _BATCH_SECONDS
        self._receive_all()
        # The operation goes first, since it may give up an action that is due.
        more = self._advance(until)
        self._actions.run_due()
        if self._may_delete_twins:
            self._actions.twins.run_due()
        self._snapshots.advance(self._running.operation)
        if self._polling:
            self._observer.observe()
        if self._measuring:
            self._autoscalers.run_due()
        more = self._advance(until) or more
        if self._running.active:
            self._autoscalers.cut_short(self._running.work.waiters)
        if self._background and not self._busy:
            self._observer.offer_turn()
        return more

    def _advance(self, until: float) -> bool:
        if self._running.active:
            return self._running.advance(until)
        if self._background:
            return self._background.advance(self._root, until)
        self._actions.ended.clear()
        self._actions.failed.clear()
        return False

    def _wait(self, due: float | None) -> None:
        seconds = _POLL_SECONDS if due is None else min(_POLL_SECONDS, due - clock.now())
        with contextlib.suppress(queue.Empty):
            self._receive(self.calls.returned.get(timeout=max(seconds, 0)))

    def _receive(self, call: Call | None) -> None:
        if call is not None:
            self._actions.receive(call)

    def _next_due(self) -> float | None:
        running, moments = self._running, [self._actions.next_due(), self._snapshots.next_due()]
        deadline = running.operation.deadline
        if running.active:
            moments += [deadline, running.work.next_due()]
        elif running.operation.status == FAILED and moments[0] is not None:
            moments.append(deadline if deadline > clock.now() else None)
        if self._background:
            moments.append(self._background.next_due(self._root))
        if self._may_delete_twins:
            moments.append(self._actions.twins.next_due())
        if self._measuring:
            moments.append(self._autoscalers.next_due())
        if self._polling and not self._idle:
            moments.append(self._observer.next_due())
        return min((moment for moment in moments if moment is not None), default=None)

    def _commit(self, last: bool) -> None:
        state, running, host = self.state, self._running, self._runtime.membership.host
        if self._lease.lost:
            raise Fenced
        pins = self._actions.needs_host and self._root.host is None
        ended, changed = running.just_ended, self._health(self._root) != self._root.health
        writes = state.batch or last or ended or changed or pins
        with self.database.writing(self.root_id) if writes else self.database.reading() as tx:
            root = scheduling.owned_root(tx, self.root_id, self.epoch)
            before, ours = dict(vars(root)), root.operation_id == running.operation.id
            if not ours:
                _leave_root_alone(state)
            write_batch(tx, state.batch)
            if self._inherits and state.batch.removed:
                inherited.release(tx, state.batch.removed, self._remover(running.operation))
            if ours and ended:
                self._conclude(tx, root, running.operation)
            if writes and root.operation_id == running.operation.id:
                self._store_health(tx, root, ended)
            self._announce(tx, state.batch)
            tells = (ended or state.root in state.batch.changed) and not running.active
            told = readers.every(tx, state.root.project, self.root_id) if tells else []
            root.host = host if pins else root.host
            running.just_ended = False
            self.catch_up(tx, root)
            unread = self._inbox.has_unread(self._messages, deferred_too=ended)
            if last and not (self._more_to_do or unread):
                self._finish(root)
            if vars(root) != before:
                tx.update([root])
        state.batch = Batch()
        self.calls.committed()
        for stack, instance, _ in told:  # if this is lost, their next poll finds it
            self.calls.post([Message(root_id=stack.id, kind=CHANGED, instance_id=instance.id)])
        if ours and ended:
            self._report(running.operation)

    def _store_health(self, tx: Transaction, root: Root, ended: bool) -> None:
        """Each change is an event, unless the event of an operation's end has just said it."""
        before, root.health = root.health, self._health(root)
        implied = ended and (root.health in _IMPLIED or self.state.root.status == FAILED)
        if root.health != before and not implied:
            self.state.batch.events.append(event := health.change_event(self.state, root.health))
            tx.insert([event])

    def _health(self, root: Root) -> str:
        running = self._running
        follows = running.converge is None or running.converge.refresh.has_outdated_readers
        behind = running.just_ended and root.settled and follows
        behind |= root.settled and self._autoscalers.is_behind
        return health.health(self.state, root, operating=running.active, busy=self._busy or behind)

    def _finish(self, root: Root) -> None:
        """End the pass. While actions are under way, the stack stays with this server."""
        root.in_pass, root.next_due = False, self._next_due()
        root.node = root.node if self._actions.pending() else None
        root.next_look = self._observer.next_due() if self._polling and self._idle else None

    @property
    def _busy(self) -> bool:
        return self._background is not None and self._background.busy

    @property
    def _idle(self) -> bool:
        """Whether the drift poller may poll it, since finding no change would need no pass."""
        return not (self._busy or self.state.unconverged() or self._observer.is_counting)

    def _announce(self, tx: Transaction, batch: Batch) -> None:
        if batch.events:
            tx.announce(notifications.recorded(self.root_id), everywhere=False)
        if batch.documents:
            tx.announce(notifications.DEPLOYMENTS)
        if batch.deliveries or (batch.events and self._has_sinks):
            tx.announce(notifications.DELIVERIES)
        if self._messages and any(type(record) is Message for record in batch.changed):
            tx.announce(notifications.answered(self.root_id))

    def _report(self, operation: Operation) -> None:
        seconds = clock.now() - operation.started_at
        self._runtime.metrics.operations.labels(operation.action, operation.status).observe(seconds)
        about = {"stack_id": self.root_id, "request_id": operation.options.get("request")}
        logger.info("%s_%s in %.3f s", operation.action, operation.status, seconds, extra=about)

    def _conclude(self, tx: Transaction, root: Root, operation: Operation) -> None:
        tx.update([operation])
        if operation.action == ROLLBACK and operation.status == COMPLETE:
            revisions.mark_rolled_back(tx, root.id)
        elif operation.revision_id:
            ending = operation.status, self.state.root.reason, clock.now()
            revisions.end(tx, operation.revision_id, *ending)
        self._observer.start_over(operation.started_at)
        if (stack := self.state.root).deleted_at is not None:
            snapshots.forget_all(tx, stack)
            inherited.end(tx, stack, root.cloud, self._remover(operation))
            if not self._actions.twins.watches:  # otherwise the last watch to end retires it
                trusts.retire(tx, stack)
        if operation.status == COMPLETE and operation.action == RESUME:
            root.suspended = False
        elif operation.status == COMPLETE and operation.revision_id is not None:
            root.good_revision_id, root.settled, root.suspended = operation.revision_id, True, False
        elif operation.status == FAILED and operation.rollback:
            start_rollback(tx, self.state.root, root)
        elif kept := unfinished.kept_revision(operation):  # the new one, if only deletes failed
            root.good_revision_id = kept
        if operation.action == ADOPT and stack.action == SUSPEND:  # as it was in Heat
            root.suspended = True

    def _remover(self, operation: Operation) -> str | None:
        """The cloud that removes Heat's stack users, unless the stack is being left to Heat."""
        abandons = operation.options.get("abandon")
        return None if abandons else self._runtime.stack_domain_cloud or self._root.cloud

    def _resume(self, tx: Transaction, root: Root) -> RunningOperation:
        operation, stack = tx.get(Operation, root.operation_id), tx.get(Stack, root.id)
        if operation is None or stack is None:
            raise Fenced
        self.state.replace_root(stack)
        self._has_sinks = deliveries.has_sinks(tx, root.id)
        self._inherits = inherited.of_stack(tx, root.id) is not None
        self._actions.failed.clear()
        self._snapshots.load(tx)
        return RunningOperation(
            operation, self._actions, self._blueprint, self._snapshots, root.good_revision_id
        )


def _leave_root_alone(state: State) -> None:
    """A newer request has written the root stack's record, and that must stand."""
    root, batch = state.root, state.batch
    batch.changed.pop(root, None)
    batch.events = [e for e in batch.events if (e.stack_id, e.shown_id) != (root.id, root.id)]
