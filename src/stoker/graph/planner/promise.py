"""What a plan has shown that it destroys or interrupts, and so all that its update may."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from stoker.graph.evaluation.results import GroupResult
from stoker.graph.model.protection import is_whole
from stoker.graph.model.stored import is_dead
from stoker.graph.planner.harm import Harm
from stoker.graph.planner.planned import Plan, Planned
from stoker.graph.planner.steps import Action

_ANY = "/"
"""In place of a name: each member of a group, now or later. No resource can have this name."""


@dataclass
class Promise:
    """A tree of resources by name, each with the most that may be done to it."""

    harm: Harm = Harm.NONE
    inside: dict[str, Promise] = field(default_factory=dict)

    def covers(self, path: Sequence[str], harm: Harm) -> bool:
        """What replaces or deletes a nested stack covers all that is in it."""
        if not path:
            return self.harm >= harm
        parts = filter(None, (self.inside.get(path[0]), self.inside.get(_ANY)))
        return self.harm >= Harm.REPLACE or any(part.covers(path[1:], harm) for part in parts)

    def as_data(self) -> list[Any]:
        return [int(self.harm), {name: each.as_data() for name, each in self.inside.items()}]

    @classmethod
    def from_data(cls, data: Sequence[Any]) -> Promise:
        return cls(Harm(data[0]), {name: cls.from_data(each) for name, each in data[1].items()})

    def __bool__(self) -> bool:
        return bool(self.harm or self.inside)


def promise_of(plan: Plan) -> Promise:
    by_holder: dict[tuple[str, ...], list[Planned]] = {}
    for planned in plan.resources:
        by_holder.setdefault(planned.path[:-1], []).append(planned)

    def within(path: tuple[str, ...], is_group: bool) -> tuple[dict[str, Promise], bool]:
        """Also whether the template asks for any of it, and not only the repair of what is dead."""
        parts: dict[str, Promise] = {}
        asked = False
        for each in by_holder.get(path, ()):
            if each.action is Action.ADOPT and each.harm:
                parts[each.path[-1]] = Promise(each.harm)
            if not (each.instance and (each.harm or (each.node and is_whole(each.instance)))):
                continue
            part = parts.setdefault(each.path[-1], Promise())
            part.harm = max(part.harm, each.harm)
            asked |= bool(each.harm) and not is_dead(each.instance)
            if each.members_unknown:
                part.inside = {_ANY: Promise(Harm.DELETE)}
            elif each.node and each.node.inner and part.harm < Harm.REPLACE:
                grouped = isinstance(each.node.inner.result, GroupResult)
                part.inside, also = within(each.path, grouped)
                asked |= also
        if is_group and asked and (common := functools.reduce(_common, parts.values())):
            parts = {_ANY: common, **{name: p for name, p in parts.items() if p != common}}
        return {name: part for name, part in parts.items() if part}, asked

    return Promise(inside=within((), False)[0])


def _common(one: Promise, other: Promise) -> Promise:
    if max(one.harm, other.harm) >= Harm.REPLACE:
        return min(one, other, key=lambda each: each.harm)
    shared = ((n, _common(p, other.inside[n])) for n, p in one.inside.items() if n in other.inside)
    return Promise(min(one.harm, other.harm), {name: part for name, part in shared if part})
