"""The last phase of an operation: deleting what the template no longer wants."""

from __future__ import annotations

import time

from stoker.engine.work import Work
from stoker.graph.order import Order, Visit
from stoker.graph.wanted import RETAIN
from stoker.store.records import COMPLETE, IN_PROGRESS, Instance


def discard(work: Work, instance: Instance, *, retain: bool = False) -> bool:
    """Start deleting an idle instance. True if that needs no action, and so is done."""
    if retain or instance.external or instance.deletion_policy == RETAIN:
        reason = "left in place, and no longer part of this stack"
    elif instance.physical_id is None and not instance.may_exist:
        reason = ""
    else:
        work.start(instance, "DELETE", "delete")
        return False
    if instance.action != "INIT":
        work.progress.touch(instance.stack_id)
        work.state.move(instance, "DELETE", COMPLETE, reason)
    work.state.remove(instance)
    return True


class Cleanup:
    def __init__(self, work: Work, stack_id: str, *, retain: bool = False) -> None:
        """With `retain`, every real thing is left in place."""
        self.work, self.state, self._retain = work, work.state, retain
        self._order = None
        if not work.kept.issuperset(self.state.instances):
            self._order = Order(
                self.state, stack_id, lambda i: i.id not in work.kept, backwards=True
            )

    @property
    def finished(self) -> bool:
        return self._order is None or self._order.finished

    def step(self) -> bool:
        visit = next(self._order.ready(), None) if self._order else None
        if self._order and visit and self._visit(visit, self._order):
            self._order.done(visit)
        return visit is not None

    def _visit(self, visit: Visit, order: Order) -> bool:
        """True if the visit is over."""
        work, instance = self.work, self.state.instances.get(visit.instance.id)
        if instance is None:
            return True
        if instance.inner_id is not None:
            self._visit_stack(instance, visit.leaves)
            return True
        if instance.method != "delete" and not work.actions.calling(instance):
            if instance.method:
                work.actions.abandon(instance, "it is being deleted")
            if discard(work, instance, retain=self._retained(visit)):
                return True
        work.when_idle(instance, lambda: order.again(visit))
        return False

    def _visit_stack(self, facade: Instance, leaves: bool) -> None:
        stack = self.state.stacks.get(facade.inner_id or "")
        if stack and not leaves and (stack.action, stack.status) != ("DELETE", IN_PROGRESS):
            self.work.progress.begin(stack, "DELETE")
        if stack and leaves:
            stack.deleted_at = time.time()
            self.work.progress.complete(stack)
            del self.state.stacks[stack.id]
        if leaves:
            self.state.remove(facade)

    def _retained(self, visit: Visit) -> bool:
        """What is in a retained nested stack is retained with it."""
        outer = visit.parent
        while outer and not (outer.chosen and outer.instance.deletion_policy == RETAIN):
            outer = outer.parent
        return self._retain or outer is not None
