"""Stacks, outputs and resources in the shapes that Heat gives them."""

from __future__ import annotations

import json
import time
from typing import Any
from urllib.parse import quote

from stoker.api.calls import Call
from stoker.engine.runtime.errors import NotFound
from stoker.engine.service.queries import Resource
from stoker.hot.values import MASK, Secret, marks, mask, reveal
from stoker.store.records import Root, Stack
from stoker.store.transaction import Transaction


def timestamp(seconds: float | None) -> str | None:
    return None if seconds is None else time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def tags_of(stack: Stack) -> list[str]:
    return [tag for tag in stack.tags.split(",") if tag]


def stack_url(call: Call, stack: Stack, *steps: str) -> str:
    return call.url("stacks", stack.name, stack.id, *steps, project=stack.project)


def link(href: str, rel: str = "self") -> dict[str, str]:
    return {"href": href, "rel": rel}


def addressed_stack(call: Call, tx: Transaction) -> Stack:
    """The stack that the path names, if it is the project's."""
    stack = tx.get(Stack, call.path["id"])
    if stack is None or (stack.project, stack.name) != (call.project, call.path["name"]):
        raise NotFound("Stack", call.path["name"])
    return stack


def stack_summary(call: Call, stack: Stack) -> dict[str, Any]:
    return {
        "id": stack.id,
        "links": [link(stack_url(call, stack))],
        "stack_name": stack.name,
        "description": stack.description,
        "stack_status": f"{stack.action}_{stack.status}",
        "stack_status_reason": stack.reason,
        "creation_time": timestamp(stack.created_at),
        "updated_time": timestamp(stack.updated_at),
        "deletion_time": timestamp(stack.deleted_at),
        "project": stack.project,
        "stack_owner": stack.owner or None,
        "parent": stack.parent_id,
        "stack_user_project_id": stack.project,
        "tags": tags_of(stack) or None,
    }


def stack_detail(call: Call, stack: Stack, root: Root, *, outputs: bool) -> dict[str, Any]:
    description = stack.description or "No description"
    detail = stack_summary(call, stack) | {
        "description": description,
        "template_description": description,
        "parameters": {name: _as_text(value) for name, value in stack.parameters.items()},
        "disable_rollback": not root.rollback,
        "timeout_mins": root.timeout_mins,
        "tags": tags_of(stack),
        "health": root.health,
        "capabilities": [],
        "notification_topics": [],
    }
    if outputs and stack.deleted_at is None:
        detail["outputs"] = [output_view(stack, name) for name in stack.outputs]
    return detail


def _as_text(value: Any) -> str:
    if type(value) is Secret:
        return MASK
    plain = mask(value) if any(marks(value)) else value
    if type(plain) is list and all(type(item) is str for item in plain):
        return ",".join(plain)
    return json.dumps(plain) if type(plain) in (dict, list) else str(plain)


def output_view(stack: Stack, name: str, *, with_value: bool = True) -> dict[str, Any]:
    output = stack.outputs[name]
    view = {"output_key": name, "description": output["description"] or "No description given"}
    if with_value:
        view["output_value"] = reveal(output["value"])
    if with_value and "error" in output:
        view["output_error"] = output["error"]
    return view


def resource_view(call: Call, resource: Resource, inner: Stack | None = None) -> dict[str, Any]:
    stack, instance = resource.stack, resource.instance
    around = stack_url(call, stack)
    links = [link(f"{around}/resources/{quote(resource.name, safe='')}"), link(around, "stack")]
    view = {
        "resource_name": resource.name,
        "logical_resource_id": resource.name,
        "physical_resource_id": instance.shown_id if instance else "",
        "resource_type": resource.type,
        "resource_status": "_".join(resource.state),
        "resource_status_reason": instance.reason if instance else "",
        "creation_time": timestamp(instance.created_at if instance else stack.created_at),
        "updated_time": timestamp(instance.updated_at if instance else stack.created_at),
        "required_by": resource.required_by,
        "links": [*links, link(stack_url(call, inner), "nested")] if inner else links,
    }
    return view | {"parent_resource": stack.path[-1]} if stack.path else view
