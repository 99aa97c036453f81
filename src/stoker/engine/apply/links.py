"""Which stored links hold on to which instances."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from stoker.engine.actions.context import StackContext
from stoker.engine.state.stack import State
from stoker.graph.model.stored import TEMPLATE, with_insides
from stoker.hot.values import unwrap
from stoker.instance import Instance


def ends_of(context: StackContext, references: Iterable[Any]) -> list[str]:
    """The instances that a link joins. With a nested template go the servers in it."""
    known = (context.state.by_reference(r) for r in map(unwrap, references) if type(r) is str)
    return sorted(
        {each.id for end in filter(None, known) for each in (end, *_servers(context, end))}
    )


def attached(state: State, holders: Iterable[Instance]) -> Iterator[tuple[Instance, Instance]]:
    """The links on these, on what is nested in them, and on those links; each with that end."""
    if not state.has_links:
        return
    pending = [each for one in holders for each in with_insides(state, one)]
    seen = {instance.id for instance in pending}
    while pending:
        end = pending.pop()
        for link in state.links_of(end):
            if link.id not in seen:
                seen.add(link.id)
                pending.append(link)
                yield link, end


def _servers(context: StackContext, holder: Instance) -> Iterator[Instance]:
    """Not those of a group, which come and go while the template goes on serving."""
    members = (
        context.state.members(holder.inner_id or "") if holder.implementation == TEMPLATE else {}
    )
    for inner in (each for instances in members.values() for each in instances if each.current):
        if (kind := context.plain_kind_of(inner)) and kind.role == "server":
            yield inner
        yield from _servers(context, inner)
