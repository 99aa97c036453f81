"""The rest between two batches of a group, in which what follows it catches up.

A changed member is in service only once its links are, so the next batch waits for those. It does
not wait for the links of the others: they may be broken, and be what the change is meant to mend.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable

from stoker.engine.apply.links import attached
from stoker.engine.apply.work import Work
from stoker.graph.builder.ready_queue import ReadyQueue
from stoker.graph.model.nodes import Node, ResourceNode, Scope, ScopeEnd
from stoker.instance import Instance
from stoker.status import DELETE, FAILED, IN_PROGRESS, Method


class Rests:
    def __init__(self, work: Work, flow: ReadyQueue) -> None:
        self.work, self.state, self.flow = work, work.state, flow
        self._resting: dict[ResourceNode, tuple[ScopeEnd, Collection[str]]] = {}
        self._over: set[ScopeEnd] = set()

    @property
    def any(self) -> bool:
        return bool(self._resting)

    def begins(self, group: ResourceNode, scope: Scope, batch: Collection[str]) -> bool:
        """True if the group must rest. Its end is then handed out again afterwards."""
        if scope.end in self._over or not _followers(group):
            self._over.discard(scope.end)
            return False
        group.resting, self._resting[group] = True, (scope.end, batch)
        self.flow.moved()
        return True

    def step(self) -> bool:
        """Call this when the graph has nothing to hand out. True if a rest has ended."""
        self._resting = {g: rest for g, rest in self._resting.items() if g.resting and g.live}
        behind_them = _waiting_for(self._resting)
        for group, (end, batch) in self._resting.items():
            followers = _followers(group)
            if any(f.waiting and f not in behind_them for f in followers):
                continue
            members = self.state.members(end.scope.identity.id)
            changed = [each for name in batch for each in members.get(name, ())]
            if not self.joining(changed) and not any(map(self._is_updating, followers)):
                del self._resting[group]
                self._over.add(end)
                self.flow.again(end)
                return True
        return False

    def joining(self, members: Iterable[Instance]) -> bool:
        """Whether a link of these is being made."""
        return any(
            link.status == IN_PROGRESS
            or link.hooks.paused_at
            or (self.work.background and (link.status == FAILED or link.blocked.failures))
            for link, _ in attached(self.state, members)
            if link.current and link.action != DELETE
        )

    def _is_updating(self, follower: ResourceNode) -> bool:
        members = self.state.members(follower.inner.identity.id) if follower.inner else {}
        return any(
            each.execution.method == Method.UPDATE for named in members.values() for each in named
        )


def _followers(group: ResourceNode) -> set[ResourceNode]:
    found: set[ResourceNode] = set()
    pending = [follower for holder in group.lineage() for follower in holder.followers]
    while pending:
        if (node := pending.pop()) not in found and node.live:
            found.add(node)
            pending += node.followers
    return found


def _waiting_for(groups: Iterable[ResourceNode]) -> set[Node]:
    """All that cannot start until one of these groups is done, and so must not be waited for."""
    blocked: set[Node] = set()
    seen: set[Node] = set()
    pending: list[Node] = list(groups)
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            blocked.update(node.dependents)
            pending += node.dependents
            if isinstance(node, ResourceNode):
                pending += node.followers
            elif isinstance(node, ScopeEnd) and node.scope.facade_node:
                pending.append(node.scope.facade_node)
    return blocked
