"""Taking a stack in from Heat, and handing one over."""

from __future__ import annotations

import dataclasses

from stoker.api.bodies import read_create
from stoker.api.calls import Call
from stoker.api.errors import BadRequest
from stoker.api.heat.lifecycle import adopt_data
from stoker.api.models import Map, diagnostics
from stoker.api.native import heat_records, models
from stoker.api.native.changes import accepted, named_stack
from stoker.api.operations import Sent
from stoker.engine.actions import inherited
from stoker.engine.actions.services import CONFIG, DEPLOYMENT
from stoker.engine.apply.inheritance import software
from stoker.engine.runtime import notifications
from stoker.engine.runtime.errors import Exists, Unsupported
from stoker.engine.service import imports
from stoker.engine.service.options import FromHeat, Options
from stoker.store import stacks
from stoker.store.records import Document, Root, Stack

_AS_IN_HEAT = {"resource_registry": {"resources": {"*": {"convergence": {"propagate": False}}}}}


def take_in(call: Call, body: Sent[models.ImportRequest]) -> models.Accepted | models.DryRun:
    """Adopt a stack with its ids and paused, or only check it."""
    sent, name = body.read(), call.path["name"]
    bundle, options = read_create(sent)
    if options.adopt is None:
        raise BadRequest("No adopt_stack_data specified")
    bundle = dataclasses.replace(bundle, environments=[*bundle.environments, _AS_IN_HEAT])
    options = dataclasses.replace(options, imported=True)
    if sent.heat is not None:
        options = _as_operator(call, sent.heat, options)
    if not sent.dry_run:
        return accepted(call.requests.create(call.project, name, bundle, options).stack, 0)
    stack_id = imports.checked_id(options.adopt)
    with call.database.reading() as tx:
        namesake = stacks.named(tx, call.project, name)
    if namesake and namesake.parent_id is None and namesake.id != stack_id:
        raise Exists(name)
    found = call.requests.plan_create(call.project, name, bundle, options)
    return models.DryRun(diagnostics(found.reports))


def _as_operator(call: Call, heat: Map, options: Options) -> Options:
    """Whoever says which resource a stack user has decides what its guest runs."""
    call.requests.access.require("stoker:operate")
    if call.requests.login is None:
        raise BadRequest("An operator's import needs a server with --auth keystone")
    about, adopt = heat_records.checked(heat, heat_records.About), options.adopt or {}
    heat_records.checked(adopt["resources"] or {}, dict[str, heat_records.Entry])
    paused = about.unfinished and about.stack.status != "FAILED"
    return dataclasses.replace(
        options,
        adopt=adopt | {"stack": heat["stack"], "unfinished": about.unfinished},
        heat=FromHeat(about.trust, about.projects, about.version, paused),
    )


def take_software(call: Call, body: Sent[Map]) -> None:
    """Store Heat's software configs and deployments under their ids, but for those in use."""
    sent = body.read()
    heat_records.checked(sent, heat_records.Software)
    with call.database.writing(f"software of {call.project}") as tx:
        for kind, name in ((CONFIG, "configs"), (DEPLOYMENT, "deployments")):
            new = [(k, v) for k, v in sent.get(name, {}).items() if tx.get(Document, k) is None]
            tx.insert([software(call.project, kind, *each) for each in new])
        tx.announce(notifications.DEPLOYMENTS)


def is_here(call: Call) -> models.Imported:
    """Tell whether the stack with this id has been imported."""
    with call.database.reading() as tx:
        stack, root = tx.get(Stack, call.path["name"]), tx.get(Root, call.path["name"])
        if stack is None or root is None or stack.project != call.project:
            return models.Imported(False)
        version = (inherited.of_stack(tx, stack.id) or {}).get("version")
        changed = imports.has_changed(tx, root)
    return models.Imported(not imports.holds_nothing(stack, root), version, changed)


def export(call: Call) -> Map:
    """Give the stack in Heat's adopt format, with its secrets."""
    stack = named_stack(call)
    if stack.parent_id is not None:
        raise Unsupported("Exporting a nested stack")
    return adopt_data(call, stack)
