"""Software configs and deployments."""

from __future__ import annotations

import time
import uuid
from typing import Any

from starlette.responses import Response

from stoker.api.calls import Body, Call
from stoker.api.errors import BadRequest, HttpError
from stoker.api.heat.paging import page
from stoker.api.heat.views import timestamp
from stoker.api.routing import reply
from stoker.engine.actions.services import CONFIG, DEPLOYMENT
from stoker.engine.reconcile.inbox import WAKE
from stoker.engine.runtime import notifications
from stoker.instance import Instance
from stoker.store import documents, stacks
from stoker.store.records import Document
from stoker.store.transaction import Transaction

_NOUNS = {CONFIG: "Software config", DEPLOYMENT: "Deployment"}
_TYPES = ("String", "Number", "CommaDelimitedList", "Json", "Boolean")
_MAY_BE_EMPTY = ("input_values", "output_values", "status_reason")
_KEYS = {
    "inputs": ("name", "type", "description", "default", "replace_on_change", "value"),
    "outputs": ("name", "type", "description", "error_output"),
}


def list_configs(call: Call) -> dict[str, Any]:
    with call.database.reading() as tx:
        found = documents.search(tx, call.project, CONFIG)
    shown = (_config_view(config) for config in page(call, found, lambda config: config.id))
    keys = ("id", "name", "group", "creation_time")
    return {"software_configs": [{key: view[key] for key in keys} for view in shown]}


def create_config(call: Call) -> dict[str, Any]:
    body = call.body()
    config = {
        "name": body.text("name"),
        "group": body.text("group"),
        "config": body.data.get("config"),
        "options": body.get("options", dict) or {},
        "inputs": [{"type": "String", **each} for each in _entries(body, "inputs")],
        "outputs": [
            {"type": "String", "error_output": False, **e} for e in _entries(body, "outputs")
        ],
    }
    return {"software_config": _config_view(_add(call, CONFIG, config))}


def show_config(call: Call) -> dict[str, Any]:
    with call.database.reading() as tx:
        return {"software_config": _config_view(_get(call, tx, CONFIG, call.path["id"]))}


def delete_config(call: Call) -> Response:
    with call.database.writing(call.path["id"]) as tx:
        config = _get(call, tx, CONFIG, call.path["id"])
        if any(
            d.body["config_id"] == config.id for d in documents.search(tx, call.project, DEPLOYMENT)
        ):
            message = f"Software config with id {config.id} can not be deleted as it is referenced."
            raise HttpError(400, message, "InvalidRestrictedAction")
        tx.delete(Document, [config.id])
    return reply(None, 204)


def list_deployments(call: Call) -> dict[str, Any]:
    with call.database.reading() as tx:
        found = documents.search(tx, call.project, DEPLOYMENT, call.query.get("server_id"))
    return {"software_deployments": list(map(_deployment_view, found))}


def create_deployment(call: Call) -> dict[str, Any]:
    body = call.body()
    server_id = body.text("server_id")
    if not server_id or not body.data.get("config_id"):
        raise BadRequest("A deployment needs a server_id and a config_id")
    deployment: dict[str, Any]
    deployment = {"action": "INIT", "status": "COMPLETE", "status_reason": "", "input_values": {}}
    deployment |= {"output_values": None, "updated_at": None, "server_id": server_id}
    with call.database.reading() as tx:
        deployment |= _changes(call, tx)
    return {"software_deployment": _deployment_view(_add(call, DEPLOYMENT, deployment, server_id))}


def show_deployment(call: Call) -> dict[str, Any]:
    with call.database.reading() as tx:
        return {
            "software_deployment": _deployment_view(_get(call, tx, DEPLOYMENT, call.path["id"]))
        }


def update_deployment(call: Call) -> dict[str, Any]:
    with call.database.writing(call.path["id"]) as tx:
        deployment = _get(call, tx, DEPLOYMENT, call.path["id"])
        deployment.body |= _changes(call, tx) | {"updated_at": time.time()}
        tx.update([deployment])
        tx.announce(notifications.DEPLOYMENTS)
    _wake_owner(call, deployment)
    return {"software_deployment": _deployment_view(deployment)}


def delete_deployment(call: Call) -> Response:
    with call.database.writing(call.path["id"]) as tx:
        deployment = _get(call, tx, DEPLOYMENT, call.path["id"])
        tx.delete(Document, [deployment.id])
        tx.announce(notifications.DEPLOYMENTS)
    _wake_owner(call, deployment)
    return reply(None, 204)


def show_metadata(call: Call) -> dict[str, Any]:
    with call.database.reading() as tx:
        return {"metadata": configs_for(tx, call.project, call.path["server"])}


def configs_for(tx: Transaction, project: str, server_id: str) -> list[dict[str, Any]]:
    """What a server's agent should have run, in the order of their names."""
    deployments = documents.search(tx, project, DEPLOYMENT, server_id)
    configs = (documents.get(tx, project, CONFIG, each.body["config_id"]) for each in deployments)
    return sorted(map(_config_view, filter(None, configs)), key=lambda view: view["name"] or "")


def _wake_owner(call: Call, document: Document) -> None:
    with call.database.reading() as tx:
        owner = tx.get(Instance, document.id)
    if owner and owner.execution.method:
        call.requests.tell(owner, WAKE)


def _changes(call: Call, tx: Transaction) -> dict[str, Any]:
    body = call.body()
    changes = {name: body.text(name) for name in ("config_id", "action", "status")}
    changes |= {name: body.get(name, dict) for name in ("input_values", "output_values")}
    changes["status_reason"] = body.get("status_reason", str)
    if config_id := changes["config_id"]:
        _get(call, tx, CONFIG, config_id)
    return {k: v for k, v in changes.items() if v or (v is not None and k in _MAY_BE_EMPTY)}


def _entries(body: Body, name: str) -> list[dict[str, Any]]:
    entries: list[Any] = body.get(name, list) or []
    for entry in entries:
        if type(entry) is not dict or type(entry.get("name")) is not str:
            raise BadRequest(f'Each of "{name}" must be a map with a name')
        if unknown := sorted(entry.keys() - _KEYS[name]):
            raise BadRequest(f'Unknown Property {unknown[0]} in "{name}"')
        if entry.get("type", "String") not in _TYPES:
            raise BadRequest(f'A type in "{name}" must be one of {", ".join(_TYPES)}')
    return entries


def _add(call: Call, kind: str, body: dict[str, Any], subject: str = "") -> Document:
    document = Document(
        id=str(uuid.uuid4()),
        project=call.project,
        kind=kind,
        subject=subject,
        created_at=time.time(),
        body=body,
    )
    with call.database.writing(None) as tx:
        tx.insert([document])
        tx.announce(notifications.DEPLOYMENTS)
    _wake_owner(call, document)
    return document


def _get(call: Call, tx: Transaction, kind: str, document_id: str) -> Document:
    found = documents.get(tx, call.project, kind, document_id)
    if found is None and kind == DEPLOYMENT:  # an imported one's resource has Heat's id for it
        owner = stacks.instance_with_id(tx, call.project, document_id)
        found = documents.get(tx, call.project, kind, owner.id) if owner else None
    if found is None:
        raise HttpError(404, f"{_NOUNS[kind]} with id {document_id} not found", "NotFound")
    return found


def _config_view(config: Document) -> dict[str, Any]:
    return {"id": config.id, **config.body, "creation_time": timestamp(config.created_at)}


def _deployment_view(deployment: Document) -> dict[str, Any]:
    view = {
        "id": deployment.id,
        **deployment.body,
        "creation_time": timestamp(deployment.created_at),
    }
    updated = view.pop("updated_at")
    return view | {"updated_time": timestamp(updated)} if updated else view
