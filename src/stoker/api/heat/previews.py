"""Heat's two previews, from the same plan that `stoker plan` shows."""

from __future__ import annotations

import time
from typing import Any

from stoker.api.bodies import read_bundle, read_options, read_update
from stoker.api.calls import Call
from stoker.api.heat.stacks import create_request, stack_of
from stoker.api.heat.views import stack_detail, timestamp
from stoker.api.models import UpdateRequest
from stoker.engine.apply.nested_stacks import describe
from stoker.graph.model.nodes import ResourceNode, Scope
from stoker.graph.planner.planned import Plan, Planned
from stoker.graph.planner.steps import Action
from stoker.hot.diagnostics import render
from stoker.hot.values import Unknown, map_leaves
from stoker.plugin.schema import rules
from stoker.status import INIT
from stoker.store.records import Root, Stack

_NO_ID = "None"
_LISTS = {
    Action.KEEP: "unchanged",
    Action.UPDATE: "updated",
    Action.USE: "updated",
    Action.MOVE: "updated",
    Action.ADOPT: "added",
    Action.REPLACE: "replaced",
    Action.CREATE: "added",
    Action.DELETE: "deleted",
    Action.RETAIN: "deleted",
}


def preview_create(call: Call) -> dict[str, Any]:
    body = create_request(call)
    name, options = body.stack_name, read_options(body)
    found = call.requests.plan_create(call.project, name, read_bundle(body), options)
    planned = {each.path: each for each in found.resources}

    def listed(scope: Scope) -> list[Any]:
        return [
            listed(node.inner)
            if node.inner
            else _view(call, found, planned[node.path], name, _NO_ID)
            for node in scope.resources.values()
            if node.path in planned
        ]

    stack = Stack(
        id=_NO_ID, root_id="", project=call.project, name=name, action=INIT, created_at=time.time()
    )
    vars(stack).update(describe(stack, found.root))
    stack.parameters = map_leaves(stack.parameters, lambda v: _NO_ID if type(v) is Unknown else v)
    stack.tags = ",".join(options.tags or ())
    root = Root(id="", cloud="", operation_id="", revision_id="")
    root.timeout_mins, root.rollback = options.timeout_mins, bool(options.rollback)
    view = stack_detail(call, stack, root, outputs=True)
    view = {
        key: value for key, value in view.items() if not key.startswith(("stack_status", "health"))
    }
    return {"stack": view | {"resources": listed(found.root)}, "digest": found.digest}


def preview_update(call: Call) -> dict[str, Any]:
    stack, body = stack_of(call), call.body()
    update = body.read(UpdateRequest)
    bundle = read_update(call, update, stack, existing=call.method == "PATCH")
    found = call.requests.plan_update(stack, bundle, read_options(update))
    nested = call.flag("show_nested") or body.flag("show_nested")
    lists: dict[str, list[Any]] = {name: [] for name in _LISTS.values()}
    for each in found.resources:
        if nested or len(each.path) == 1:
            entered = each.action is Action.KEEP and each.is_scope  # Heat always updates these
            listed = lists["updated" if entered else _LISTS[each.action]]
            listed.append(_view(call, found, each, stack.name, stack.id))
    warnings = [render(each) for each in found.reports]
    return {"resource_changes": lists, "digest": found.digest, "warnings": warnings}


def _view(call: Call, plan: Plan, planned: Planned, root_name: str, root_id: str) -> dict[str, Any]:
    *around, name = planned.path
    stack_id, instance, desired = _NO_ID if around else root_id, planned.instance, planned.desired
    if planned.node and type(planned.node.scope.identity.id) is str:
        stack_id = planned.node.scope.identity.id
    stack = {
        "tenant": call.project,
        "stack_name": "-".join([root_name, *around]),
        "stack_id": stack_id,
    }
    existing = instance if planned.action is not Action.REPLACE else None
    kind = desired.target.kind if desired else None
    properties = dict.fromkeys(rules(kind.Properties) if kind else ())
    properties |= (desired.properties or desired.parameters) if desired else {}
    view = {
        "resource_name": name,
        "resource_type": planned.type,
        "physical_resource_id": getattr(existing, "shown_id", ""),
        "resource_action": existing.action if existing else "INIT",
        "resource_status": existing.status if existing else "COMPLETE",
        "resource_status_reason": planned.reason,
        "resource_identity": stack | {"path": f"/resources/{name}"},
        "stack_identity": stack | {"path": ""},
        "stack_name": stack["stack_name"],
        "creation_time": timestamp(getattr(existing, "created_at", None)),
        "updated_time": timestamp(getattr(existing, "updated_at", None)),
        "required_by": _required_by(planned.node),
        "description": planned.node.definition.description if planned.node else "",
        "metadata": _shown(plan, desired.metadata) if desired else {},
        "attributes": dict.fromkeys(kind.attributes if kind else ()),
        "properties": _shown(plan, properties),
    }
    return view | {"parent_resource": around[-1]} if around else view


def _required_by(node: ResourceNode | None) -> list[str]:
    return [
        each.name for each in (node.dependents if node else ()) if isinstance(each, ResourceNode)
    ]


def _shown(plan: Plan, value: Any) -> Any:
    return plan.shown(map_leaves(value, lambda leaf: None if type(leaf) is Unknown else leaf))
