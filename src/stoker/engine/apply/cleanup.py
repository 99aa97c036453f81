"""Deleting stored instances, each after all that used it."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from stoker.engine.apply import hooks, scaling
from stoker.engine.apply.work import Work
from stoker.engine.runtime import clock
from stoker.graph.model.desired import RETAIN
from stoker.graph.planner.order import Order, Visit
from stoker.instance import Instance
from stoker.status import COMPLETE, DELETE, IN_PROGRESS, INIT, Method


def discard(work: Work, instance: Instance, *, retain: bool = False, why: str = "") -> bool:
    """Start deleting an idle instance. True if that needs no action, and so is done."""
    if retain or instance.spec.external or instance.spec.deletion_policy == RETAIN:
        why = "left in place, and no longer part of this stack"
    elif instance.physical_id is not None or instance.execution.may_exist:
        work.progress.touch(instance.stack_id)
        hooks.rearm(work, instance)
        work.actions.start(instance, DELETE, Method.DELETE, work.actor, why)
        return False
    if instance.action != INIT and (instance.action, instance.status) != (DELETE, COMPLETE):
        work.progress.touch(instance.stack_id)
        work.state.move(instance, DELETE, COMPLETE, why)
    work.state.remove(instance)
    return True


class Cleanup:
    def __init__(
        self,
        work: Work,
        instances: Iterable[Instance],
        chosen: Callable[[Instance], bool] = lambda instance: True,
        *,
        retain: bool = False,
        why: str = "",
    ) -> None:
        """With `retain`, real things are left in place. `chosen` is asked again at each visit."""
        self.work, self.state = work, work.state
        self._chosen, self._retain, self._why = chosen, retain, why
        self._order = Order(self.state, instances, chosen, backwards=True)

    @property
    def finished(self) -> bool:
        return self._order.finished

    def step(self) -> bool:
        visit = next(self._order.ready(), None)
        if visit and self._visit(visit):
            self._order.done(visit)
            scaling.forget_member(self.state, visit.instance)
        return visit is not None

    def _visit(self, visit: Visit) -> bool:
        """True if the visit is over."""
        work, instance = self.work, self.state.instances.get(visit.instance.id)
        if instance is None or not self._chosen(instance):
            return True

        def again() -> None:
            self._order.again(visit)

        retained = self._retained(instance)
        hooked = not (retained or instance.action == INIT)
        begun = instance.action == DELETE and instance.status in (IN_PROGRESS, COMPLETE)
        hooks.withdraw(self.state, instance, lambda question: not question.event.endswith("delete"))
        first = hooked and not begun and not visit.leaves
        if first and hooks.pauses(work, instance, "pre-delete", instance.spec, again):
            return False
        if instance.inner_id is not None:
            self._visit_stack(instance, visit.leaves)
        gone = (instance.action, instance.status) == (DELETE, COMPLETE)
        if instance.inner_id is not None and not visit.leaves:
            return True
        if gone and hooked and hooks.pauses(work, instance, "post-delete", instance.spec, again):
            return False
        if gone or instance.inner_id is not None:
            self.state.remove(instance)
            return True
        if work.backs_off(instance, again):
            return False
        busy = instance
        if (
            self._retain or instance.execution.method != Method.DELETE
        ) and not work.actions.calling(instance):
            if instance.execution.method:
                why = "the stack is being abandoned" if self._retain else "it is being deleted"
                work.actions.abandon(instance, why, force=self._retain)
            if not self._retain and (asking := self._asking(instance)):
                busy = asking
            elif discard(work, instance, retain=retained, why=self._why):
                return True
        work.when_idle(busy, again)
        return False

    def _asking(self, instance: Instance) -> Instance | None:
        """An instance of the same resource whose answer is awaited, and may name the same thing."""
        actions = self.work.actions
        for each in self.state.members(instance.stack_id)[instance.name]:
            if actions.is_uninterruptible(each) or (
                actions.calling(each) and actions.may_replace(each)
            ):
                return each
        return None

    def _visit_stack(self, facade: Instance, leaves: bool) -> None:
        stack = self.state.stacks.get(facade.inner_id or "")
        if stack is None:
            return
        if (stack.action, stack.status) != (DELETE, IN_PROGRESS):
            self.work.progress.begin(stack, DELETE, self._why)
        if leaves:
            stack.deleted_at = clock.now()
            self.work.progress.complete(stack)
            self.state.remove_stack(stack)

    def _retained(self, instance: Instance) -> bool:
        """What is in a retained nested stack is retained with it."""
        holders = list(self.state.lineage(instance))[1:]
        return self._retain or any(
            h.spec.deletion_policy == RETAIN and self._chosen(h) for h in holders
        )
