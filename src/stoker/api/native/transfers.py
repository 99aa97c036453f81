"""Taking a stack in from Heat, and handing one over."""

from __future__ import annotations

import dataclasses

from stoker.api.bodies import read_create
from stoker.api.calls import Call
from stoker.api.errors import BadRequest
from stoker.api.heat.lifecycle import adopt_data
from stoker.api.models import Map, diagnostics
from stoker.api.native import models
from stoker.api.native.changes import accepted, named_stack
from stoker.api.operations import Sent
from stoker.engine.runtime.errors import Exists, Unsupported
from stoker.engine.service import imports
from stoker.store import stacks
from stoker.store.records import Root, Stack

_AS_IN_HEAT = {"resource_registry": {"resources": {"*": {"convergence": {"propagate": False}}}}}


def take_in(call: Call, body: Sent[models.ImportRequest]) -> models.Accepted | models.DryRun:
    """Adopt a stack with its ids and paused, or only check it."""
    sent, name = body.read(), call.path["name"]
    bundle, options = read_create(sent)
    if options.adopt is None:
        raise BadRequest("No adopt_stack_data specified")
    bundle = dataclasses.replace(bundle, environments=[*bundle.environments, _AS_IN_HEAT])
    options = dataclasses.replace(options, imported=True)
    if not sent.dry_run:
        return accepted(call.requests.create(call.project, name, bundle, options).stack, 0)
    stack_id = imports.checked_id(options.adopt)
    with call.database.reading() as tx:
        namesake = stacks.named(tx, call.project, name)
    if namesake and namesake.parent_id is None and namesake.id != stack_id:
        raise Exists(name)
    found = call.requests.plan_create(call.project, name, bundle, options)
    return models.DryRun(diagnostics(found.reports))


def is_here(call: Call) -> models.Imported:
    """Tell whether the stack with this id has been imported."""
    with call.database.reading() as tx:
        stack, root = tx.get(Stack, call.path["name"]), tx.get(Root, call.path["name"])
    if stack is None or root is None or stack.project != call.project:
        return models.Imported(False)
    return models.Imported(not imports.holds_nothing(stack, root))


def export(call: Call) -> Map:
    """Give the stack in Heat's adopt format, with its secrets."""
    stack = named_stack(call)
    if stack.parent_id is not None:
        raise Unsupported("Exporting a nested stack")
    return adopt_data(call, stack)
