"""Marking instances for deletion, and deleting them once nothing uses them any more."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from stoker.engine.apply.cleanup import Cleanup
from stoker.engine.apply.links import attached
from stoker.engine.apply.work import Then, Work
from stoker.engine.runtime import clock
from stoker.graph.model.nodes import Node, ResourceNode, ScopeEnd
from stoker.graph.model.stored import with_insides
from stoker.instance import Instance


class _Mark(NamedTuple):
    node: ResourceNode | None
    """What replaces it, or the nested stack that it has left."""
    by: float | None
    """When it is deleted even if what used it has not been updated."""
    why: str


class Deletions:
    def __init__(self, work: Work, on_unlink: Callable[[Instance, Instance], None]) -> None:
        """`on_unlink` is told of a desired link that must go because one of its ends does."""
        self.work, self.state, self.on_unlink = work, work.state, on_unlink
        self.marked: dict[str, _Mark] = {}
        self._chosen: set[str] = set()
        self._cleanup: Cleanup | None = None
        self._afterwards: list[tuple[Collection[str], Then]] = []

    @property
    def busy(self) -> bool:
        return bool(self._chosen)

    def mark(
        self, instance: Instance, node: ResourceNode | None, why: str, patience: float | None = None
    ) -> None:
        known = self.marked.get(instance.id)
        by = known.by if known else None
        if patience is not None and by is None:
            by = clock.now() + patience
            self.work.later(by, lambda: None)
        self.marked[instance.id] = _Mark(node, by, why)

    def unmark(self, instance: Instance) -> None:
        self.marked.pop(instance.id, None)
        self._chosen.discard(instance.id)

    def cancel(self) -> None:
        """Start no more deletions."""
        self._chosen.clear()
        self._afterwards.clear()

    def within(self, holders: Iterable[Instance]) -> list[str]:
        """The marked instances that are among these, or nested in them."""
        inside = (each.id for holder in holders for each in with_insides(self.state, holder))
        return [each for each in inside if each in self.marked]

    def delete(self, ids: Iterable[str], then: Then | None = None, why: str = "") -> None:
        """Delete these now, with all that is nested in them, and their links before them."""
        desired = {each for each in ids if each in self.state.instances}
        desired |= self._links_on(desired)
        if then:
            self._afterwards.append((desired, then))
        if desired <= self._chosen:
            return
        reasons = (self.marked[each].why for each in desired if each in self.marked)
        self._chosen = {each for each in self._chosen if each in self.state.instances} | desired
        # One clean-up for all, since the order between them matters.
        self._cleanup = Cleanup(
            self.work, self._outermost(), self._is_chosen, why=why or next(reasons, "")
        )

    def delete_after_links(self, ids: Collection[str], then: Then) -> None:
        """Like `delete`, but in two clean-ups, neither of which has to order two whole groups."""

        def delete_ends() -> None:
            self.delete([each for each in ids if each in self.marked], then)

        reasons = (self.marked[each].why for each in ids)
        if links := self._links_on(ids):
            self.delete(links, delete_ends, next(reasons, ""))
        else:
            delete_ends()

    def unlinks(self, end: Instance, then: Then, why: str) -> bool:
        """Undo an instance's links. False if it has none."""
        if links := self._links_on([end.id]):
            self.delete(links, then, why)
        return bool(links)

    def is_linked(self, ids: Iterable[str]) -> bool:
        """Whether a link that is still desired is attached to any of these."""
        links = attached(self.state, (self.state.instances[each] for each in ids))
        return any(self._is_desired(link) for link, _ in links)

    def delete_unused(self, *, every: bool) -> bool:
        """Start deleting the marked instances that nothing needs. True if there were any."""
        now, quiet = clock.now(), {}
        for mark in self.marked.values():
            if mark.node not in quiet:
                quiet[mark.node] = every or (self.work.background and _moved_on(mark.node))
        ready = [
            each
            for each, mark in self.marked.items()
            if each not in self._chosen and (quiet[mark.node] or (mark.by and mark.by <= now))
        ]
        self.delete(ready)
        self._forget_the_gone(ready)
        return bool(ready)

    def step(self) -> bool:
        while self.work.actions.replaced:
            self._follow(*self.work.actions.replaced.popleft())
        return bool(self._cleanup and self._cleanup.step())

    def report(self) -> bool:
        """Run the callbacks of the deletions that have finished. True if any has."""
        before = len(self._chosen)
        self._forget_the_gone(list(self._chosen))
        if not self._chosen:
            self._cleanup = None
        due = [entry for entry in self._afterwards if self._chosen.isdisjoint(entry[0])]
        for entry in due:
            self._afterwards.remove(entry)
            entry[1]()
        return bool(due) or len(self._chosen) < before

    def _follow(self, instance: Instance, replaced: Instance) -> None:
        """An overtaken update may replace what is to be deleted. Both things then go."""
        if replaced.current or replaced.id not in self.state.instances:
            return
        if instance.id in self.marked:
            self.marked.setdefault(replaced.id, self.marked[instance.id])
        if self._is_chosen(instance):
            self.delete([replaced.id])

    def _links_on(self, ids: Iterable[str]) -> set[str]:
        found = list(attached(self.state, (self.state.instances[each] for each in ids)))
        for link, end in found:
            if self._is_desired(link):
                self.on_unlink(link, end)
        return {link.id for link, _ in found}

    def _is_desired(self, link: Instance) -> bool:
        holders = self.state.lineage(link)
        return not any(each.id in self.marked or each.id in self._chosen for each in holders)

    def _forget_the_gone(self, ids: Iterable[str]) -> None:
        for each in ids:
            if each not in self.state.instances:
                self._chosen.discard(each)
                self.marked.pop(each, None)

    def _is_chosen(self, instance: Instance) -> bool:
        return any(holder.id in self._chosen for holder in self.state.lineage(instance))

    def _outermost(self) -> list[Instance]:
        """Within the innermost stack that holds all the chosen: those that are or hold them, and
        all that these depend on, since the order of deletion may lead through those."""
        instances = self.state.instances
        chains = [list(self.state.lineage(instances[each]))[::-1] for each in self._chosen]
        levels = zip(*chains, strict=False)
        pending = list([each for each in levels if len({i.stack_id for i in each}) == 1][-1])
        found: set[Instance] = set()
        stack_id = pending[0].stack_id
        while pending:
            if (instance := pending.pop()) not in found and instance.stack_id == stack_id:
                found.add(instance)
                needs = (*instance.spec.requires, *instance.spec.once_required)
                pending += filter(None, map(instances.get, needs))
        return sorted(found, key=lambda instance: instance.serial)


def _moved_on(start: ResourceNode | None) -> bool:
    """Whether a node is done, and so is everything that reads it."""
    seen: set[Node] = set()
    pending: list[Node] = [start] if start else []
    while pending:
        node = pending.pop()
        if isinstance(node, ScopeEnd):
            pending += filter(None, [node.scope.facade_node])
        elif node not in seen:
            if not node.done and node.live:
                return False
            seen.add(node)
            pending += node.dependents if node.live else filter(None, [node.scope.facade_node])
            pending += node.followers if isinstance(node, ResourceNode) else ()
    return True
