"""Changing a group's members a few at a time.

A member takes a place in the batch when it first has something to change. One that finds no place
is left as it is stored, and the group is walked again when the batch is over. So nothing has to
know beforehand which members are out of date.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from stoker.engine.apply.deletions import Deletions
from stoker.engine.apply.pauses import Rests
from stoker.engine.apply.scaling import set_surge
from stoker.engine.apply.work import Work
from stoker.engine.runtime import clock
from stoker.graph.builder.walk import Graph
from stoker.graph.evaluation.results import GroupResult
from stoker.graph.evaluation.stored_results import StoredResult
from stoker.graph.model.nodes import ResourceNode, Scope
from stoker.graph.model.stored import is_dead, with_insides
from stoker.instance import Instance
from stoker.plugin import Expansion
from stoker.status import CHECK, COMPLETE, INIT


@dataclass
class Round:
    admitted: set[str] = field(default_factory=set)
    taken: int = 0
    joining: bool = False
    """New members come first, so that they serve before any other is disturbed."""
    turned_away: set[str] = field(default_factory=set)
    passed_over: set[str] = field(default_factory=set)
    """Members that are stuck, and must not keep others from leaving."""
    not_before: float = 0
    pause: float = 0


def expansion_of(scope: Scope) -> Expansion | None:
    """Of a group that goes by batches."""
    expansion = scope.result.expansion if isinstance(scope.result, GroupResult) else None
    return expansion if expansion and (expansion.joins or expansion.changes) else None


class Batches:
    def __init__(self, work: Work, graph: Graph, deletions: Deletions) -> None:
        self.work, self.state, self.graph, self.deletions = work, work.state, graph, deletions
        self.rests = Rests(work, graph.flow)
        self._rounds: dict[str, Round] = {}

    def round_of(self, scope: Scope) -> Round:
        """A first batch starts with the members that an earlier one left unfinished."""
        if scope.identity.id not in self._rounds:
            stored = ((name, self._stored(scope, name)) for name in scope.resources)
            begun = {name for name, member in stored if member and self._unfinished(member)}
            self._rounds[scope.identity.id] = Round(begun, len(begun), self._lacks(scope, set()))
        return self._rounds[scope.identity.id]

    def admits(self, node: ResourceNode) -> bool:
        """False if it may not change anything now. What is to become of it has been seen to."""
        for member in reversed(list(node.lineage())):
            expansion = expansion_of(member.scope)
            if expansion and not self._admits(member, expansion, node):
                return False
        return True

    def goes_on(self, scope: Scope, *, departures: bool) -> bool:
        """At a group's end: True if another batch follows, which has been seen to."""
        group, facade = (
            scope.facade_node,
            self.state.facade_of(self.state.stacks[scope.identity.id]),
        )
        last = self._rounds.get(scope.identity.id, Round())
        if not (group and facade and (last.turned_away or facade.group.surge or departures)):
            self._rounds.pop(scope.identity.id, None)
            return False
        if facade.group.founded and self.rests.begins(group, scope, last.admitted):
            return True
        unfinished = last.turned_away - last.passed_over
        if not unfinished:
            set_surge(self.work.actions.context, facade, 0)
        passed_over = last.passed_over if unfinished or departures else set()
        joining = self._lacks(scope, passed_over)
        following = self._rounds[scope.identity.id] = Round(
            joining=joining, passed_over=passed_over
        )

        def begin() -> None:
            following.not_before = clock.now() + last.pause
            self.graph.flow.undo(group)

        stored = self.state.members(scope.identity.id)
        batch = {instance.id for name in last.admitted for instance in stored.get(name, ())}
        replaced = self.deletions.within(batch)
        # A link that could not follow the batch keeps what it has, until the group is done.
        self.deletions.delete([] if self.deletions.is_linked(replaced) else replaced, begin)
        return True

    def pass_over(self, scope: Scope) -> None:
        """End a batch without the members that have not finished."""
        this = self.round_of(scope)
        for name in this.admitted:
            if (member := scope.resources.get(name)) and not member.done:
                this.passed_over.add(name)
                self._turn_away(member, this)
        this.admitted -= this.passed_over

    def _admits(self, member: ResourceNode, expansion: Expansion, asking: ResourceNode) -> bool:
        scope, group = member.scope, member.scope.facade_node
        this, stored = self.round_of(scope), self._stored(scope, member.name)
        if group is None or member.name in this.admitted:
            return True
        batch = expansion.changes if stored else expansion.joins
        dead = stored and any(i.current and is_dead(i) for i in with_insides(self.state, stored))
        if member.name in this.passed_over:
            return self._turn_away(member, this)
        if batch is None or (dead and self.work.background):  # it is out of service already
            this.admitted.add(member.name)
            return True
        count, size = len(expansion.members), batch.size
        if stored and group.early_readers:
            size = max(1, min(size, count - expansion.min_in_service))
        if this.taken >= size or (stored and this.joining):
            return self._turn_away(member, this)
        facade = self.state.instances[group.instance_id or ""]
        spares = min(expansion.min_in_service, count) + min(size, count) - count
        if stored and spares > 0 and not facade.group.surge and not group.early_readers:
            set_surge(self.work.actions.context, facade, spares)
            this.joining = True
            self.graph.flow.undo(group)
            return self._turn_away(member, this)
        if clock.now() < this.not_before:
            self.graph.shut(asking)
            self.work.later(this.not_before, lambda: self.graph.flow.again(asking))
            return False
        this.admitted.add(member.name)
        this.taken, this.pause = this.taken + 1, batch.pause
        return True

    def _turn_away(self, member: ResourceNode, this: Round) -> bool:
        this.turned_away.add(member.name)
        stored = self._stored(member.scope, member.name)
        member.instance_id = stored.id if stored else None
        exists = stored and stored.reference is not None
        result = StoredResult(stored, self.state, self.graph.catalog) if stored and exists else None
        self.graph.freeze(member, result)
        return False

    def _unfinished(self, member: Instance) -> bool:
        resources = member.status != COMPLETE and member.action != CHECK
        return resources or self.rests.joining([member])

    def _lacks(self, scope: Scope, but: set[str]) -> bool:
        return any(self._stored(scope, n) is None for n in scope.resources if n not in but)

    def _stored(self, scope: Scope, name: str) -> Instance | None:
        found = self.state.current(scope.identity.id, name)
        return found if found and found.action != INIT else None
