"""Suspend, resume and check: one action on each resource, in the stored order."""

from __future__ import annotations

from stoker.engine.apply.work import Work
from stoker.engine.state import drift
from stoker.graph.model.stored import instances_in
from stoker.graph.planner.order import Order, Visit
from stoker.instance import Instance
from stoker.status import (
    ADOPT,
    CHECK,
    COMPLETE,
    CREATE,
    DELETE,
    FAILED,
    IN_PROGRESS,
    INIT,
    RESUME,
    SUSPEND,
    Method,
)
from stoker.store.records import Stack

METHODS = {SUSPEND: Method.SUSPEND, RESUME: Method.RESUME, CHECK: Method.OBSERVE}


class StackAction:
    def __init__(self, work: Work) -> None:
        self.work, self.state, self.action = work, work.state, work.operation.action
        self._order = Order(
            self.state,
            instances_in(self.state, self.state.root.id),
            lambda instance: instance.current and instance.action != INIT,
            backwards=self.action == SUSPEND,
        )

    @property
    def finished(self) -> bool:
        return self._order.finished

    def step(self) -> bool:
        visit = next(self._order.ready(), None)
        if visit and self._visit(visit):
            self._order.done(visit)
        return visit is not None

    def findings(self, stack: Stack) -> str | None:
        members = (self.state.current(stack.id, name) for name in self.state.members(stack.id))
        failed = [i for i in members if i and (i.action, i.status) == (CHECK, FAILED)]
        found = "; ".join(f"resources.{i.name}: {i.reason}" for i in failed[:5])
        return f"Resource CHECK failed: {found}" if failed else None

    def _visit(self, visit: Visit) -> bool:
        """True if the visit is over."""
        work, instance = self.work, self.state.instances.get(visit.instance.id)
        if instance is None or not all(h.current for h in self.state.lineage(instance)):
            return True
        if instance.inner_id is not None:
            self._visit_stack(instance, visit.leaves)
            return True
        busy = instance.execution.method or work.actions.calling(instance)
        if not busy and (instance.execution.actor == work.actor or not self._start(instance)):
            return True
        work.when_idle(instance, lambda: self._order.again(visit))
        return False

    def _start(self, instance: Instance) -> bool:
        """False if there is nothing to wait for."""
        action, state = self.action, (instance.action, instance.status)
        if action == RESUME and state[0] not in (SUSPEND, RESUME):
            return False  # the suspend failed before it got here
        unmade = instance.status == FAILED and state[0] in (CREATE, ADOPT, DELETE)
        if action == CHECK and (unmade or instance.observed.unhealthy):
            drift.set_unhealthy(self.state, instance, True)
            self.state.move(instance, action, FAILED, instance.reason)
            return False
        if action == SUSPEND and state[0] != action and state[1] != COMPLETE:
            message = f"State {tuple(map(str, state))} invalid for suspend"
            self.state.note(instance, message, action, FAILED)
            self.work.fail(instance, action, message)
            return False
        if instance.spec.external and action != CHECK:
            return False  # it is not this stack's to stop
        self.work.actions.start(instance, action, METHODS[action], self.work.actor)
        return True

    def _visit_stack(self, facade: Instance, leaves: bool) -> None:
        stack, progress = self.state.stacks.get(facade.inner_id or ""), self.work.progress
        if stack and not leaves and (stack.action, stack.status) != (self.action, IN_PROGRESS):
            progress.begin(stack, self.action)
        elif stack and leaves:
            progress.complete(stack, self.findings(stack) if self.action == CHECK else None)
