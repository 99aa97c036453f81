"""A group's stored size and membership, which the graph follows. This writes `Instance.group`."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Collection, Iterator

from stoker.engine.actions.context import StackContext
from stoker.engine.apply.monitors import host_of
from stoker.engine.runtime import clock
from stoker.engine.runtime.answers import copied
from stoker.engine.state.stack import State, writer_of
from stoker.graph.builder.groups import group_state
from stoker.graph.model.stored import with_insides
from stoker.hot.values import unwrap
from stoker.instance import Grouping, Instance
from stoker.plugin import Failure, GroupState, GroupType, Resize
from stoker.plugin.catalog import PluginError
from stoker.plugin.schema import build

_write = writer_of(Grouping)


def resize(context: StackContext, facade: Instance, wish: Resize) -> tuple[int, int] | str:
    """The old size and the new one, or why nothing changes. Raises Failure."""
    kind, name = _kind(context, facade), ".".join(context.state.path_of(facade))
    props, now = build(kind.Properties, facade.applied.properties), clock.now()
    if now < facade.group.cooldown_until and not wish.by_user:
        return f"{name} is cooling down, for {facade.group.cooldown_until - now:.0f} s more"
    old_size = len(_members(context, facade)) - facade.group.surge
    data, size = kind.resize(props, _with_unfit_members(context, facade), wish)
    if size == old_size and not wish.remove:
        return f"{name} stays at {size}"
    with _dismissing(context, facade):
        context.state.assign(facade, data=copied(dict(data)))
    cooldown = kind.cooldown(props) if wish.cooldown is None else wish.cooldown
    _write(context.state, facade, cooldown_until=max(facade.group.cooldown_until, now + cooldown))
    return old_size, size


def size_after(context: StackContext, facade: Instance, wish: Resize) -> int:
    """The size that the group would grant. Raises Failure."""
    kind = _kind(context, facade)
    props = build(kind.Properties, facade.applied.properties)
    return kind.resize(props, _state(context, facade), wish)[1]


def group_of(state: State, scaler: Instance) -> Instance | None:
    stack = state.stacks.get(scaler.spec.scales)
    return state.facade_of(stack) if stack else None


def keep_size(state: State, facade: Instance, operation_id: str) -> None:
    """Stop this operation from giving the group its template's size again."""
    _write(state, facade, resized_in=operation_id)


def found(state: State, facade: Instance, cooldown: float = 0) -> None:
    """Record that the group is complete for the first time. As in Heat, it then cools down."""
    until = max(facade.group.cooldown_until, clock.now() + cooldown if cooldown else 0)
    _write(state, facade, founded=True, cooldown_until=until)


def set_left(state: State, member: Instance, left: bool) -> None:
    if member.group.left != left:
        _write(state, member, left=left)


def keep_member(state: State, member: Instance) -> None:
    """It is desired, whatever was decided before."""
    if member.group.left or member.group.spare:
        _write(state, member, left=False, spare=False)


def keep_dismissed(state: State, facade: Instance, departing: Collection[str]) -> None:
    """Forget the dismissal of members that have gone, or that are desired again."""
    _write(state, facade, dismissed=tuple(n for n in facade.group.dismissed if n in departing))


def forget_member(state: State, member: Instance) -> None:
    stack = state.stacks.get(member.stack_id)
    if stack and (facade := state.facade_of(stack)) and member.name in facade.group.dismissed:
        keep_dismissed(state, facade, state.members(stack.id))


def size_of(context: StackContext, facade: Instance) -> int | None:
    """The group's size, or None if it cannot be resized."""
    try:
        resizable = type(_kind(context, facade)).resize is not GroupType.resize
        return len(_members(context, facade)) - facade.group.surge if resizable else None
    except (Failure, PluginError):
        return None


def limit_of(context: StackContext, facade: Instance, toward: int) -> int | None:
    """The nearest size that the group can have. None if it has no size, or no limit that way."""
    try:
        return size_after(context, facade, Resize(lambda _: toward))
    except (Failure, PluginError):
        return None


def set_surge(context: StackContext, facade: Instance, count: int) -> None:
    if facade.group.surge != count:
        state, before = context.state, set(facade.group.dismissed)
        with _dismissing(context, facade):
            _write(state, facade, surge=count)
        stored = state.members(facade.inner_id or "")
        spares = [each for name in set(facade.group.dismissed) - before for each in stored[name]]
        for each in (inner for spare in spares for inner in with_insides(state, spare)):
            _write(state, each, spare=True)


@contextlib.contextmanager
def _dismissing(context: StackContext, facade: Instance) -> Iterator[None]:
    """The members that this change takes out may be deleted by background work."""
    before = _members(context, facade)
    yield
    stored = context.state.members(facade.inner_id or "")
    out = {*facade.group.dismissed, *before} - _members(context, facade)
    _write(context.state, facade, dismissed=tuple(sorted(name for name in out if name in stored)))


def _kind(context: StackContext, facade: Instance) -> GroupType:
    kind = context.kind_of(facade) if facade.applied.properties else None
    if not isinstance(kind, GroupType):
        raise Failure(f"{'.'.join(context.state.path_of(facade))} is not a group")
    return kind


def _state(context: StackContext, facade: Instance) -> GroupState:
    state, policy = context.state, _kind(context, facade).Policy
    most = max(context.runtime.operator_settings.most_resources, len(state.instances))
    room = most - len(state.instances) + len(state.members(facade.inner_id or ""))
    return group_state(
        facade,
        state,
        context.catalog,
        room=room,
        requested=False,
        ignored=facade.spec.convergence.ignore,
        autoscaled=any(each.spec.scales == facade.inner_id for each in state.autoscalers()),
        policy=policy and build(policy, {}),
    )


def _with_unfit_members(context: StackContext, facade: Instance) -> GroupState:
    """A member that is stopped, or fails its monitor, must leave before one that serves."""
    state, group = context.state, _state(context, facade)
    unfit = []
    for each in (i for i in state.unconverged() if i.current):
        seen = each.observed
        if seen.drift.stopped or seen.failing_at:
            source = state.by_reference(str(unwrap(each.spec.link[0]))) if each.spec.link else None
            unfit += [each, *filter(None, [source, source and host_of(context, source)])]
    holders = (holder for each in unfit for holder in state.lineage(each))
    names = {holder.name for holder in holders if holder.stack_id == facade.inner_id}
    return dataclasses.replace(group, failed=group.failed | names)


def _members(context: StackContext, facade: Instance) -> set[str]:
    kind = _kind(context, facade)
    expansion = kind.expand(
        build(kind.Properties, facade.applied.properties), _state(context, facade)
    )
    return {member.name for member in expansion.members}
