"""Asking for a change to a stack."""

from __future__ import annotations

import dataclasses
from typing import Annotated

from stoker.api.bodies import read_create, read_options, read_update
from stoker.api.calls import Call
from stoker.api.models import UpdateRequest, diagnostics, doc
from stoker.api.native import models
from stoker.api.operations import Sent
from stoker.engine.service.options import Options
from stoker.engine.service.queries import find_stack
from stoker.graph.model.blueprint import Bundle
from stoker.store import events
from stoker.store.records import Stack

Abandon = Annotated[bool, doc("Forget the stack, and leave its resources.")]


def named_stack(call: Call) -> Stack:
    with call.database.reading() as tx:
        return find_stack(tx, call.project, call.path["name"])


def last_event(call: Call, stack: Stack) -> int:
    with call.database.reading() as tx:
        return events.last_number(tx, stack.root_id)


def accepted(stack: Stack, after: int) -> models.Accepted:
    return models.Accepted(stack.id, stack.name, after)


def create(call: Call, body: Sent[models.NewStack]) -> models.Accepted:
    """Create a stack."""
    sent = body.read()
    bundle, options = read_create(sent)
    options = dataclasses.replace(options, planned=sent.planned)
    made = call.requests.create(call.project, sent.stack_name, bundle, options)
    warnings = diagnostics(made.warnings) if sent.planned else []
    return models.Accepted(made.stack.id, made.stack.name, 0, warnings)


def update(call: Call, body: Sent[UpdateRequest]) -> models.Accepted:
    """Update a stack."""
    stack, sent = named_stack(call), body.read()
    bundle = read_update(call, sent, stack, existing=sent.existing)
    return update_to(call, stack, bundle, read_options(sent))


def update_to(call: Call, stack: Stack, bundle: Bundle, options: Options) -> models.Accepted:
    after = last_event(call, stack)
    made = call.requests.update(stack, bundle, options)
    return models.Accepted(stack.id, stack.name, after, revision=made.revision)


def delete(call: Call, *, abandon: Abandon = False) -> models.Accepted:
    """Delete a stack."""
    if abandon:
        call.requests.access.require("stacks:abandon")
    stack = named_stack(call)
    after = last_event(call, stack)
    call.requests.delete(stack, abandon=abandon)
    return accepted(stack, after)


def cancel(call: Call, body: Sent[models.CancelRequest]) -> models.Accepted:
    """End the running operation."""
    stack = named_stack(call)
    after, rollback = last_event(call, stack), body.read().rollback
    call.requests.access.require(f"actions:cancel_{'update' if rollback else 'without_rollback'}")
    call.requests.cancel(stack, rollback=rollback)
    return accepted(stack, after)
