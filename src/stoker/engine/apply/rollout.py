"""The state machine that changes a group's members a batch at a time.

It serves every type of group: scaling groups, resource groups and deployment groups. A member asks
for a place in the batch when it first has something to change, and `batches.admit` answers. One
that gets no place is frozen at its stored values and queued. Each later batch takes members from
that queue, so it costs its own size and not the group's.

    CHANGING -> SETTLING -> SETTLED -> DELETING -> [PAUSING] -> CHANGING (the next batch) ...

Nothing here is stored. After a restart, the first batch is the members that were left unfinished,
or that the gate has not verified. The last batch is verified at the end of the operation.
"""

from __future__ import annotations

import enum
import itertools
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import Any

from stoker.engine.apply import links, software
from stoker.engine.apply.batches import Admission, Batch, Candidate, admit, surge
from stoker.engine.apply.deletions import Deletions
from stoker.engine.apply.gate import Excused, Gate
from stoker.engine.apply.scaling import set_surge
from stoker.engine.apply.work import Work
from stoker.engine.runtime import clock
from stoker.graph.builder import member_links
from stoker.graph.builder.walk import Graph
from stoker.graph.evaluation.results import GroupResult
from stoker.graph.model.desired import Desired
from stoker.graph.model.nodes import Node, ResourceNode, Scope
from stoker.graph.model.stored import begun_of, is_dead, with_insides
from stoker.hot.values import identical
from stoker.instance import Instance
from stoker.plugin import Expansion
from stoker.status import CHECK, COMPLETE


class Phase(enum.Enum):
    CHANGING = enum.auto()
    """The batch's members are being created, updated or replaced."""
    SETTLING = enum.auto()
    """They are done, and are not yet in service: their links and monitors are waited for."""
    SETTLED = enum.auto()
    DELETING = enum.auto()
    """What they replaced is being deleted."""
    PAUSING = enum.auto()
    """They have passed their monitors, and must do so again when the pause is over."""


@dataclass
class Rollout:
    scope: Scope
    group: ResourceNode
    expansion: Expansion
    batch: Batch
    phase: Phase = Phase.CHANGING
    to_create: OrderedDict[str, None] = field(default_factory=OrderedDict)
    to_change: OrderedDict[str, None] = field(default_factory=OrderedDict)
    later: set[str] = field(default_factory=set)
    """Peers whose turn comes after this batch. They stay queued when the group is walked again."""
    up_to_date: set[str] = field(default_factory=set)
    """Peers that were complete when the batch began. A change of `given` empties it."""
    given: list[Any] = field(default_factory=list)
    """The group's properties and hooks when the batch began."""
    skipped: set[str] = field(default_factory=set)
    """Peers that are stuck, and must not keep others from leaving."""
    departures_queued: bool = False
    """Peers have yet to leave. They do so a batch at a time, once no other member waits."""
    departures_due: bool = False
    unverified: set[str] = field(default_factory=set)
    """Members that were changed before it began, and have yet to pass their monitors."""
    changes: list[Instance] = field(default_factory=list)
    """What the gate has passed in the last batch."""
    unlinked: list[ResourceNode] = field(default_factory=list)
    """The members of the batch that the group's resting links have yet to follow."""
    followed: bool = False
    """Links follow the group, so each batch waits for them."""
    software_waits: bool | None = None
    """More software for its servers cannot start until it is over. None until that is asked."""


def _is_waiting(rollout: Rollout) -> bool:
    """Whether it is between two batches, and none of its members is being decided again."""
    if rollout.phase is Phase.SETTLING and rollout.followed:
        return rollout.group.between_batches
    return rollout.phase in (Phase.SETTLING, Phase.PAUSING) and not rollout.scope.end.waiting


def _after_next_batch(rollout: Rollout) -> set[str]:
    """The queued members that the next batch has no room for. Empty if the order is not known."""
    queue = rollout.to_create or rollout.to_change
    pace = rollout.expansion.joins if rollout.to_create else rollout.expansion.changes
    unusual = rollout.skipped or rollout.unverified or rollout.departures_queued
    if pace is None or unusual or rollout.group.leaders:
        return set()
    in_order = (name for name in rollout.scope.resources if name in queue)
    return {*rollout.to_create, *rollout.to_change} - {*itertools.islice(in_order, pace.size)}


def _given(desired: Desired) -> list[Any]:
    return [desired.properties, desired.member_webhooks]


class Rollouts:
    def __init__(self, work: Work, graph: Graph, deletions: Deletions, gate: Gate) -> None:
        self.work, self.state, self.graph, self.deletions = work, work.state, graph, deletions
        self.gate = gate
        self._rollouts: dict[str, Rollout] = {}

    @property
    def settling(self) -> list[Rollout]:
        """Those that wait between two batches."""
        return [each for each in self._rollouts.values() if _is_waiting(each) and each.group.live]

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
            holders = (h for each in self.gate.unverified() for h in self.state.lineage(each))
            unverified = {each.name for each in holders if each.stack_id == scope.identity.id}
            batch = Batch(begun, len(begun), None in stored.values(), bool(unverified))
            rollout = Rollout(scope, group, expansion, batch, unverified=unverified)
            self._rollouts[scope.identity.id] = rollout
        elif rollout.expansion is not expansion:  # it has been opened again, so all will ask again
            rollout.scope, rollout.group, rollout.expansion = scope, group, expansion
            rollout.to_create, rollout.to_change = OrderedDict(), OrderedDict()
            rollout.phase = Phase.CHANGING
            for name in rollout.later:
                if (member := scope.resources.get(name)) and member.frozen:
                    (rollout.to_change if member.instance_id else rollout.to_create)[name] = None
        return rollout

    def admits(self, node: ResourceNode) -> bool:
        """False if the node may not change yet. It is then handed out again in due course."""
        for member in reversed(list(node.lineage())):
            rollout = self.of(member.scope)
            if rollout and not self._admits(rollout, member, node):
                return False
        return True

    def outside_batch(self, scope: Scope, desired: Desired, expansion: Expansion) -> set[str]:
        """The peers that this batch need not look at, as their group is opened again.

        The last batch looks at all of them, so none is still frozen when the rollout ends.
        """
        rollout = self._rollouts.get(scope.identity.id)
        if rollout is None or rollout.scope is not scope or not rollout.later:
            return set()
        unusual = self.work.unfinished or self.work.inherits
        paced = expansion.joins or expansion.changes
        if unusual or not paced or any(member.after for member in expansion.members):
            return set()
        if not (desired.pending or identical(_given(desired), rollout.given)):
            rollout.up_to_date = set()
        names = {member.name for member in expansion.members} - rollout.batch.members
        names &= rollout.later | rollout.up_to_date
        if self.work.background:
            names = {n for n in names if not self._is_out_of_service(self._stored(scope, n))}
        return names if names & rollout.later else set()

    def look_again(self, changed: Instance) -> None:
        """Stop taking the peer that holds this instance for up to date."""
        for holder in self.state.lineage(changed):
            if rollout := self._rollouts.get(holder.stack_id):
                rollout.up_to_date.discard(holder.name)

    def is_in_batch(self, node: ResourceNode) -> bool:
        return any(each.scope.identity.id in self._rollouts for each in node.lineage())

    def follows_host(self, node: ResourceNode, desired: Desired, current: Instance | None) -> bool:
        """Keep a new release from a server that waits for its batch. False if the node is frozen.

        Otherwise `desired` becomes the old release, with what relationships give it today.
        """
        follows = self._rollouts and any(each.leaders for each in node.lineage())
        host = software.desired_host(self.state, desired) if follows else None
        for holder in self.state.lineage(host) if host else ():
            rollout = self._rollouts.get(holder.stack_id)
            if rollout and holder.name in rollout.to_change:
                node.frozen = software.keep_release(desired, current)
                if node.frozen:
                    return True
                self._freeze(node)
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
        if rollout and rollout.phase in (Phase.DELETING, Phase.PAUSING):
            return True
        queued = rollout and (rollout.to_create or rollout.to_change or rollout.departures_queued)
        if rollout is None or not (queued or surged):
            self._rollouts.pop(scope.identity.id, None)
            return False
        rollout.followed = facade.group.founded and bool(links.followers(rollout.group))
        if (rollout.followed or self.gate.monitors) and rollout.phase is not Phase.SETTLED:
            rollout.phase, rollout.group.between_batches = Phase.SETTLING, rollout.followed
            self.graph.flow.moved()
        else:
            self._end_batch(rollout, facade)
        return True

    def step(self) -> bool:
        """Call this when the graph has nothing to hand out. True if a batch has settled."""
        if any(map(self._link_members, self._rollouts.values())):
            return True
        settling = self.settling
        blocked = links.waiting_for(each.group for each in settling if each.phase is Phase.SETTLING)
        for rollout in settling:
            if rollout.phase is Phase.PAUSING and self._has_lasted(rollout):
                self._begin_batch(rollout, more=True)
                return True
            if rollout.phase is Phase.SETTLING and self._has_settled(rollout, blocked):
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

    def will_relink(self, links: ResourceNode, end: Instance) -> bool:
        """Whether this group of links makes an end's link again, with no need to be undone."""
        holders = self.state.lineage(end) if links in self.graph.flow.resting else ()
        return any(
            member.name == holder.name and links in rollout.group.followers
            for holder in holders
            if (rollout := self._rollouts.get(holder.stack_id))
            for member in rollout.unlinked
        )

    def _link_members(self, rollout: Rollout) -> bool:
        """Let resting links follow the members that are done. True if there were any."""
        done = [each for each in rollout.unlinked if each.done or not each.live]
        for member in done:
            rollout.unlinked.remove(member)
            for each in rollout.group.followers:
                if each in self.graph.flow.resting and member.live:
                    member_links.follow(self.graph, each, member)
        return bool(done)

    def _has_settled(self, rollout: Rollout, blocked: set[Node]) -> bool:
        batch = self._changed(rollout)
        if rollout.followed and not links.have_followed(self.work, rollout.group, batch, blocked):
            return False
        left_alone = {name for name in rollout.unverified if name not in rollout.to_change}
        members = [*batch, *self._instances(rollout, left_alone - rollout.batch.members)]
        inside = (each for member in members for each in with_insides(self.state, member))
        hosted = (link for link, _ in links.attached(self.state, members))
        changes = self.gate.unverified(itertools.chain(inside, hosted))
        if not self.gate.passes(changes, self._excused(rollout)):
            return False
        rollout.changes = changes
        rollout.unverified -= left_alone
        return True

    def _has_lasted(self, rollout: Rollout) -> bool:
        over = clock.now() >= rollout.batch.not_before
        changes = self.gate.unverified(rollout.changes)
        return over and self.gate.passes(changes, self._excused(rollout))

    def _excused(self, rollout: Rollout) -> Excused:
        """A member that does not serve yet is not waited for if that may need the rollout's end."""
        facade = self.state.instances[rollout.group.instance_id or ""]

        def excused(change: Instance, monitored: Instance) -> bool:
            if not facade.group.founded and facade in self.state.lineage(monitored):
                return True  # its peers may not be enough for a quorum
            if not self.gate.was_out_of_service(change, monitored):
                return False
            if rollout.software_waits is None:
                context = self.work.actions.context
                rollout.software_waits = software.waits_for(context, rollout.group, facade)
            return rollout.software_waits

        return excused

    def _admits(self, rollout: Rollout, member: ResourceNode, asking: ResourceNode) -> bool:
        batch, group, expansion = rollout.batch, rollout.group, rollout.expansion
        if member.name in batch.members:
            return True
        if member.name in rollout.skipped:
            return self._queue(rollout, member)
        stored = self._stored(member.scope, member.name)
        facade = self.state.instances[group.instance_id or ""]
        candidate = Candidate(
            exists=stored is not None,
            out_of_service=self._is_out_of_service(stored),
            has_peers=bool(group.early_readers),
            surged=bool(facade.group.surge),
            unverified=member.name in rollout.unverified,
            follows_host=any(not each.done for each in group.leaders)
            and software.has_moved(member.desired, stored),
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

    def _is_out_of_service(self, member: Instance | None) -> bool:
        inside = with_insides(self.state, member) if member and self.work.background else ()
        return any(each.current and is_dead(each) for each in inside)

    def _queue(self, rollout: Rollout, member: ResourceNode) -> bool:
        self._freeze(member)
        queue = rollout.to_change if member.instance_id else rollout.to_create
        queue[member.name] = None
        if member.name in rollout.unverified:
            queue.move_to_end(member.name, last=False)
        return False

    def _freeze(self, member: ResourceNode) -> None:
        self.graph.freeze(member, self.graph.stored_result(member))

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
        batch.only_unverified = bool(rollout.unverified - rollout.skipped)
        rollout.phase, rollout.batch = Phase.DELETING, batch
        rollout.later = set()

        def begin() -> None:
            batch.not_before = max(last.not_before, clock.now() + last.pause)
            if rollout.batch is not batch or rollout.phase is not Phase.DELETING:
                return
            if more and last.pause and rollout.changes:
                rollout.phase = Phase.PAUSING
                self.work.later(batch.not_before, lambda: None)
            else:
                self._begin_batch(rollout, more=more)

        # A link that could not follow the batch keeps what it has, until the group is done.
        self.deletions.delete_after_links(
            [] if self.deletions.is_linked(replaced) else replaced, begin
        )

    def _begin_batch(self, rollout: Rollout, *, more: bool) -> None:
        self.gate.verified(rollout.changes, self._excused(rollout))
        rollout.phase, rollout.changes = Phase.CHANGING, []
        # Peers each read the whole group, so theirs is walked whole, as is a new size.
        whole = not more or rollout.group.early_readers or rollout.skipped
        rollout.later = _after_next_batch(rollout) if whole and more else set()
        if rollout.later:
            self._note_up_to_date(rollout)
        flow, group, members = (
            self.graph.flow,
            rollout.group,
            [] if whole else self._dequeue(rollout),
        )
        resting = [
            each for each in group.followers if members and member_links.can_rest(each, group)
        ]
        rollout.unlinked = members[:] if resting else []
        for each in resting:
            flow.rest(each)
        for node in members or [group]:
            flow.undo(node, sparing=resting)

    def _note_up_to_date(self, rollout: Rollout) -> None:
        scope, desired, known = rollout.scope, rollout.group.entered, rollout.up_to_date
        rollout.up_to_date = set()
        if desired is None or desired.pending:
            return
        rollout.given, stored = _given(desired), self.state.members(scope.identity.id)
        for name, member in scope.resources.items():
            if member.frozen:
                complete = name in known and member.target is None
            else:
                own = stored.get(name, ())
                complete = member.done and len(own) == 1 and not self._is_unfinished(own[0])
            if complete:
                rollout.up_to_date.add(name)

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
        return self._instances(rollout, rollout.batch.members)

    def _instances(self, rollout: Rollout, names: set[str]) -> list[Instance]:
        stored = self.state.members(rollout.scope.identity.id)
        return [instance for name in names for instance in stored.get(name, ())]

    def _is_unfinished(self, member: Instance) -> bool:
        acting = member.status != COMPLETE and member.action != CHECK
        return acting or links.are_joining(self.work, [member])

    def _stored(self, scope: Scope, name: str) -> Instance | None:
        return begun_of(self.state.members(scope.identity.id).get(name, ()))
