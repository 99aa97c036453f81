"""The order in which stored instances are visited, along their own stored edges.

A clean-up goes against the edges: nothing is deleted before all that used it. The instances that
stay take part too, as links between those that go. A nested stack is entered before what is in it,
and left after.
"""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from stoker.graph.model.stored import Stored, instances_in
from stoker.instance import Instance


@dataclass(eq=False, slots=True)
class Visit:
    instance: Instance
    chosen: bool
    """Whether there is something to do. Other visits only pass the order on."""
    parent: Visit | None = None
    """The visit that enters the nested stack which holds this instance."""
    leaves: bool = False
    """This is the second of the two visits to a nested stack."""
    waits_for: set[Visit] = field(default_factory=set)
    dependents: list[Visit] = field(default_factory=list)


class Order:
    def __init__(
        self,
        stored: Stored,
        instances: Iterable[Instance],
        chosen: Callable[[Instance], bool],
        *,
        backwards: bool,
    ) -> None:
        """`instances` are of one stack. All that is nested in them is visited too."""
        self._stored, self._chosen, self._backwards = stored, chosen, backwards
        self._left: dict[Visit, None] = {}
        self._add(instances, None, None)
        self._ready = collections.deque(visit for visit in self._left if not visit.waits_for)
        self._handed_out = 0

    @property
    def finished(self) -> bool:
        return not self._left

    def ready(self) -> Iterator[Visit]:
        """The chosen visits that can start. Each must be passed to `done`, or to `again`."""
        while self._ready or (self._left and not self._handed_out and self._break_cycle()):
            visit = self._ready.popleft()
            self._handed_out += 1
            if visit.chosen:
                yield visit
            else:
                self.done(visit)

    def again(self, visit: Visit) -> None:
        self._handed_out -= 1
        self._ready.append(visit)

    def done(self, visit: Visit) -> None:
        self._handed_out -= 1
        del self._left[visit]
        for dependent in visit.dependents:
            if visit in dependent.waits_for:
                dependent.waits_for.remove(visit)
                if not dependent.waits_for:
                    self._ready.append(dependent)

    def _add(self, instances: Iterable[Instance], enter: Visit | None, leave: Visit | None) -> None:
        spans: dict[str, tuple[Visit, Visit]] = {}
        for instance in instances:
            first = last = self._visit(instance, enter)
            if instance.inner_id is not None:
                last = self._visit(instance, enter, leaves=True)
                _link(first, last)
                self._add(instances_in(self._stored, instance.inner_id), first, last)
            if enter and leave:
                _link(enter, first)
                _link(last, leave)
            spans[instance.id] = first, last
        for first, last in spans.values():
            instance = first.instance
            for needed in (
                *instance.spec.requires,
                *(instance.spec.once_required * self._backwards),
            ):
                if needed in spans and self._backwards:
                    _link(last, spans[needed][0])
                elif needed in spans:
                    _link(spans[needed][1], first)

    def _visit(self, instance: Instance, parent: Visit | None, leaves: bool = False) -> Visit:
        visit = Visit(instance, self._chosen(instance), parent, leaves)
        self._left[visit] = None
        return visit

    def _break_cycle(self) -> bool:
        """Edges stored by different updates can oppose each other. Drop one that matters least."""
        trail: dict[Visit, Visit] = {}
        visit = next(iter(self._left))
        while visit not in trail:
            trail[visit] = min(visit.waits_for, key=lambda other: other.instance.id)
            visit = trail[visit]
        cycle = list(trail)[list(trail).index(visit) :]
        between_siblings = [v for v in cycle if not v.leaves and trail[v] is not v.parent]
        waiter = min(between_siblings, key=lambda v: (trail[v].chosen, v.chosen))
        waiter.waits_for.remove(trail[waiter])
        if waiter.waits_for:
            return self._break_cycle()
        self._ready.append(waiter)
        return True


def _link(first: Visit, then: Visit) -> None:
    then.waits_for.add(first)
    first.dependents.append(then)
