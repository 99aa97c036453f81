"""A stack's resources."""

from __future__ import annotations

from typing import Any

from stoker.api.calls import Call
from stoker.api.errors import BadRequest
from stoker.api.heat.software import configs_for
from stoker.api.heat.views import addressed_stack, resource_view
from stoker.engine.reconcile.inbox import MARK
from stoker.engine.service import queries
from stoker.engine.service.queries import Resource
from stoker.graph.evaluation.results import SHOW
from stoker.hot import limits
from stoker.hot.values import reveal
from stoker.instance import Instance
from stoker.store import stacks
from stoker.store.records import Stack
from stoker.store.transaction import Transaction

_FILTERS = ("type", "status", "name", "action", "id", "physical_resource_id")


def list_resources(call: Call) -> dict[str, Any]:
    if unknown := sorted(set(call.query) - {*_FILTERS, "nested_depth", "with_detail"}):
        raise BadRequest(f"Invalid filter parameters {unknown}")
    depth = min(call.number("nested_depth") or 0, limits.STACK_DEPTH)
    detail, filtered = call.flag("with_detail"), any(name in call.query for name in _FILTERS)
    with call.database.reading() as tx:
        stack = addressed_stack(call, tx)
        inner = {s.id: s for s in stacks.of_root(tx, stack.root_id, decrypt=False)}
        views = []
        for resource in queries.resources(tx, stack, depth, decrypt=detail):
            if not filtered or _matches(call, resource):
                inner_id = resource.instance.inner_id if resource.instance else None
                views.append(resource_view(call, resource, inner.get(inner_id or "")))
                views[-1] |= _detail(call, tx, resource) if detail else {}
    return {"resources": views}


def _matches(call: Call, resource: Resource) -> bool:
    instance, (action, status) = resource.instance, resource.state
    own = {
        "type": resource.type,
        "name": resource.name,
        "action": action,
        "status": status,
        "id": instance.id if instance else "",
        "physical_resource_id": instance.shown_id if instance else "",
    }
    return all(own[name] in call.query.getlist(name) for name in _FILTERS if name in call.query)


def _detail(call: Call, tx: Transaction, resource: Resource) -> dict[str, Any]:
    asked = call.query.getlist("with_attr")
    attributes = reveal(queries.attributes(call.requests.runtime, tx, resource, asked))
    if type(shown := attributes.pop(SHOW, None)) is dict:
        attributes = shown | {name: attributes.get(name) for name in asked if name not in shown}
    description = resource.instance.spec.description if resource.instance else ""
    return {"description": description, "attributes": attributes}


def _addressed(call: Call, tx: Transaction) -> Resource:
    return queries.find_resource(tx, addressed_stack(call, tx), call.path["resource"])


def instance_of(call: Call) -> Instance:
    with call.database.reading() as tx:
        resource = _addressed(call, tx)
    if resource.instance is None:
        raise BadRequest(f"The Resource ({resource.name}) has not been created yet.")
    return resource.instance


def show(call: Call) -> dict[str, Any]:
    with call.database.reading() as tx:
        resource = _addressed(call, tx)
        inner_id = resource.instance.inner_id if resource.instance else None
        view = resource_view(call, resource, tx.get(Stack, inner_id) if inner_id else None)
        return {"resource": view | _detail(call, tx, resource)}


def show_metadata(call: Call) -> dict[str, Any]:
    with call.database.reading() as tx:
        instance = _addressed(call, tx).instance
        return {"metadata": metadata_of(tx, instance) if instance else {}}


def metadata_of(tx: Transaction, instance: Instance) -> dict[str, Any]:
    """Return a resource's metadata. A server's includes its deployments."""
    if "os-collect-config" not in instance.metadata or instance.physical_id is None:
        return instance.metadata
    project = stacks.project_of(tx, instance.stack_id)
    return instance.metadata | {"deployments": configs_for(tx, project, instance.physical_id)}


def mark_unhealthy(call: Call) -> None:
    body = call.body()
    if unknown := sorted(body.data.keys() - {"mark_unhealthy", "resource_status_reason"}):
        raise BadRequest(f"Invalid keys in resource mark unhealthy {unknown}")
    if (unhealthy := body.flag("mark_unhealthy")) is None:
        raise BadRequest("Missing mandatory (mark_unhealthy) key from mark unhealthy request")
    reason = (
        body.get("resource_status_reason", str) or "state changed by resource_mark_unhealthy api"
    )
    with call.database.reading() as tx:
        listed = queries.resources(tx, addressed_stack(call, tx))
    requested = call.path["resource"]
    by_id = [r.instance for r in listed if r.instance and r.instance.shown_id == requested]
    named = any(resource.name == requested for resource in listed)
    instance = by_id[0] if by_id and not named else instance_of(call)
    call.requests.tell(instance, MARK, {"unhealthy": unhealthy, "reason": reason})


def signal(call: Call) -> None:
    call.requests.signal(instance_of(call), call.json())
