"""Showing what a create, an update or a delete would do."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

from stoker.api.bodies import read_bundle, read_options, read_update
from stoker.api.calls import Call
from stoker.api.models import UpdateRequest, diagnostics
from stoker.api.native import models
from stoker.api.native.changes import Abandon, named_stack
from stoker.api.operations import Sent
from stoker.engine.runtime.errors import NotFound
from stoker.engine.service.queries import find_stack, root_of
from stoker.graph.model.desired import RETAIN, SNAPSHOT
from stoker.graph.model.protection import is_whole
from stoker.graph.model.wrappers import FORWARDED
from stoker.graph.planner.planned import Plan, Planned
from stoker.graph.planner.secret_inputs import Secrets
from stoker.graph.planner.steps import Action
from stoker.hot.values import mask
from stoker.plugin import Change
from stoker.store.records import Stack

_EFFECTS: dict[Change, Literal["harmless", "disruptive", "replacing"]] = {
    Change.HARMLESS: "harmless",
    Change.DISRUPTIVE: "disruptive",
    Change.REPLACING: "replacing",
}


def plan(call: Call, body: Sent[UpdateRequest]) -> models.Plan:
    """Show what a create or an update would do."""
    sent, name = body.read(), call.path["name"]
    options = read_options(sent)
    try:
        stack, known = stack_to_plan(call)
    except NotFound:
        if sent.existing:
            raise
        known = None
        found = call.requests.plan_create(call.project, name, read_bundle(sent), options)
    else:
        bundle = read_update(call, sent, stack, existing=sent.existing)
        found = call.requests.plan_update(stack, bundle, options)
    secrets = Secrets(found)
    shown = plan_view(found, known, secrets)
    shown.secret_inputs = models.SecretInputs(
        sent.template is not None and secrets.in_file(sent.template),
        [name for name, content in sent.files.items() if secrets.in_file(content)],
        [name for name, value in sent.parameters.items() if secrets.in_parameter(name, value)],
    )
    return shown


def stack_to_plan(call: Call) -> tuple[Stack, models.PlannedStack]:
    with call.database.reading() as tx:
        stack = find_stack(tx, call.project, call.path["name"])
        return stack, models.PlannedStack(stack.id, root_of(tx, stack).operation_id)


def plan_view(
    found: Plan, known: models.PlannedStack | None, secrets: Secrets | None = None
) -> models.Plan:
    secrets = secrets or Secrets(found)
    changes = [_change(each, secrets, found.shown) for each in found.changes]
    return models.Plan(
        known,
        changes,
        len(found.resources) - len(changes),
        diagnostics(found.reports),
        [
            models.OutputChange(
                o.name, o.action, found.shown(o.before), found.shown(o.after), o.certain
            )
            for o in found.outputs
        ],
        found.digest,
    )


def plan_delete(call: Call, *, abandon: Abandon = False) -> models.Plan:
    """Show what a delete would do."""
    stack = named_stack(call)
    gone = call.requests.plan_delete(stack, abandon=abandon)
    return models.Plan(models.PlannedStack(stack.id), list(map(_change, gone)), unchanged=0)


def _change(
    planned: Planned, secrets: Secrets | None = None, masked: Callable[[Any], Any] = mask
) -> models.Change:
    def shown(value: Any) -> Any:
        """A group does not know which of its members' properties are secret."""
        return masked(secrets.mark(value) if secrets and planned.is_scope else value)

    kind = planned.desired.target.kind if planned.desired else None
    disrupts = any(cause.change is Change.DISRUPTIVE for cause in planned.causes)
    removes = planned.action in (Action.REPLACE, Action.DELETE) or planned.members_unknown
    goes = planned.action in (Action.REPLACE, Action.DELETE) and not planned.is_scope
    saved = "its disk is saved first" if goes and _saves(planned) else ""
    return models.Change(
        resource=".".join(planned.path),
        type=planned.type,
        action=planned.action.value,
        certain=planned.certain,
        destroys=disrupts or removes or bool(planned.harm),
        reason="; ".join(filter(None, (planned.reason, saved))),
        deletes_first=planned.deletes_first,
        simulated=kind.simulated if kind else "",
        causes=[
            models.Cause(c.name, shown(c.before), shown(c.after), _EFFECTS[c.change], c.certain)
            for c in planned.causes
        ],
        properties=shown(_given(planned)) if planned.action is Action.CREATE else {},
        moved_from=".".join(planned.origin) or None,
    )


def _saves(planned: Planned) -> bool:
    """Whether what goes has `deletion_policy: Snapshot`, or gets it from this update."""
    old, desired = planned.instance, planned.desired
    if old is None or not is_whole(old) or old.observed.drift.gone or old.spec.external:
        return False
    alike = desired and desired.target.implementation == old.implementation
    before, after = old.spec.deletion_policy, desired and alike and desired.deletion_policy
    return SNAPSHOT in (before, after) and RETAIN not in (before, after)


def _given(planned: Planned) -> dict[str, Any]:
    if (desired := planned.desired) is None:
        return {}
    if desired.target.kind is None:
        return {name: value for name, value in desired.parameters.items() if name != FORWARDED}
    given = (name for name in desired.given if name in desired.properties)
    return {name: desired.properties[name] for name in given}
