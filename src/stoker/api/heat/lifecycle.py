"""Actions on a whole stack: suspend, resume, check and cancel; export and abandon; snapshots."""

from __future__ import annotations

import dataclasses
import time
import uuid
from typing import Any

from starlette.responses import Response

from stoker.api.calls import Call
from stoker.api.errors import BadRequest, HttpError
from stoker.api.heat.sources import environment_of, template_of
from stoker.api.heat.stacks import stack_of
from stoker.api.heat.views import timestamp
from stoker.api.routing import reply
from stoker.engine.actions.services import SNAPSHOT
from stoker.engine.apply import adoption
from stoker.engine.runtime.errors import Busy, NotFound
from stoker.engine.service import queries
from stoker.engine.service.requests import Options
from stoker.graph.model.blueprint import Blueprint, Bundle
from stoker.hot.values import reveal
from stoker.status import IN_PROGRESS, Action
from stoker.store import documents
from stoker.store.records import Document, Stack

_MOST_SNAPSHOTS = 32
_WHAT_IS_KEPT = "The template and its values are kept, and no resource's contents"


def act(call: Call) -> None:
    stack, actions = stack_of(call), list(call.body().data)
    if len(actions) != 1:
        raise BadRequest("Multiple actions specified" if actions else "No action specified")
    if actions[0] in ("suspend", "resume", "check"):
        call.requests.act(stack, Action(actions[0].upper()))
    elif actions[0] in ("cancel_update", "cancel_without_rollback"):
        call.requests.cancel(stack, rollback=actions[0] == "cancel_update")
    else:
        raise BadRequest(f"Invalid action {actions[0]} specified")


def export(call: Call) -> dict[str, Any]:
    return adopt_data(call, stack_of(call))


def adopt_data(call: Call, stack: Stack) -> dict[str, Any]:
    blueprint = Blueprint(call.requests.bundle_of(stack))
    with call.database.reading() as tx:
        around = queries.stack_context(call.requests.runtime, tx, stack)

    def sources(of: Stack) -> dict[str, Any]:
        return {
            "template": template_of(call, of, blueprint),
            "environment": reveal(environment_of(of, blueprint)),
            "files": blueprint.bundle.files if of.id == stack.id else {},
        }

    return adoption.export(around, stack, sources)


def abandon(call: Call) -> dict[str, Any]:
    stack = stack_of(call)
    if stack.status == IN_PROGRESS:  # what it makes next would be in nobody's records
        raise Busy(stack.name, stack.action)
    data = export(call)
    call.requests.delete(stack, abandon=True)
    return data


def take_snapshot(call: Call) -> dict[str, Any]:
    stack, name = stack_of(call), call.body().text("name")
    if len(list_snapshots(call)["snapshots"]) >= _MOST_SNAPSHOTS:
        message = f"a stack may have {_MOST_SNAPSHOTS} snapshots: delete one first"
        raise HttpError(400, f"Request limit exceeded: {message}", "RequestLimitExceeded")
    bundle = dataclasses.asdict(call.requests.bundle_of(stack))
    snapshot = Document(
        id=str(uuid.uuid4()),
        project=call.project,
        kind=SNAPSHOT,
        subject=stack.id,
        created_at=time.time(),
        body={"name": name, "bundle": bundle, "data": export(call)},
    )
    call.requests.act(stack, Action.SNAPSHOT, snapshot)
    return _view(snapshot)


def list_snapshots(call: Call) -> dict[str, Any]:
    stack = stack_of(call)
    with call.database.reading() as tx:
        return {
            "snapshots": list(map(_view, documents.search(tx, call.project, SNAPSHOT, stack.id)))
        }


def show_snapshot(call: Call) -> dict[str, Any]:
    snapshot = _snapshot(call)
    return {"snapshot": _view(snapshot) | {"data": snapshot.body["data"]}}


def delete_snapshot(call: Call) -> Response:
    snapshot = _snapshot(call)
    with call.database.writing(None) as tx:
        tx.delete(Document, [snapshot.id])
    return reply(None, 204)


def restore(call: Call) -> Response:
    bundle = Bundle(**_snapshot(call).body["bundle"])
    call.requests.update(stack_of(call), bundle, Options(), Action.RESTORE)
    return reply(None, 202)


def _snapshot(call: Call) -> Document:
    stack = stack_of(call)
    with call.database.reading() as tx:
        found = documents.get(tx, call.project, SNAPSHOT, call.path["snapshot"])
    if found is None or found.subject != stack.id:
        raise NotFound("Snapshot", f"{call.path['snapshot']}) for Stack ({stack.name}")
    return found


def _view(snapshot: Document) -> dict[str, Any]:
    """A snapshot's data holds secrets, so only a request for that one snapshot shows it."""
    return {
        "id": snapshot.id,
        "name": snapshot.body["name"],
        "action": "CREATE",
        "status": "COMPLETE",
        "status_reason": _WHAT_IS_KEPT,
        "data": None,
        "creation_time": timestamp(snapshot.created_at),
    }
