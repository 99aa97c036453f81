"""What a stack no longer declares, and the order in which a member leaves its peers.

First, whatever `leaves_first` in the member is deleted. Then the others get their new list, and
then it is deleted: after the group's `interval` at the latest, even if a peer does not answer.
"""

from __future__ import annotations

from collections import Counter

from stoker.engine.apply import holds, protection, scaling
from stoker.engine.apply.deletions import Deletions
from stoker.engine.apply.instances import set_webhooks
from stoker.engine.apply.links import attached
from stoker.engine.apply.rollout import Rollouts
from stoker.engine.apply.work import Work
from stoker.engine.runtime import clock
from stoker.graph.builder.walk import Graph
from stoker.graph.evaluation.results import GroupResult
from stoker.graph.evaluation.stored_results import StoredResult
from stoker.graph.model.nodes import ResourceNode, Scope
from stoker.graph.model.stored import with_insides
from stoker.instance import Instance


class Departures:
    def __init__(self, work: Work, graph: Graph, deletions: Deletions, rollouts: Rollouts) -> None:
        self.work, self.state, self.graph = work, work.state, graph
        self.deletions, self.rollouts = deletions, rollouts
        self._leaving: dict[str, tuple[ResourceNode, list[Instance]]] = {}
        self._expired: Counter[str] = Counter()
        """How often each group has stopped waiting. That ends every wait that began earlier."""

    def opened(self, scope: Scope) -> None:
        group, stored = scope.facade_node, self.state.members(scope.identity.id)
        departing: list[Instance] = []
        for name, instances in stored.items():
            if name not in scope.resources:
                departing += () if self._is_unfinished(scope, name) else instances
            elif instances[-1].current and instances[-1].id in self.deletions.marked:
                self.deletions.unmark(instances[-1])
        kept = protection.among(self.work, departing)
        staying = [
            i for i in departing if not holds.may_delete(self.work, scope, i, kept.get(i, ""))
        ]
        going = [i for i in departing if not i.blocked.hold]
        if rollout := self.rollouts.of(scope):
            rollout.departures_queued = False
        why = holds.because(self.work, group)
        if group is None or not isinstance(scope.result, GroupResult):
            for instance in going:
                self.deletions.mark(instance, group, why)
            return
        facade = self.state.instances[group.instance_id or ""]
        scaling.keep_dismissed(self.state, facade, {instance.name for instance in departing})
        queued = self._take_leave(group, scope, going) if group.early_readers else []
        hurried = self.work.background and not group.leaders  # a link goes when its end does
        patience = scope.convergence.interval if hurried else None
        for instance in going:
            if group.entered:
                set_webhooks(self.state, instance, group.entered.member_webhooks)
            if instance not in queued:
                self.deletions.mark(instance, group, why, None if group.early_readers else patience)
        listed = [i for i in (*staying, *queued) if i.current and i.reference is not None]
        if listed:
            catalog = self.graph.catalog
            lingering = {i.name: (i.type, StoredResult(i, self.state, catalog)) for i in listed}
            self.graph.linger(scope, lingering)

    def _is_unfinished(self, scope: Scope, name: str) -> bool:
        """What a failed update has added stays, unless a resize has taken it out of its group."""
        stack, unfinished = self.state.stacks[scope.identity.id], self.work.unfinished
        facade = self.state.facade_of(stack) if unfinished else None
        dismissed = facade and name in facade.group.dismissed
        return not dismissed and unfinished.holds(
            stack.id, name, self.state.members(stack.id)[name]
        )

    def hurry(self, failed: Instance | None = None) -> None:
        """Stop waiting for the peers of those that have left, since one of them has failed."""
        stacks = {holder.inner_id for holder in self.state.lineage(failed)} if failed else None
        for stack_id, (group, left) in list(self._leaving.items()):
            if stacks is None or stack_id in stacks:
                self._overdue(group, left)

    def _take_leave(
        self, group: ResourceNode, scope: Scope, going: list[Instance]
    ) -> list[Instance]:
        """Returns the members that must wait for their batch."""
        rollout, stack_id = self.rollouts.of(scope), scope.identity.id
        batch = rollout and (rollout.expansion.changes or rollout.expansion.joins)
        queued = [instance for instance in going if instance.current and not instance.group.left]
        if not rollout or rollout.departures_due or not any(i.group.left for i in going):
            size = batch.size if batch else len(queued)
            for instance in queued[:size]:
                scaling.set_left(self.state, instance, True)
            queued = queued[size:]
        if rollout:
            rollout.departures_queued, rollout.departures_due = bool(queued), False
        if not (left := [instance for instance in going if instance.group.left]):
            return queued

        def tell_the_others() -> None:
            scope.withheld = False
            self.graph.flow.moved()
            self._leaving[stack_id] = group, left
            expired = self._expired[stack_id]

            def time_is_up() -> None:
                if self._expired[stack_id] == expired:
                    self._overdue(group, left)

            self.work.later(clock.now() + scope.convergence.interval, time_is_up)

        if first := [each for member in left for each in self._first_to_go(member)]:
            scope.withheld = True
            self._leaving.pop(stack_id, None)
            self.deletions.delete(first, tell_the_others, "its member is leaving the group")
        else:
            tell_the_others()
        return queued

    def _overdue(self, group: ResourceNode, left: list[Instance]) -> None:
        scope = group.inner
        if group.done or scope is None or self._leaving.get(scope.identity.id) != (group, left):
            return
        self._expired[scope.identity.id] += 1
        self.deletions.delete(instance.id for instance in left if instance.group.left)
        if (rollout := self.rollouts.of(scope)) and rollout.departures_queued:
            self.rollouts.skip_unfinished(rollout)

    def _first_to_go(self, member: Instance) -> set[str]:
        """A member's links, what `leaves_first` in it, and all in it that depends on that."""
        context = self.work.actions.context
        inside = list(with_insides(self.state, member))[1:]
        first = {i.id for i in inside if (k := context.plain_kind_of(i)) and k.leaves_first}
        while more := {i.id for i in inside if i.id not in first and first & set(i.spec.requires)}:
            first |= more
        return first | {link.id for link, _ in attached(self.state, [member])}
