"""Controlling a stack between updates: scaling, signals, restarts, pausing and drift checks."""

from __future__ import annotations

from typing import Any

from msgspec import UNSET

from stoker.api.calls import Call
from stoker.api.native import models
from stoker.api.native.changes import accepted, last_event, named_stack
from stoker.api.native.resources import find_server, no_such
from stoker.api.native.views import findings
from stoker.api.operations import Sent
from stoker.engine.reconcile.inbox import RESTART, SCALE
from stoker.engine.runtime import repair_controls
from stoker.engine.service.queries import root_of
from stoker.engine.state.stack import State
from stoker.hot.suggestions import did_you_mean
from stoker.instance import Instance
from stoker.status import IN_PROGRESS
from stoker.store import stacks
from stoker.store.records import Operation, Stack


def scale(call: Call, body: Sent[models.ScaleRequest]) -> models.Accepted:
    """Resize a group."""
    stack, sent = named_stack(call), body.read()
    after = last_event(call, stack)
    wish = {"size": sent.size, "remove": sent.remove, "from_size": sent.from_size}
    call.requests.tell(_resource(call, stack), SCALE, wish)
    return accepted(stack, after)


def signal(call: Call, body: Sent[Any]) -> models.Accepted:
    """Signal a resource, or clear a hook with unset_hook."""
    stack = named_stack(call)
    after = last_event(call, stack)
    call.requests.signal(_resource(call, stack), body.read())
    return accepted(stack, after)


def restart(call: Call) -> models.Accepted:
    """Restart a server, on its own disk."""
    stack = named_stack(call)
    after = last_event(call, stack)
    call.requests.tell(find_server(call)[2], RESTART)
    return accepted(stack, after)


def pause(call: Call) -> models.Findings:
    """Stop background work."""
    call.requests.pause(named_stack(call), paused=True)
    return _findings(call)


def resume(call: Call) -> models.Findings:
    """Restart background work."""
    call.requests.pause(named_stack(call), paused=False)
    return _findings(call)


def drift(call: Call) -> models.Findings:
    """Check the real resources for drift now."""
    stack = named_stack(call)
    before = _why_not_polled(call, stack)
    call.requests.observe(stack)
    found = _findings(call)
    found.unchecked = before or _why_not_polled(call, stack) or UNSET
    return found


def show_maintenance(call: Call) -> models.Maintenance:
    """Say whether all repair is stopped."""
    return models.Maintenance(repair_controls.in_maintenance(call.database))


def set_maintenance(call: Call, body: Sent[models.Maintenance]) -> models.Maintenance:
    """Stop all repair, in every project, or let it go on."""
    repair_controls.set_maintenance(call.database, body.read().on)
    return show_maintenance(call)


def _why_not_polled(call: Call, stack: Stack) -> str:
    with call.database.reading() as tx:
        root = root_of(tx, stack)
        operation = tx.get(Operation, root.operation_id)
    if operation and operation.status == IN_PROGRESS:
        return "an operation is running"
    return "it is suspended" if root.suspended else ""


def _findings(call: Call) -> models.Findings:
    stack = named_stack(call)
    with call.database.reading() as tx:
        root, state = root_of(tx, stack), State.load(tx, stack.root_id)
    return models.Findings(root.health, findings(state))


def _resource(call: Call, stack: Stack) -> Instance:
    """By its path, as `show` lists it."""
    requested = call.path["resource"]
    with call.database.reading() as tx:
        paths = {s.id: s.path for s in stacks.of_root(tx, stack.root_id, decrypt=False)}
        named = stacks.instances_named(tx, stack.root_id, _endings(requested))
        found = {".".join([*paths[i.stack_id], i.name]): i for i in named if i.current}
        if requested in found:
            return found[requested]
        every = stacks.instances_of_root(tx, stack.root_id, decrypt=False)
    hint = did_you_mean(requested, (".".join([*paths[i.stack_id], i.name]) for i in every))
    raise no_such(stack.name, "resource", requested, hint)


def _endings(path: str) -> list[str]:
    """A resource's own name may hold dots too."""
    parts = path.split(".")[-100:]
    return [".".join(parts[start:]) for start in range(len(parts))]
