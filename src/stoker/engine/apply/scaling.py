"""Changing a group's stored size. The graph then follows."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from stoker.engine.actions.context import StackContext
from stoker.engine.runtime import clock
from stoker.engine.runtime.calls import copied
from stoker.graph.builder.groups import group_state
from stoker.hot import limits
from stoker.plugin import Failure, GroupState, GroupType, Resize
from stoker.plugin.catalog import PluginError
from stoker.plugin.schema import build
from stoker.store.records import Instance


def resize(context: StackContext, group: Instance, wish: Resize) -> tuple[bool, str]:
    """Whether anything changed, and what in words. Raises Failure."""
    kind, name = _kind(context, group), ".".join(context.state.path_of(group))
    props, now = build(kind.Properties, group.properties), clock.now()
    if now < group.cooldown_until and not wish.by_user:
        return False, f"{name} is cooling down, for {group.cooldown_until - now:.0f} s more"
    before = _members(context, group)
    data, size = kind.resize(props, _state(context, group), wish)
    old_size = len(before) - group.spares
    if size == old_size and not wish.remove:
        return False, f"{name} stays at {size}"
    with _dismissing(context, group):
        group.data = copied(dict(data))
    group.cooldown_until = now + (kind.cooldown(props) if wish.cooldown is None else wish.cooldown)
    return True, f"{name} was scaled from {old_size} to {size}"


def size_of(context: StackContext, group: Instance) -> int | None:
    """None if it cannot be resized."""
    try:
        resizable = type(_kind(context, group)).resize is not GroupType.resize
        return len(_members(context, group)) - group.spares if resizable else None
    except (Failure, PluginError):
        return None


def set_surge(context: StackContext, group: Instance, count: int) -> None:
    if group.spares != count:
        with _dismissing(context, group):
            group.spares = count


@contextlib.contextmanager
def _dismissing(context: StackContext, group: Instance) -> Iterator[None]:
    """The members that this change takes out may be deleted by background work."""
    before = _members(context, group)
    yield
    stored = context.state.members(group.inner_id or "")
    out = {*group.dismissed, *before} - _members(context, group)
    group.dismissed = sorted(name for name in out if name in stored)
    context.state.save(group)


def _kind(context: StackContext, group: Instance) -> GroupType:
    kind = context.kind_of(group) if group.properties else None
    if not isinstance(kind, GroupType):
        raise Failure(f"{'.'.join(context.state.path_of(group))} is not a group")
    return kind


def _state(context: StackContext, group: Instance) -> GroupState:
    state, policy = context.state, _kind(context, group).Policy
    room = limits.RESOURCES - len(state.instances) + len(state.members(group.inner_id or ""))
    return group_state(
        group,
        state,
        context.catalog,
        room=room,
        requested=False,
        policy=policy and build(policy, {}),
    )


def _members(context: StackContext, group: Instance) -> set[str]:
    kind = _kind(context, group)
    expansion = kind.expand(build(kind.Properties, group.properties), _state(context, group))
    return {member.name for member in expansion.members}
