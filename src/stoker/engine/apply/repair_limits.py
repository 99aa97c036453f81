"""The limits on repair within a group: how much of it may be broken, and one member at a time."""

from __future__ import annotations

from collections.abc import Iterator

from stoker.engine.apply.links import attached
from stoker.engine.runtime import clock
from stoker.engine.state.stack import State
from stoker.graph.evaluation.results import GroupResult
from stoker.graph.model.nodes import ResourceNode
from stoker.graph.model.stored import TEMPLATE, current_of, instances_in, never_lived, with_insides
from stoker.instance import Instance

_STALLED_INTERVALS, _STALLED_SECONDS = 10, 20
"""A member's repair has stalled once it has taken both of these."""


def too_many(state: State, node: ResourceNode, instance: Instance) -> str:
    """How much of a group around it is broken, if that is over `max_unhealthy`."""
    for member in _members_around(node):
        broken, size = _count(state, member.scope.identity.id)
        if broken > instance.spec.convergence.most_unhealthy(size):
            return f"{broken} of the {size} members of {'.'.join(member.scope.path)} are broken"
    return ""


def is_anothers_turn(state: State, node: ResourceNode) -> bool:
    """Whether another member of a group around it is being interrupted or replaced."""
    return any(
        _is_under_repair(state, each) or _lacks_links(state, other, member)
        for member in _members_around(node)
        for other in instances_in(state, member.scope.identity.id)
        if other.name != member.name
        for each in with_insides(state, other)
        if each.observed.disturbed_at and _has_turn(each)
    )


def _members_around(node: ResourceNode) -> Iterator[ResourceNode]:
    return (each for each in node.lineage() if isinstance(each.scope.result, GroupResult))


def _count(state: State, stack_id: str) -> tuple[int, int]:
    """A member counts as broken until its replacement has taken over."""
    members = [named for named in state.members(stack_id).values() if current_of(named)]
    return sum(any(_is_broken(state, each) for each in named) for named in members), len(members)


def _is_broken(state: State, instance: Instance) -> bool:
    """A nested template is broken with any of its resources, and a group with most of them."""
    if instance.inner_id is None:
        seen = instance.observed
        starting = seen.mended and any(
            link.observed.failing_at for link in state.links_of(instance)
        )
        never_came = seen.disturbed_at and instance.blocked.failures and never_lived(instance)
        return bool(seen.drift.error is not None or starting or never_came)
    broken, size = _count(state, instance.inner_id)
    return broken > (0 if instance.implementation == TEMPLATE else size / 2)


def _has_turn(instance: Instance) -> bool:
    patience = max(_STALLED_INTERVALS * instance.spec.convergence.interval, _STALLED_SECONDS)
    return clock.now() < instance.observed.disturbed_at + patience


def _is_under_repair(state: State, instance: Instance) -> bool:
    """It is until what it replaces is gone and its links are made. A failure ends its turn."""
    named = state.members(instance.stack_id)[instance.name]
    parts = [each for one in named for each in with_insides(state, one)]
    parts += [link for link, _ in attached(state, list(state.lineage(instance))[:2])]
    if any(each.blocked.failures for each in parts):
        return False
    begun = instance.observed.disturbed_at > instance.updated_at
    waits = begun and not (instance.blocked.hold or instance.blocked.wait)
    return waits or len(named) > 1 or any(each.execution.method for each in parts)


def _lacks_links(state: State, repaired: Instance, peer: ResourceNode) -> bool:
    """Nothing is stored of a link between its undoing and its making, but its peers have theirs."""
    members = state.members(repaired.stack_id)
    own, usual = (
        len(list(attached(state, members.get(each.name, ())))) for each in (repaired, peer)
    )
    blocks = (each.blocked for each in with_insides(state, repaired))
    return own < usual and not any(each.failures or each.hold or each.wait for each in blocks)
