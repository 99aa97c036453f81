"""Walking the graph and acting on each step, for an operation and then in the background.

A node is handed out again whenever its resource has finished something, and is decided afresh
from stored state. So the same code starts an action, continues after a crash, takes over from an
older operation, and follows a change.
"""

from __future__ import annotations

import dataclasses
import functools

from stoker.engine.apply import adoption, failed_update, holds, hooks, safeguards, wrapping
from stoker.engine.apply.deletions import Deletions
from stoker.engine.apply.departures import Departures
from stoker.engine.apply.gate import Gate
from stoker.engine.apply.inheritance import Inheritance
from stoker.engine.apply.instances import Instances
from stoker.engine.apply.nested_stacks import NestedStacks
from stoker.engine.apply.refresh import Refresh
from stoker.engine.apply.resources import Resources
from stoker.engine.apply.restore import Restoring
from stoker.engine.apply.rollout import Rollouts
from stoker.engine.apply.takeover import Takeover
from stoker.engine.apply.work import Work
from stoker.engine.runtime import clock
from stoker.engine.state import blocked
from stoker.engine.state.stack import State
from stoker.graph.builder import deadlock
from stoker.graph.builder.walk import Graph
from stoker.graph.evaluation.stored_results import StoredResult
from stoker.graph.model.blueprint import Blueprint
from stoker.graph.model.desired import Desired
from stoker.graph.model.identity import Identity
from stoker.graph.model.nodes import OutputNode, ResourceNode, ScopeEnd
from stoker.graph.model.stored import begun_of
from stoker.graph.planner.choice import choose, stop_propagation
from stoker.graph.planner.steps import Action, Occasion, Repair, Step
from stoker.hot.diagnostics import Diagnostic, location, report
from stoker.instance import Instance, Trigger, TriggerKind
from stoker.status import ADOPT, COMPLETE, CREATE, DELETE, FAILED, INIT, UPDATE

_ASK_SECONDS = 5
_IN_BACKGROUND = Occasion(background=True)


class Converge:
    def __init__(self, work: Work, blueprint: Blueprint) -> None:
        self.work, self.state = work, work.state
        catalog = work.actions.context.catalog
        self.graph = Graph(blueprint, catalog, self.state, self.state.scrubber, follow=True)
        self.restoring = Restoring(work, self.graph, self.node_of)
        self.deletions = Deletions(work, self._unlinked)
        self.nested, self.instances = (
            NestedStacks(work, self.deletions),
            Instances(work, self.deletions, blueprint),
        )
        self.resources = Resources(work, self.graph, self.instances, self.node_of)
        self._inheritance = Inheritance(work, self.graph, self.instances)
        refuse = functools.partial(self._refuse, untouched=True)
        self.takeover = Takeover(self.instances, self.graph, refuse)
        self.refresh = Refresh(work, self.graph, self.nested, self.node_of)
        self.graph.delays = self.refresh.delays
        self.gate = Gate(work, self.deletions)
        self.rollouts = Rollouts(work, self.graph, self.deletions, self.gate)
        self.graph.left_as_stored = self.rollouts.outside_batch
        self.departures = Departures(work, self.graph, self.deletions, self.rollouts)
        operation = work.operation
        repair = Repair(operation.options.get("mend", 0))
        afresh = frozenset(operation.options.get("afresh", ()))
        operation_id = None if work.goes_back else operation.id
        self._in_operation = Occasion(operation_id, repair, afresh=afresh)
        self._waiting: set[Instance] = set()
        stack = self.state.root
        self._root, problems = self.graph.open_root(
            Identity(stack.id, stack.name, stack.project_id)
        )
        if message := self._message(problems):
            work.failure = message
        elif not safeguards.refuses_departures(work, self._root):
            self.nested.opened(self._root)
            self.departures.opened(self._root)

    @property
    def only_deletes(self) -> bool:
        """Every resource is as the template says and healthy, and only the clean-up remains."""
        return self._root.end.done and self.gate.is_clear

    @property
    def finished(self) -> bool:
        return self._has_acted and self.refresh.finished

    @property
    def _has_acted(self) -> bool:
        return not self.deletions.marked and not self.deletions.busy and self.only_deletes

    def step(self) -> bool:
        self.restoring.end_with_operation()
        while self.work.failed:
            self.departures.hurry(self.work.failed.pop())
        match node := self.graph.next():
            case ResourceNode():
                self._resource(node)
            case OutputNode():
                self.nested.output(node)
            case ScopeEnd():
                self._close(node)
        if node is not None:
            return True
        if self.deletions.step() or self.rollouts.step():
            return True
        verified = self._root.end.done and self.gate.finish()
        if self.work.failure is not None and not self.work.background:
            return True  # the gate has failed it
        moved = self.deletions.report() or self.deletions.delete_unused(every=verified)
        self.nested.complete_cleaned()
        if self._has_acted:
            self.instances.forget_old_edges()
            moved = self.refresh.finish() or moved
        return moved or self._break_deadlock()

    def node_of(self, instance: Instance) -> ResourceNode | None:
        """The instance's node, or that of the innermost stack around it that is not open."""
        scope, node = self._root, None
        for name in self.state.path_of(instance):
            node = scope.resources.get(name) or node
            if node is None or node.inner is None:
                break
            scope = node.inner
        return node

    def reconsider(self, instance: Instance, trigger: Trigger) -> None:
        """Decide about a resource again, and then about all that depends on it."""
        self.rollouts.look_again(instance)
        node = self.node_of(instance)
        while node and node.target is None:  # a member that is leaving, or outside the batch
            node = node.scope.facade_node
        if node:
            self.graph.flow.undo(node, trigger)

    def _unlinked(self, link: Instance, end: Instance) -> None:
        """Have the link made again, and not before its end is ready."""
        around_end = {holder.stack_id for holder in self.state.lineage(end)}
        beside = next(each for each in self.state.lineage(link) if each.stack_id in around_end)
        node = self.node_of(beside)
        if node and self.rollouts.will_relink(node, end) and (own := self.node_of(link)):
            own.frozen = True  # so that it gets a new node, even if its group is woken first
            return
        if node and list(node.path) == self.state.path_of(beside):
            self.graph.flow.undo(node)
            self.graph.shut(node)

    def _resource(self, node: ResourceNode) -> None:
        work, desired, node.frozen = self.work, node.desired, False
        instances = self.instances.of(node)
        if work.inherits and self._inheritance.takes(node):
            return None
        if work.unfinished:
            if failed_update.leaves_alone(work.unfinished, self.graph, node, instances):
                return None
            made = any(each.inner_id for each in instances)
            if not made and failed_update.reads_the_unfinished(node):
                return self._refuse(node, "it reads what the failed update has left unfinished")
        if (message := self._message(node.problems)) or desired is None:
            return self._refuse(node, message or "its type cannot be used")
        if busy := next(filter(work.actions.calling, instances), None):
            return self.resources.retry_when_idle(node, busy)
        wraps = desired.target.wrapped or any(each.inner_id for each in instances)
        if wraps and instances and not work.background:
            wrapping.move(self.state, node.scope.identity.id, node.name, desired.target)
            instances = self.instances.of(node)
        current = begun_of(instances)
        again = functools.partial(self.graph.flow.again, node)
        if current and work.background:
            if not desired.is_scope and (
                work.backs_off(current, again) or holds.retry_waits(work, current, again)
            ):
                return None
            if not node.early_readers:
                stop_propagation(self.state, desired, current)
        if not self.rollouts.follows_host(node, desired, current):
            return None
        if node.path in self.resources.refreshed:
            desired.former = None
        if current and self.resources.calls_off_delete(node, desired, current, self._occasion()):
            return None
        if desired.link and current is None and not work.background:
            self.takeover.follow_source(desired)
        desired, step = choose(desired, instances, self._occasion())
        if current and not self._may_take(node, desired, step, current):
            return None
        if step.action is Action.REFUSE:
            return self._refuse(node, step.reason, untouched=True)
        changes = step.action is not Action.KEEP
        if changes and (self.restoring.waits(node, step) or not self.rollouts.admits(node)):
            return None
        updated = current and self._is_updated(current, changes)
        if current and updated and hooks.is_set(work, current, "pre-update", desired, again):
            return None
        if changes and self._asks_first(node):
            return None
        if desired.target.kind is None or desired.is_scope:
            return self._enter(node, desired, step)
        if step.action is Action.ADOPT and not work.adopts:
            return self.takeover.carry_out(node, desired, desired.target.kind, step.instance)
        self.resources.carry_out(node, desired, desired.target.kind, step)
        if changes:
            self.gate.mark(node, step, in_batch=self.rollouts.is_in_batch(node))
        return None

    def _may_take(
        self, node: ResourceNode, desired: Desired, step: Step, current: Instance
    ) -> bool:
        """If not, the node has been left as it is stored, or has failed."""
        work = self.work
        if step.action is Action.KEEP and step.instance is current:
            work.granted.pop(current, None)
            if current.blocked.hold or current.blocked.wait:
                blocked.set_hold(self.state, current, None)
                blocked.set_wait(self.state, current, None)
            return True
        if not safeguards.keeps(work, desired, step, current):
            if objection := safeguards.objection(work, desired, step, current):
                self._refuse(node, objection, untouched=True)
                return False
            if holds.may_act(work, self.graph, node, desired, step, current):
                return True
            if current.blocked.wait and current.observed.unhealthy:
                self._ask_again_later(current)
        node.instance_id = current.id
        self.graph.freeze(node, StoredResult(current, self.state, self.graph.catalog))
        return False

    def _ask_again_later(self, marked: Instance) -> None:
        """A poll asks again about drift, but what a user has marked may never be polled."""

        def again() -> None:
            self._waiting.discard(marked)
            if marked.id in self.state.instances and marked.blocked.wait:
                self.reconsider(marked, Trigger(TriggerKind.MARKED_UNHEALTHY, marked.name))

        if marked not in self._waiting:
            self._waiting.add(marked)
            self.work.later(
                clock.now() + min(marked.spec.convergence.interval, _ASK_SECONDS), again
            )

    def _asks_first(self, node: ResourceNode) -> bool:
        """Push pre-update for what is about to change, and for each stack around it."""
        again = functools.partial(self.graph.flow.again, node)
        for each in reversed(list(node.lineage())):
            desired = each.desired or each.opened_with
            if not (desired and desired.webhooks):
                continue
            found = self.state.current(each.scope.identity.id, each.name)
            if (
                found
                and _has_lived(found)
                and hooks.asks(self.work, found, "pre-update", desired, again)
            ):
                return True
        return False

    def _occasion(self) -> Occasion:
        return _IN_BACKGROUND if self.work.background else self._in_operation

    def _is_updated(self, instance: Instance, changes: bool) -> bool:
        """As in Heat, a user's update counts for the resources that it does not change too."""
        work = self.work
        if work.background:
            return changes and instance.execution.method is None
        made_earlier = instance.operation_id != work.operation.id
        return made_earlier and (changes or work.operation.action == UPDATE)

    def _enter(self, node: ResourceNode, desired: Desired, step: Step) -> None:
        work, kept = self.work, step.instance if step.action is not Action.REPLACE else None
        if kept is None and self.resources.deletes_first(node, desired, step.instance):
            return
        facade = kept or self.instances.new(node, desired)
        self.instances.claim(node, desired, facade)
        if facade.action == INIT:
            if self.resources.pauses(node, desired, facade, "pre-create"):
                return
            hooks.owe_create(self.state, facade, desired)
            if work.adopts:
                adoption.take_over_group(work, node.path, facade)
        why = holds.because(work, node)
        stack = self.nested.stack_of(facade, why)
        requested = work.resizes and facade.group.resized_in != work.operation.id
        identity = Identity(stack.id, stack.name, stack.project_id)
        problems = self.graph.open(node, desired, identity, facade, requested=requested)
        if message := self._message(problems):
            self.graph.shut(node)
            blocked.set_error(self.state, facade, message if work.background else "")
            work.progress.touch(stack.id)
            self.state.move_stack(stack, stack.action, FAILED, message)
            self.state.move(facade, facade.action, FAILED, message)
            work.fail(facade, facade.action, message)
        elif (scope := node.inner) and node.entered is desired:
            if safeguards.refuses_departures(work, scope):
                return
            hooked = any(each.opened_with and each.opened_with.webhooks for each in node.lineage())
            if hooked and self.nested.would_change(scope):  # before any member is marked
                if not self.rollouts.admits(node):
                    return
                if self._asks_first(node):
                    self.graph.shut(node)
                    return
            self.departures.opened(scope)
            if self.nested.would_change(scope) and not self.rollouts.admits(node):
                return
            self.nested.opened(scope, desired, why)

    def _close(self, end: ScopeEnd) -> None:
        scope, node = end.scope, end.scope.facade_node
        facade = self.state.facade_of(self.state.stacks[scope.identity.id])
        if node is None or facade is None or node.entered is None:
            return self.graph.close(end)
        if self.rollouts.advance(scope, facade):
            return None
        if scope.identity.id in self.work.unfinished.stacks:  # its hooks are the update's
            self.nested.close(scope, facade)
            return self.graph.close(end)
        changed = facade.status != COMPLETE and facade.action == UPDATE
        if changed and facade.hooks.owed != "post-update" and not facade.hooks.paused_at:
            hooks.owe_update(self.state, facade, node.entered, otherwise=facade.hooks.owed)
        self.nested.close(scope, facade)
        again = functools.partial(self.graph.flow.again, end)
        if hooks.pauses(self.work, facade, facade.hooks.owed, node.entered, again):
            return None
        hooks.settle(self.state, facade)
        hooks.rearm(self.work, facade)
        return self.graph.close(end)

    def _break_deadlock(self) -> bool:
        """Fail on a cycle among peers that validation missed because it depends on values."""
        work = self.work
        busy = self.deletions.busy or self.rollouts.settling or self.refresh.busy
        idle = not (work.waiters or work.next_due() or work.background or busy)
        if self.resources.displacement.step(idle=idle):
            return True
        if idle and (parked := self.graph.flow.parked()):
            work.failure = self._message(deadlock.explain(parked[0]))
            return True
        return False

    def _refuse(self, node: ResourceNode, message: str, *, untouched: bool = False) -> None:
        """Fail a resource whose type was never called, leaving what exists as it is."""
        instance = self.state.current(node.scope.identity.id, node.name)
        instance = instance or self.instances.placeholder(node)
        action = CREATE if instance.action == INIT else UPDATE
        self.work.progress.touch(instance.stack_id)
        if self.work.background:
            blocked.set_error(self.state, instance, message)
        if instance.status == COMPLETE and instance.inner_id is None and not untouched:
            self.state.move(instance, action, FAILED, message)
        else:
            self.state.note(instance, message, action, FAILED)
        self.work.fail(instance, action, message)

    def _message(self, problems: list[Diagnostic]) -> str:
        return reason_of(self.state, problems)


def reason_of(state: State, problems: list[Diagnostic]) -> str:
    """The errors, as a status reason."""
    errors = (p for p in problems if p.severity == "error")
    found = [report(dataclasses.replace(p, private=True), state.safe) for p in errors]
    return "; ".join(f"{r.message} (at {location(r)})" if r.file else r.message for r in found)


def _has_lived(instance: Instance) -> bool:
    unmade = instance.action in (CREATE, ADOPT) and instance.status != COMPLETE
    return (
        not unmade and instance.action not in (INIT, DELETE) and instance.execution.method is None
    )
