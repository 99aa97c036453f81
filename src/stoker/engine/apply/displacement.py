"""Making way for a resource that claims what another has, as after a rename or a move.

If the other is leaving, it is released or deleted first. If the walk has not reached it yet, the
new resource waits to learn that. If it stays, the new one goes ahead, and the service decides.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

from stoker.engine.apply import delete_first
from stoker.engine.apply.instances import Instances
from stoker.graph.builder.walk import Graph
from stoker.graph.model.desired import RETAIN, Desired
from stoker.graph.model.nodes import ResourceNode
from stoker.graph.model.stored import never_lived
from stoker.graph.planner.conflicts import Conflicts
from stoker.instance import Instance
from stoker.status import UPDATE, Method


class Displacement:
    def __init__(
        self,
        instances: Instances,
        graph: Graph,
        conflicts: Conflicts,
        node_of: Callable[[Instance], ResourceNode | None],
    ) -> None:
        self.work, self.state, self.instances = instances.work, instances.state, instances
        self._graph, self._conflicts, self._node_of = graph, conflicts, node_of
        self._waiting: dict[ResourceNode, list[Instance]] = {}
        """The nodes that wait, each with the rivals that may yet leave."""
        self._yielding: set[Instance] = set()
        """Expendable instances whose own change waits here. Two that swap would wait for ever."""
        self._released: set[ResourceNode] = set()

    def waits(self, node: ResourceNode, desired: Desired) -> bool:
        """True if the node's create or update must wait. It is then handed out again."""
        if self.work.background or self.work.adopts:
            return False
        own = self.instances.of(node)
        self._yielding.difference_update(own)
        rivals = [i for i in self._conflicts.rivals(desired, own) if i.id in self.state.instances]
        if leaving := next(filter(self._leaves, rivals), None):
            self._make_way(node, leaving)
            return True
        undecided = [each for each in rivals if self._is_undecided(each)]
        if not undecided or node in self._released:
            return False
        self._waiting[node] = undecided
        kind = desired.target.kind
        if kind and kind.expendable:
            self._yielding |= set(own).difference(self._conflicts.rivals(desired, ()))
        return True

    def step(self, *, idle: bool) -> bool:
        """Wake those whose rivals are decided or, when nothing else can move, all of them."""
        due = [
            node
            for node, rivals in self._waiting.items()
            if any(self._leaves(each) or not self._is_undecided(each) for each in rivals)
        ]
        if idle and not due:
            due = list(self._waiting)
            self._released.update(due)
        for node in due:
            del self._waiting[node]
            self._graph.flow.again(node)
        return bool(due)

    def _make_way(self, node: ResourceNode, rival: Instance) -> None:
        work, why = self.work, f"making way for {'.'.join(node.path)}"
        again = functools.partial(self._graph.flow.again, node)
        if not self._conflicts.releases(rival) or never_lived(rival):
            delete_first.with_users(self.instances, self._conflicts, [rival], again, why)
        elif rival.execution.method or work.actions.calling(rival):
            work.when_idle(rival, again)
        elif not self.instances.deletions.unlinks(rival, again, why):
            work.when_idle(rival, again)
            work.progress.touch(rival.stack_id)
            work.actions.start(rival, UPDATE, Method.RELEASE, work.actor, why)

    def _leaves(self, rival: Instance) -> bool:
        if rival.id not in self.state.instances:
            return False
        marked = self.instances.deletions.marked
        going = [each for each in self.state.lineage(rival) if each.id in marked]
        if any(each.spec.deletion_policy == RETAIN for each in going):
            return False
        return bool(going) or rival in self._yielding

    def _is_undecided(self, rival: Instance) -> bool:
        node = self._node_of(rival) if rival.id in self.state.instances else None
        return node is not None and not node.done
