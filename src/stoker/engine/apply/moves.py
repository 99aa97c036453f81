"""Moving a resource into a wrapper or out of one, so that a new mapping replaces nothing."""

from __future__ import annotations

import uuid

from stoker.engine.apply.instances import hand_over
from stoker.engine.state.stack import State
from stoker.graph.model.stored import TEMPLATE
from stoker.graph.model.target import Target
from stoker.graph.model.wrappers import WRAPS, core_of
from stoker.hot.values import reveal
from stoker.instance import Applied, Instance
from stoker.status import COMPLETE, CREATE, DELETE, INIT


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
        _move_all(state, inner_id, current.data[WRAPS], inner_id, wraps)
        state.assign(current, data={WRAPS: wraps})
    elif not wraps and core is not current:
        _move_all(state, core.stack_id, core.name, stack_id, name)
        hand_over(state, current, core, wrapped=False)
        state.assign(current, data={})


def _wrap(state: State, core: Instance, wraps: str) -> None:
    outer, name = state.stacks[core.stack_id], core.name
    names = {"id": str(uuid.uuid4()), "name": f"{outer.name}-{name}-{uuid.uuid4().hex[:12]}"}
    stack = state.add_stack(outer, name, status=COMPLETE, tags=outer.tags, **names)
    _move_all(state, outer.id, name, stack.id, wraps)
    facade = state.add(
        outer.id,
        name,
        core.type,
        serial=core.serial,
        action=CREATE,
        implementation=TEMPLATE,
        reference=core.reference,
        data={WRAPS: wraps},
        applied=Applied(metadata=core.applied.metadata),
        metadata=reveal(core.applied.metadata),
    )
    facade.inner_id = facade.physical_id = facade.shown_id = stack.id
    stack.facade_id = facade.id
    hand_over(state, core, facade, wrapped=True)


def _move_all(state: State, stack_id: str, name: str, to_stack: str, to_name: str) -> None:
    moving = list(state.members(stack_id)[name])
    current = state.current(stack_id, name)
    for instance in moving:
        state.relocate(instance, to_stack, to_name)
    if current:
        state.make_current(current)
