"""Changing a group's stored size. The graph then follows."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator

from stoker.engine.actions.context import Surroundings
from stoker.engine.runtime.calls import copied
from stoker.graph.builder.groups import group_state
from stoker.hot import limits
from stoker.plugin import Failure, GroupState, GroupType, Resize
from stoker.plugin.catalog import PluginError
from stoker.plugin.schema import build
from stoker.store.records import Instance


def resize(around: Surroundings, group: Instance, wish: Resize) -> tuple[bool, str]:
    """Whether anything changed, and what in words. Raises Failure."""
    kind, name = _kind(around, group), ".".join(around.state.path_of(group))
    props, now = build(kind.Properties, group.properties), time.time()
    if now < group.cooldown_until and not wish.by_user:
        return False, f"{name} is cooling down, for {group.cooldown_until - now:.0f} s more"
    before = _members(around, group)
    data, size = kind.resize(props, _state(around, group), wish)
    old_size = len(before) - group.spares
    if size == old_size and not wish.remove:
        return False, f"{name} stays at {size}"
    with _dismissing(around, group):
        group.data = copied(dict(data))
    group.cooldown_until = now + (kind.cooldown(props) if wish.cooldown is None else wish.cooldown)
    return True, f"{name} was scaled from {old_size} to {size}"


def size_of(around: Surroundings, group: Instance) -> int | None:
    """None if it cannot be resized."""
    try:
        resizable = type(_kind(around, group)).resize is not GroupType.resize
        return len(_members(around, group)) - group.spares if resizable else None
    except (Failure, PluginError):
        return None


def set_spares(around: Surroundings, group: Instance, count: int) -> None:
    if group.spares != count:
        with _dismissing(around, group):
            group.spares = count


@contextlib.contextmanager
def _dismissing(around: Surroundings, group: Instance) -> Iterator[None]:
    """The members that this change takes out may be deleted by background work."""
    before = _members(around, group)
    yield
    stored = around.state.members(group.inner_id or "")
    out = {*group.dismissed, *before} - _members(around, group)
    group.dismissed = sorted(name for name in out if name in stored)
    around.state.save(group)


def _kind(around: Surroundings, group: Instance) -> GroupType:
    kind = around.kind_of(group) if group.properties else None
    if not isinstance(kind, GroupType):
        raise Failure(f"{'.'.join(around.state.path_of(group))} is not a group")
    return kind


def _state(around: Surroundings, group: Instance) -> GroupState:
    state, policy = around.state, _kind(around, group).Policy
    room = limits.RESOURCES - len(state.instances) + len(state.members(group.inner_id or ""))
    return group_state(
        group,
        state,
        around.catalog,
        room=room,
        requested=False,
        policy=policy and build(policy, {}),
    )


def _members(around: Surroundings, group: Instance) -> set[str]:
    kind = _kind(around, group)
    expansion = kind.expand(build(kind.Properties, group.properties), _state(around, group))
    return {member.name for member in expansion.members}
