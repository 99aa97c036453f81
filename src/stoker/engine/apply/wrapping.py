"""Moving a resource into a wrapper or out of one, so that a new mapping replaces nothing."""

from __future__ import annotations

import uuid
from typing import Any

from stoker.engine.apply.instances import hand_over
from stoker.engine.state.stack import State
from stoker.graph.model.stored import TEMPLATE
from stoker.graph.model.target import Target
from stoker.graph.model.wrappers import WRAPS, core_of
from stoker.hot.values import reveal
from stoker.instance import Applied, Instance
from stoker.status import COMPLETE, CREATE, DELETE, INIT
from stoker.store.records import Stack


def move(state: State, stack_id: str, name: str, target: Target) -> None:
    """Move a resource by one level of wrapping. The walk calls this again for what is inside."""
    current = state.current(stack_id, name)
    if current is None or current.action in (INIT, DELETE):
        return
    core = core_of(state, current)
    if core.implementation != target.core.implementation or core.spec.external:
        return
    wraps = target.template.wraps if target.template and target.wrapped else None
    if wraps and core is current:
        _wrap(state, current, wraps)
    elif wraps and current.data[WRAPS] != wraps:
        inner_id = current.inner_id or ""
        move_all(state, inner_id, current.data[WRAPS], inner_id, wraps)
        state.assign(current, data={WRAPS: wraps})
    elif not wraps and core is not current:
        move_all(state, core.stack_id, core.name, stack_id, name)
        hand_over(state, current, core, wrapped=False)
        state.assign(current, data={})


def _wrap(state: State, core: Instance, wraps: str) -> None:
    outer, name = state.stacks[core.stack_id], core.name
    moving = list(state.members(outer.id)[name])
    facade = add_facade(
        state,
        outer,
        name,
        core.type,
        TEMPLATE,
        serial=core.serial,
        reference=core.reference,
        data={WRAPS: wraps},
        applied=Applied(metadata=core.applied.metadata),
        metadata=reveal(core.applied.metadata),
    )
    for instance in moving:
        state.relocate(instance, facade.inner_id or "", wraps)
    state.make_current(core)
    hand_over(state, core, facade, wrapped=True)


def add_facade(
    state: State, outer: Stack, name: str, written_type: str, implementation: str, **fields: Any
) -> Instance:
    """Add an empty nested stack or group, for resources to move into."""
    names = {"id": str(uuid.uuid4()), "name": f"{outer.name}-{name}-{uuid.uuid4().hex[:12]}"}
    stack = state.add_stack(outer, name, status=COMPLETE, tags=outer.tags, **names)
    fields |= {"action": CREATE, "implementation": implementation}
    facade = state.add(outer.id, name, written_type, **fields)
    facade.inner_id = facade.physical_id = facade.shown_id = stack.id
    stack.facade_id = facade.id
    return facade


def move_all(state: State, stack_id: str, name: str, to_stack: str, to_name: str) -> None:
    moving = list(state.members(stack_id)[name])
    current = state.current(stack_id, name)
    for instance in moving:
        state.relocate(instance, to_stack, to_name)
    if current:
        state.make_current(current)
