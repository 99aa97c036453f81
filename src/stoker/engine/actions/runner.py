"""Running actions on resources. This module writes `Instance.execution`.

An action under way is stored with its progress and the time of its next call. Nothing here knows
why it was started, so any later pass can continue it.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import heapq
import logging
import math
import traceback
from collections.abc import Callable
from typing import Any

from stoker.backoff import back_off
from stoker.engine.actions import disks, results
from stoker.engine.actions.context import StackContext
from stoker.engine.actions.in_flight import Finished, InFlight, Pending
from stoker.engine.actions.orphans import REASON, leave_tombstone
from stoker.engine.actions.services import StackServices, cancel_deployment, prepare
from stoker.engine.actions.side_effects import SideEffects
from stoker.engine.actions.twins import Twins
from stoker.engine.runtime import clock
from stoker.engine.runtime.calls import Call, Interrupted
from stoker.engine.state import blocked, drift
from stoker.engine.state.stack import State, writer_of
from stoker.instance import Drift, Execution, Instance
from stoker.plugin import Failure, Gone, NotReady, Observed, Ready, ResourceType, Retry
from stoker.plugin.catalog import PluginError
from stoker.status import (
    ADOPT,
    CHECK,
    COMPLETE,
    CREATE,
    DELETE,
    FAILED,
    IN_PROGRESS,
    UPDATE,
    Action,
    Method,
    Status,
)
from stoker.store.transaction import Transaction

logger = logging.getLogger(__name__)

_SHORTEST_WAIT = 0.01
_FORMER_IDS = 3
_MAKING = (Method.CREATE, Method.UPDATE, Method.DELETE)
_write = writer_of(Execution)

Signalled = Callable[[Call, StackServices], None]


class Actions:
    def __init__(self, context: StackContext, calls: InFlight, tx: Transaction) -> None:
        self.calls, self.timeout = calls, math.inf
        self.context, self.state = context, context.state
        self.ended: collections.deque[Instance] = collections.deque()
        """Instances whose call has returned, or whose action has ended."""
        self.failed: list[tuple[Instance, str]] = []
        """Each with the name of the error class that failed it."""
        self.replaced: collections.deque[tuple[Instance, Instance]] = collections.deque()
        """Each whose update has given it a new id, with the instance that now has the old one."""
        self.twins = Twins(context, self, tx)
        self.side_effects = SideEffects(context)
        self.started = 0
        self.needs_host = False
        """The stack has something that only this machine can reach."""
        self._due: list[tuple[float, str]] = []
        self._watchers: dict[str, set[str]] = {}
        self._due_at: dict[str, float] = {}
        # Watchers are not stored, so each waiting action is called at once, and registers again.
        for instance in self.pending():
            self._schedule(instance, instance.execution.due if instance.execution.retries else 0)
        for instance in self.state.unconverged():
            _write(self.state, instance, unreturned="")

    def pending(self) -> list[Instance]:
        return [i for i in self.state.unconverged() if i.execution.method is not None]

    def calling(self, instance: Instance) -> bool:
        """Whether a call is under way. Until it returns, the instance must be left alone."""
        return instance.id in self.calls.by_instance

    def is_uninterruptible(self, instance: Instance) -> bool:
        """Whether it has an action under way that nothing but its type can end."""
        kind = self._kind_of(instance) if instance.execution.method else None
        return bool(kind and kind.uninterruptible)

    def may_replace(self, instance: Instance) -> bool:
        """Whether an update may give it another id."""
        return bool((kind := self._kind_of(instance)) and kind.update_may_replace)

    def _kind_of(self, instance: Instance) -> ResourceType | None:
        with contextlib.suppress(PluginError):  # its next call reports that
            return self.context.kind_of(instance)
        return None

    def next_due(self) -> float | None:
        while self._due:
            due, instance_id = self._due[0]
            instance = self.state.instances.get(instance_id)
            waits = instance and instance.execution.method and not self.calling(instance)
            if waits and self._due_at.get(instance_id) == due:
                return due
            heapq.heappop(self._due)
        return None

    def start(
        self,
        instance: Instance,
        action: Action,
        method: Method,
        actor: str,
        reason: str = "",
        previous: dict[str, Any] | None = None,
    ) -> None:
        """Start an action. A virtual type's may be over on return, and others wait for `send`."""
        before, now = instance.execution, clock.now()
        whole = instance.action not in (CREATE, ADOPT) or instance.status == COMPLETE
        _write(
            self.state,
            instance,
            method=method,
            actor=actor,
            started_at=now,
            due=now,
            retries=0,
            progress={},
            previous=before.previous if previous is None else previous,
            awaits_twins=False,
            cancelled=False,
            released=before.released or method in (Method.RELEASE, Method.RESTORE),
            intact=action == DELETE and (before.intact if instance.action == action else whole),
        )
        if method == Method.DELETE:
            disks.begin_delete(self.state, instance)
        self.started += 1
        self._continue(instance, announce=(action, reason))

    def run_due(self) -> None:
        now = clock.now()
        while (due := self.next_due()) is not None and due <= now:
            instance_id = heapq.heappop(self._due)[1]
            del self._due_at[instance_id]
            self._continue(self.state.instances[instance_id])

    def wake(self, instance: Instance) -> None:
        """Let an instance that waits, and those that watch it, be called again at once."""
        for instance_id in (instance.id, *self._watchers.pop(instance.id, ())):
            waiting = self.state.instances.get(instance_id)
            if waiting and waiting.execution.method:
                self._schedule(waiting, 0)

    def abandon(self, instance: Instance, reason: str, *, force: bool = False) -> None:
        """Stop waiting for an action. A call that has begun is still recorded when it returns.

        Without `force`, an uninterruptible action is only told, and goes on until its type ends it.
        """
        if force or not self.is_uninterruptible(instance):
            abort(self.state, instance, reason)
            if (kind := self._kind_of(instance)) and kind.runs_on:
                cancel_deployment(self.context, instance, reason)
            if call := self.calls.by_instance.get(instance.id):
                call.withdrawn = True
        elif _write(self.state, instance, cancelled=True, actor=""):
            self._schedule(instance, 0)

    def fail(self, instance: Instance, reason: str) -> None:
        self._end(instance, FAILED, reason)
        self.ended.append(instance)

    def supersede_calls(self, *, give_up: bool) -> None:
        """A new operation either gives up the calls under way, or shows that it waits for them."""
        for call, pending in self.calls.pending.items():
            if give_up:
                call.deadline = 0
            elif (
                its := self.state.instances.get(pending.instance.id)
            ) and not its.execution.method:
                _write(self.state, its, unreturned=call.method)
        if give_up:
            self.twins.let_go()

    def signal(self, instance: Instance, details: Any, finished: Signalled) -> None:
        call, services = prepare(self.context, instance, Method.SIGNAL, details)
        self._dispatch(call, Pending(instance, services, lambda _: finished(call, services)))

    def observe(self, instance: Instance, finished: Finished) -> None:
        """Call `observe`, and store nothing."""
        self.call_aside(instance, *prepare(self.context, instance, Method.OBSERVE), finished)

    def call_aside(
        self, instance: Instance, call: Call, services: StackServices, finished: Finished
    ) -> None:
        """Make a call that is no part of an action, and store nothing."""
        self._dispatch(call, Pending(instance, services, finished, stores=False))

    def check_health(self, instance: Instance, waited: float, finished: Finished) -> None:
        """Call `check_health`, for which the engine has `waited` so far, and store nothing."""
        call, services = prepare(self.context, instance, Method.CHECK_HEALTH)
        call.context.elapsed = waited
        self._dispatch(call, Pending(instance, services, finished, stores=False))

    def receive(self, call: Call) -> None:
        self._finish(call, self.calls.take(call))

    def _finish(self, call: Call, pending: Pending) -> None:
        instance, services, finished, stores = pending
        if instance.execution.unreturned:
            _write(self.state, instance, unreturned="")
        if stores:
            self._store_result(instance, call, services)
        finished(call)
        if instance.execution.method:  # it may have become due during this call
            missed = any(self._differs(key, services.context.state) for key in services.watched)
            missed |= instance.execution.cancelled and not call.context.cancelled
            self._schedule(instance, 0 if missed else self._due_at.get(instance.id))
        self.ended.append(instance)

    def _differs(self, key: str, snapshot: State) -> bool:
        """Whether the metadata that a call has read from its snapshot has changed since."""
        then, now = snapshot.instances.get(key), self.state.instances.get(key)
        return bool(then and now and then.metadata != now.metadata)

    def _continue(self, instance: Instance, announce: tuple[Action, str] | None = None) -> None:
        method = instance.execution.method
        assert method is not None
        if instance.execution.revocable:
            _write(self.state, instance, revocable=False)
        try:
            if instance.execution.awaits_twins and instance.id in self.twins.watches:
                searched = functools.partial(self._await_twins, instance)
                return self.call_aside(instance, *self.twins.search(instance), searched)
            call, services = prepare(self.context, instance, *disks.next_call(instance) or [method])
        except PluginError as error:
            instance.action = announce[0] if announce else instance.action
            return self.fail(instance, str(error))
        if instance.execution.may_exist and method in _MAKING and _may_have_made(call):
            self.twins.expect(instance, call)
        call.find_first = instance.execution.may_exist and instance.physical_id is None
        if call.find_first or (method == Method.CREATE and not call.kind.virtual):
            sent_again = instance.execution.sent_again or call.find_first
            _write(self.state, instance, may_exist=True, sent_again=sent_again)
        if announce:
            self.state.move(instance, announce[0], IN_PROGRESS, announce[1])
        finished = functools.partial(self._conclude, instance)
        return self._dispatch(call, Pending(instance, services, finished))

    def _dispatch(self, call: Call, pending: Pending) -> None:
        instance = pending.instance
        if call.kind.virtual and call.method != Method.MEASURE:
            error = self.context.runtime.caller.run(call, instance.root_id).error
            if isinstance(error, Interrupted):
                raise error.cause  # the pass is tried again, so an outage refuses no signal
            return self._finish(call, pending)
        if pending.stores:
            apart = call.method == Method.SIGNAL or call.kind.uninterruptible
            acting = not apart and instance.execution.started_at
            call.deadline = (acting or clock.now()) + self.timeout
        self.needs_host = self.needs_host or self.context.is_on_this_machine(instance)
        return self.calls.add(call, pending)

    def _store_result(self, instance: Instance, call: Call, services: StackServices) -> None:
        state, execution, known = self.state, instance.execution, instance.physical_id
        if replaced := results.set_aside(state, instance, call):
            self.replaced.append((instance, replaced))
        progress = results.store(state, instance, call)
        if progress or execution.progress:
            _write(state, instance, progress=progress)
        if execution.sent_again and known and known != instance.physical_id:
            _write(state, instance, former_ids=(*execution.former_ids, known)[:_FORMER_IDS])
        state.batch.documents.update(services.documents)
        for other in services.watched:
            self._watchers.setdefault(other, set()).add(instance.id)
        for note in services.notes:
            state.note(instance, note)

    def _conclude(self, instance: Instance, call: Call) -> None:
        abandoned = instance.execution.method is None
        checks = instance.action == CHECK and not (instance.spec.external or abandoned)
        watched = instance.id in self.twins.watches and not instance.execution.awaits_twins
        if call.method in (Method.SNAPSHOT, Method.DELETE_SNAPSHOT):
            why = self.explain(instance, call, call.error) if call.error else ""
            if disks.conclude(self.state, instance, call, why):
                _write(self.state, instance, progress={})
                call.error, call.answer = None, NotReady(0)
        match call.error or call.answer:
            case Ready() if call.method == Method.DELETE and watched and not abandoned:
                _write(self.state, instance, awaits_twins=True, intact=False)
                self._wait(instance, 0, "", 0)
            case NotReady() | Retry() if not abandoned:
                self._call_again(instance, call.error or call.answer)
            case _ if not abandoned and _is_mending(instance, call):
                self._mend(instance, call)
            case Observed(pending=passing, degraded=lack, error=None, stopped=None) if checks and (
                passing or lack
            ):
                self._end(instance, FAILED, str(lack or passing))
            case Ready() | Observed(error=None, stopped=None):
                self._succeed(instance, call.method)
            case _ if abandoned:
                pass
            case Gone():
                what = f"Resource {instance.physical_id} ({instance.type})"
                drift.record(self.state, instance, Drift(gone=True))
                self._end(instance, FAILED, f"{what} can not be found.")
            case Observed(error=problem, stopped=how):
                said = str(problem or how)
                found = Drift(error=said) if problem else Drift(stopped=said)
                drift.record(self.state, instance, found)
                self._end(instance, FAILED, said)
            case Exception() as error:
                if not (isinstance(error, Failure) and error.untouched):
                    _write(self.state, instance, intact=False)
                self._end(instance, FAILED, self.explain(instance, call, error), _label(error))
        if call.kind.update_may_replace and call.method in (Method.CREATE, Method.UPDATE):
            self._keep_one_of_each_id(instance, call)

    def _keep_one_of_each_id(self, instance: Instance, call: Call) -> None:
        """If two instances stood for one thing, the clean-up of either would delete it for both."""
        state = self.state
        if instance.execution.method or instance.physical_id is None:
            return
        alike = results.with_same_id(state, instance, call.kind)
        others = [each for each in alike if not (each.execution.method or self.calling(each))]
        if others and (instance.action, instance.status) == (CREATE, FAILED):
            state.assign(instance, physical_id=None, reference=None, shown_id="")
            _write(state, instance, may_exist=False)
            return
        for other in others:
            if other.current:
                state.make_current(instance)
            state.remove(other)
            self.ended.append(other)

    def _await_twins(self, instance: Instance, call: Call) -> None:
        """A twin would keep what the resource used from being deleted, so it goes before that."""
        if instance.execution.method is None or instance.id not in self.twins.watches:
            return
        tried = instance.execution.progress.get("deleting twins")
        if call.error:
            self._conclude(instance, call)
        elif tried and (stuck := self.twins.failed(instance)):
            why = f"{stuck[0].shown_id}, {REASON}, cannot be deleted: {stuck[0].reason}"
            self._end(instance, FAILED, why)
        elif left := self.twins.delete_found(instance, call):
            _write(self.state, instance, progress={"deleting twins": True})
            self._wait(instance, 1, f"waiting for {left[0].shown_id} to go", 0)
        else:
            self._succeed(instance, Method.DELETE)

    def _call_again(self, instance: Instance, outcome: NotReady | Exception) -> None:
        if isinstance(outcome, NotReady):
            if outcome.revocable and instance.execution.method == Method.DELETE:
                _write(self.state, instance, revocable=True)
            return self._wait(instance, max(outcome.seconds, _SHORTEST_WAIT), outcome.reason, 0)
        retries = instance.execution.retries
        pause = back_off(retries, first=0.5, longest=30, jitter=0.3)
        return self._wait(instance, pause, f"retrying: {outcome}", retries + 1)

    def _mend(self, instance: Instance, call: Call) -> None:
        """A mend is followed by `observe`, which alone can tell whether it has helped."""
        state, seen = self.state, call.error or call.answer
        if call.method != Method.OBSERVE:
            why = call.error and f"it cannot be mended: {self.explain(instance, call, call.error)}"
            _write(state, instance, method=Method.OBSERVE, progress={})
            return self._wait(instance, 0, why or "", 0)
        if isinstance(seen, Exception):
            return self._call_again(instance, seen)
        if isinstance(seen, Observed) and seen.pending:
            return self._call_again(instance, NotReady(1, str(seen.pending)))
        found = Drift(gone=isinstance(seen, Gone))
        if isinstance(seen, Observed):
            found = Drift(error=seen.error, stopped=str(seen.stopped or ""))
        blocked.reset_failures(state, instance)
        self._end(instance, COMPLETE, f"mending it has not helped: {found}" if found else "")
        drift.record(state, instance, found)
        return None

    def explain(self, instance: Instance, call: Call, error: Exception) -> str:
        if isinstance(error, NotImplementedError):
            return f"{instance.implementation} lacks a method that {call.method} needs"
        if not isinstance(error, Failure | Retry):
            trace = self.state.safe("".join(traceback.format_exception(error)), instance)
            logger.warning("%s of %s failed:\n%s", call.method, instance.name, trace)
        return str(error) or type(error).__name__

    def _succeed(self, instance: Instance, method: Method) -> None:
        state, seen = self.state, instance.observed.drift
        self.side_effects.note(instance)
        if method == Method.UPDATE:
            _write(state, instance, previous=None)
            if seen:
                drift.record(state, instance, seen._replace(properties={}))
        elif method in (Method.OBSERVE, Method.RESUME, Method.RESTART):
            drift.record(state, instance, Drift(properties=seen.properties))
        elif method == Method.RESTORE:
            _write(state, instance, released=False)
        blocked.reset_failures(state, instance)
        self._end(instance, COMPLETE)
        if method != Method.DELETE:
            return
        self.twins.note_deleted(instance)
        if instance.execution.sent_again:
            leave_tombstone(state, instance)
        if instance.spec.hooks or instance.spec.webhooks:  # the record stays for post-delete
            instance.physical_id = None
            _write(state, instance, may_exist=False, intact=False)
        else:
            state.remove(instance)

    def _end(self, instance: Instance, status: Status, reason: str = "", label: str = "") -> None:
        _write(self.state, instance, method=None, due=None, started_at=None, retries=0, progress={})
        if instance.execution.cancelled:
            _write(self.state, instance, cancelled=False)
        self._due_at.pop(instance.id, None)
        self.state.move(instance, instance.action, status, reason)
        if status == FAILED:
            self.failed.append((instance, label))

    def _wait(self, instance: Instance, seconds: float, reason: str, retries: int) -> None:
        _write(self.state, instance, due=clock.now() + seconds, retries=retries)
        self._schedule(instance, instance.execution.due)
        if reason and (reason := self.state.safe(reason, instance)) != instance.reason:
            instance.reason = reason
            self.state.note(instance, reason)

    def _schedule(self, instance: Instance, due: float | None) -> None:
        self._due_at[instance.id] = due or 0.0
        heapq.heappush(self._due, (due or 0.0, instance.id))


def abort(state: State, instance: Instance, reason: str) -> None:
    """End its action, so that no pass continues it."""
    intact = instance.execution.intact and disks.is_saving(instance)
    _write(state, instance, method=None, due=None, actor="", intact=intact)
    _write(state, instance, cancelled=False, revocable=False)
    state.move(instance, instance.action, FAILED, f"{instance.action} aborted ({reason})")


def _may_have_made(call: Call) -> bool:
    try:
        return bool(call.kind.may_have_made(call.context))
    except Exception:  # a fault in the type must not stop the pass, and looking does no harm
        return True


def _is_mending(instance: Instance, call: Call) -> bool:
    restarts = call.method == Method.RESTART and instance.observed.mended
    return instance.action == UPDATE and (
        restarts or call.method in (Method.REPAIR, Method.OBSERVE)
    )


def _label(error: Exception | None) -> str:
    """Heat puts an error's class before its text. Stoker's own errors need no such label."""
    plain = error is None or isinstance(error, Failure | Retry | NotImplementedError)
    return "" if plain else type(error).__name__
