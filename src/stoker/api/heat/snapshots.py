"""A stack's snapshots."""

from __future__ import annotations

import json
from typing import Any

from starlette.responses import Response

from stoker.api.calls import Call
from stoker.api.errors import HttpError
from stoker.api.heat.lifecycle import export
from stoker.api.heat.stacks import stack_of
from stoker.api.heat.views import timestamp
from stoker.api.routing import reply
from stoker.engine.service import snapshots
from stoker.engine.service.snapshots import StackSnapshot

_MOST_SNAPSHOTS = 32


def take_snapshot(call: Call) -> dict[str, Any]:
    stack, name = stack_of(call), call.body().text("name")
    if len(snapshots.listed(call.requests, stack)) >= _MOST_SNAPSHOTS:
        message = f"a stack may have {_MOST_SNAPSHOTS} snapshots: delete one first"
        raise HttpError(400, f"Request limit exceeded: {message}", "RequestLimitExceeded")
    return _view(snapshots.take(call.requests, stack, name, export(call)))


def list_snapshots(call: Call) -> dict[str, Any]:
    return {"snapshots": list(map(_view, snapshots.listed(call.requests, stack_of(call))))}


def show_snapshot(call: Call) -> dict[str, Any]:
    snapshot = snapshots.one(call.requests, stack_of(call), call.path["snapshot"])
    data = snapshot.document.body["data"]
    for disk in snapshot.saved:
        entry = data
        for name in disk["path"]:
            entry = entry.get("resources", {}).get(name, {})
        entry.setdefault("resource_data", {}).update(
            (key, value if type(value) is str else json.dumps(value))
            for key, value in disk["snapshot"]["data"].items()
        )
    return {"snapshot": _view(snapshot) | {"data": data}}


def delete_snapshot(call: Call) -> Response:
    snapshots.delete(call.requests, stack_of(call), call.path["snapshot"])
    return reply(None, 204)


def restore(call: Call) -> Response:
    snapshots.restore(call.requests, stack_of(call), call.path["snapshot"])
    return reply(None, 202)


def _view(snapshot: StackSnapshot) -> dict[str, Any]:
    """A snapshot's data holds secrets, so only a request for that one snapshot shows it."""
    document, manifest = snapshot
    return {
        "id": document.id,
        "name": document.body["name"],
        "action": manifest["action"],
        "status": manifest["status"],
        "status_reason": manifest["reason"],
        "data": None,
        "creation_time": timestamp(document.created_at),
    }
