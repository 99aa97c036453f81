"""Which nodes can go on. A node that is done can be undone, and then all after it go again."""

from __future__ import annotations

import collections
from collections.abc import Iterable

from stoker.graph.model.nodes import Node, ResourceNode, ScopeEnd
from stoker.instance import Trigger


class ReadyQueue:
    def __init__(self) -> None:
        self._ready: collections.deque[Node] = collections.deque()
        self._parked: dict[Node, bool] = {}
        """The nodes that found something PENDING, and whether looking again can help each."""
        self._moved = False
        self.resting: set[Node] = set()
        """Parked followers that are not looked at again until undone, or their leader is done."""

    def take(self) -> Node | None:
        while True:
            if not self._ready and self._moved:
                self._moved = False
                self._parked = {n: again for n, again in self._parked.items() if n.live}
                self._ready.extend(node for node, again in self._parked.items() if again)
            if not self._ready:
                return None
            node = self._ready.popleft()
            if not (node.done or node.waiting) and node.live:
                return node

    def add(self, nodes: Iterable[Node]) -> None:
        """Depth first, so that endless nesting meets its limit before it grows wide."""
        self._ready.extendleft(node for node in reversed(list(nodes)) if not node.waiting)
        self.moved()

    def again(self, node: Node) -> None:
        self._ready.append(node)

    def moved(self) -> None:
        """Something has become readable."""
        self._moved = True

    def park(self, node: Node, *, again: bool) -> None:
        self._parked[node] = again
        self.resting.discard(node)

    def rest(self, follower: Node) -> None:
        self.park(follower, again=False)
        self.resting.add(follower)

    def unpark(self, node: Node) -> None:
        self._parked.pop(node, None)

    def parked(self) -> list[Node]:
        return [node for node in self._parked if node.live and not node.done]

    def finish(self, node: Node) -> None:
        if node.done:
            return
        node.done = self._moved = True
        for follower in node.followers if self.resting and isinstance(node, ResourceNode) else ():
            if follower in self.resting:
                self.park(follower, again=True)
        for dependent in node.dependents:
            dependent.waiting -= 1
            if dependent.waiting == 0:
                self._ready.append(dependent)

    def undo(
        self, start: ResourceNode, trigger: Trigger | None = None, sparing: Iterable[Node] = ()
    ) -> None:
        """Have a resource decided again and, after it, all that depends on it."""
        seen: set[Node] = set(sparing)
        pending: list[Node] = [start]

        def withdraw(node: Node) -> None:
            if node.done:
                node.done = False
                if isinstance(node, ResourceNode) and trigger:
                    node.trigger = trigger
                for dependent in node.dependents:
                    dependent.waiting += 1
                pending.extend(node.dependents)

        # A nested stack's early readers may have read this one, however deep it lies.
        for holder in start.lineage():
            holder.between_batches = False
            pending.extend((*holder.early_readers, *holder.followers))
        while pending:
            if (node := pending.pop()) in seen or not node.live:
                continue
            seen.add(node)
            self.resting.discard(node)
            withdraw(node)
            if isinstance(node, ResourceNode):
                node.desired = node.entered = None
                node.trigger = (node is start and trigger) or node.trigger or trigger
                node.between_batches = False
                pending.extend((*node.early_readers, *node.followers))
                if node.inner:
                    withdraw(node.inner.start)
            elif isinstance(node, ScopeEnd) and (facade := node.scope.facade_node):
                withdraw(facade)  # it is done again when its scope is, with no new decision
            self._ready.append(node)
