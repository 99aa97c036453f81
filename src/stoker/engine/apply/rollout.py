"""The state machine that changes a group's members a batch at a time.

It serves every type of group: scaling groups, resource groups and deployment groups. A member asks
for a place in the batch when it first has something to change, and `batches.admit` answers. One
that gets no place is frozen at its stored values and queued. Each later batch takes members from
that queue, so it costs its own size and not the group's.

    CHANGING -> SETTLING -> SETTLED -> DELETING -> CHANGING (the next batch) ...

Nothing here is stored. After a restart, the first batch is the members that were left unfinished.
"""

from __future__ import annotations

import enum
import itertools
from collections import OrderedDict
from dataclasses import dataclass, field

from stoker.engine.apply import links
from stoker.engine.apply.batches import Admission, Batch, Candidate, admit, surge
from stoker.engine.apply.deletions import Deletions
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


class Phase(enum.Enum):
    CHANGING = enum.auto()
    """The batch's members are being created, updated or replaced."""
    SETTLING = enum.auto()
    """They are done, and are not yet in service: their links are still being made."""
    SETTLED = enum.auto()
    DELETING = enum.auto()
    """What they replaced is being deleted."""


@dataclass
class Rollout:
    scope: Scope
    group: ResourceNode
    expansion: Expansion
    batch: Batch
    phase: Phase = Phase.CHANGING
    to_create: OrderedDict[str, None] = field(default_factory=OrderedDict)
    to_change: OrderedDict[str, None] = field(default_factory=OrderedDict)
    skipped: set[str] = field(default_factory=set)
    """Peers that are stuck, and must not keep others from leaving."""
    departures_queued: bool = False
    """Peers have yet to leave. They do so a batch at a time, once no other member waits."""
    departures_due: bool = False


class Rollouts:
    def __init__(self, work: Work, graph: Graph, deletions: Deletions) -> None:
        self.work, self.state, self.graph, self.deletions = work, work.state, graph, deletions
        self._rollouts: dict[str, Rollout] = {}

    @property
    def settling(self) -> list[Rollout]:
        waiting = (each for each in self._rollouts.values() if each.phase is Phase.SETTLING)
        return [each for each in waiting if each.group.between_batches and each.group.live]

    def of(self, scope: Scope) -> Rollout | None:
        """The rollout of a group that goes by batches. It is begun if there is none."""
        group = scope.facade_node
        expansion = scope.result.expansion if isinstance(scope.result, GroupResult) else None
        if not (group and expansion and (expansion.joins or expansion.changes)):
            return None
        rollout = self._rollouts.get(scope.identity.id)
        if rollout is None:
            stored = {name: self._stored(scope, name) for name in scope.resources}
            begun = {name for name, each in stored.items() if each and self._is_unfinished(each)}
            batch = Batch(begun, len(begun), only_new=None in stored.values())
            rollout = self._rollouts[scope.identity.id] = Rollout(scope, group, expansion, batch)
        elif rollout.expansion is not expansion:  # it has been opened again, so all will ask again
            rollout.scope, rollout.group, rollout.expansion = scope, group, expansion
            rollout.to_create, rollout.to_change = OrderedDict(), OrderedDict()
            rollout.phase = Phase.CHANGING
        return rollout

    def admits(self, node: ResourceNode) -> bool:
        """False if the node may not change yet. It is then handed out again in due course."""
        for member in reversed(list(node.lineage())):
            rollout = self.of(member.scope)
            if rollout and not self._admits(rollout, member, node):
                return False
        return True

    def advance(self, scope: Scope, facade: Instance) -> bool:
        """Move on from a batch whose members are done. False if the rollout is over."""
        rollout = self.of(scope)
        surged = facade.group.surge and facade.id not in self.work.unfinished.surged
        if rollout is None and surged and scope.facade_node:  # its policy has gone
            set_surge(self.work.actions.context, facade, 0)
            self.graph.flow.undo(scope.facade_node)
            return True
        if rollout and rollout.phase is Phase.DELETING:
            return True
        queued = rollout and (rollout.to_create or rollout.to_change or rollout.departures_queued)
        if rollout is None or not (queued or surged):
            self._rollouts.pop(scope.identity.id, None)
            return False
        followed = facade.group.founded and links.followers(rollout.group)
        if followed and rollout.phase is not Phase.SETTLED:
            rollout.phase, rollout.group.between_batches = Phase.SETTLING, True
            self.graph.flow.moved()
        else:
            self._end_batch(rollout, facade)
        return True

    def step(self) -> bool:
        """Call this when the graph has nothing to hand out. True if a batch has settled."""
        settling = self.settling
        blocked = links.waiting_for(each.group for each in settling)
        for rollout in settling:
            if links.have_followed(self.work, rollout.group, self._changed(rollout), blocked):
                rollout.phase = Phase.SETTLED
                self.graph.flow.again(rollout.scope.end)
                return True
        return False

    def skip_unfinished(self, rollout: Rollout) -> None:
        """End a batch without the members that have not finished."""
        for name in rollout.batch.members:
            if (member := rollout.scope.resources.get(name)) and not member.done:
                rollout.skipped.add(name)
                self._queue(rollout, member)
        rollout.batch.members -= rollout.skipped

    def _admits(self, rollout: Rollout, member: ResourceNode, asking: ResourceNode) -> bool:
        batch, group, expansion = rollout.batch, rollout.group, rollout.expansion
        if member.name in batch.members:
            return True
        if member.name in rollout.skipped:
            return self._queue(rollout, member)
        stored = self._stored(member.scope, member.name)
        facade = self.state.instances[group.instance_id or ""]
        inside = with_insides(self.state, stored) if stored and self.work.background else ()
        candidate = Candidate(
            exists=stored is not None,
            out_of_service=any(each.current and is_dead(each) for each in inside),
            has_peers=bool(group.early_readers),
            surged=bool(facade.group.surge),
        )
        match admit(candidate, batch, expansion, clock.now()):
            case Admission.LATER_BATCH:
                return self._queue(rollout, member)
            case Admission.SURGE_FIRST:
                set_surge(self.work.actions.context, facade, surge(expansion))
                batch.only_new = True
                self.graph.flow.undo(group)
                return self._queue(rollout, member)
            case Admission.AFTER_PAUSE:
                self.graph.shut(asking)
                self.work.later(batch.not_before, lambda: self.graph.flow.again(asking))
                return False
            case Admission.ADMIT if pace := expansion.changes if stored else expansion.joins:
                batch.taken, batch.pause = batch.taken + 1, pace.pause
        batch.members.add(member.name)
        (rollout.to_change if stored else rollout.to_create).pop(member.name, None)
        return True

    def _queue(self, rollout: Rollout, member: ResourceNode) -> bool:
        stored = self._stored(member.scope, member.name)
        (rollout.to_change if stored else rollout.to_create)[member.name] = None
        member.instance_id = stored.id if stored else None
        exists = stored and stored.reference is not None
        result = StoredResult(stored, self.state, self.graph.catalog) if stored and exists else None
        self.graph.freeze(member, result)
        return False

    def _end_batch(self, rollout: Rollout, facade: Instance) -> None:
        last, replaced = rollout.batch, self.deletions.within(self._changed(rollout))
        queued = itertools.chain(rollout.to_create, rollout.to_change)
        more = any(name not in rollout.skipped for name in queued)
        if not more and facade.id not in self.work.unfinished.surged:
            set_surge(self.work.actions.context, facade, 0)
        if not more:
            rollout.departures_due = rollout.departures_queued
            rollout.skipped = rollout.skipped if rollout.departures_queued else set()
        batch = Batch(only_new=any(name not in rollout.skipped for name in rollout.to_create))
        rollout.phase, rollout.batch = Phase.DELETING, batch

        def begin() -> None:
            batch.not_before = max(last.not_before, clock.now() + last.pause)
            if rollout.batch is batch and rollout.phase is Phase.DELETING:
                rollout.phase = Phase.CHANGING
                # Peers each read the whole group, so theirs is walked whole, as is a new size.
                whole = not more or rollout.group.early_readers or rollout.skipped
                for node in (not whole and self._dequeue(rollout)) or [rollout.group]:
                    self.graph.flow.undo(node)

        # A link that could not follow the batch keeps what it has, until the group is done.
        self.deletions.delete([] if self.deletions.is_linked(replaced) else replaced, begin)

    def _dequeue(self, rollout: Rollout) -> list[ResourceNode]:
        """The members to offer the next batch to."""
        queue = rollout.to_create or rollout.to_change
        pace = rollout.expansion.joins if rollout.to_create else rollout.expansion.changes
        found: list[ResourceNode] = []
        while queue and pace and len(found) < pace.size:
            member = rollout.scope.resources.get(queue.popitem(last=False)[0])
            found += [member] if member and member.frozen and member.live else []
        return found

    def _changed(self, rollout: Rollout) -> list[Instance]:
        stored = self.state.members(rollout.scope.identity.id)
        return [instance for name in rollout.batch.members for instance in stored.get(name, ())]

    def _is_unfinished(self, member: Instance) -> bool:
        acting = member.status != COMPLETE and member.action != CHECK
        return acting or links.are_joining(self.work, [member])

    def _stored(self, scope: Scope, name: str) -> Instance | None:
        found = self.state.current(scope.identity.id, name)
        return found if found and found.action != INIT else None
