"""Which links are attached to which instances, and whether they have kept up with a group."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from stoker.engine.actions.context import StackContext
from stoker.engine.apply.work import Work
from stoker.engine.state.stack import State
from stoker.graph.model.nodes import Node, ResourceNode, ScopeEnd
from stoker.graph.model.stored import TEMPLATE, with_insides
from stoker.hot.values import unwrap
from stoker.instance import Instance
from stoker.status import DELETE, FAILED, IN_PROGRESS, Method


def ends_of(context: StackContext, references: Iterable[Any]) -> list[str]:
    """The instances that a link joins. A nested template counts with the servers in it."""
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
    """A template's servers, but not those in groups, which come and go while it serves."""
    members = (
        context.state.members(holder.inner_id or "") if holder.implementation == TEMPLATE else {}
    )
    for inner in (each for instances in members.values() for each in instances if each.current):
        if (kind := context.plain_kind_of(inner)) and kind.role == "server":
            yield inner
        yield from _servers(context, inner)


def have_followed(
    work: Work, group: ResourceNode, batch: Iterable[Instance], blocked: Collection[Node]
) -> bool:
    """Whether the links of a group have caught up with a batch, whose members then serve.

    The links of other members are not waited for: they may be broken, and be what the change is
    meant to repair. Nor are those that are `blocked` until the group is done.
    """
    following = followers(group)
    if any(each.waiting and each not in blocked for each in following) or are_joining(work, batch):
        return False
    stacks = {each.inner.identity.id for each in following if each.inner}
    inside = (each for each in work.actions.pending() if each.stack_id in stacks)
    return not any(link.execution.method == Method.UPDATE for link in inside)


def are_joining(work: Work, members: Iterable[Instance]) -> bool:
    """Whether a link of these is being made."""
    return any(
        link.status == IN_PROGRESS
        or link.hooks.paused_at
        or (work.background and (link.status == FAILED or link.blocked.failures))
        for link, _ in attached(work.state, members)
        if link.current and link.action != DELETE
    )


def followers(group: ResourceNode) -> set[ResourceNode]:
    found: set[ResourceNode] = set()
    pending = [follower for holder in group.lineage() for follower in holder.followers]
    while pending:
        if (node := pending.pop()) not in found and node.live:
            found.add(node)
            pending += node.followers
    return found


def waiting_for(groups: Iterable[ResourceNode]) -> set[Node]:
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
