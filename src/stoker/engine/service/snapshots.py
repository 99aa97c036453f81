"""What users ask of a stack's snapshots."""

from __future__ import annotations

import dataclasses
import uuid
from typing import Any, NamedTuple

from stoker.engine.apply.snapshots import in_service, named, refusal
from stoker.engine.reconcile.inbox import DELETE_SNAPSHOT
from stoker.engine.runtime import clock
from stoker.engine.runtime.errors import NotFound, Refused, Unsupported
from stoker.engine.service import queries
from stoker.engine.service.messages import send
from stoker.engine.service.options import Options
from stoker.engine.service.requests import Requests
from stoker.engine.state.snapshots import SNAPSHOT, manifests, new_manifest
from stoker.graph.model.blueprint import Bundle
from stoker.graph.model.restore import Restore, key_of
from stoker.graph.planner.steps import Repair
from stoker.status import COMPLETE, CREATE, Action
from stoker.store import documents
from stoker.store.records import Document, Message, Stack

_WITHOUT_MANIFEST = {
    "action": CREATE,
    "status": COMPLETE,
    "reason": "The template and its values are kept, and no resource's contents",
    "disks": [],
    "groups": {},
}


class StackSnapshot(NamedTuple):
    document: Document
    manifest: dict[str, Any]

    @property
    def saved(self) -> list[dict[str, Any]]:
        """The entries of the disks that are whole."""
        found = self.manifest["disks"] if self.manifest["action"] == CREATE else ()
        return [disk for disk in found or () if disk["status"] == COMPLETE]


def listed(requests: Requests, stack: Stack) -> list[StackSnapshot]:
    with requests.database.reading() as tx:
        found, known = documents.search(tx, stack.project, SNAPSHOT, stack.id), manifests(tx, stack)
    return [
        StackSnapshot(each, known[each.id].body if each.id in known else _WITHOUT_MANIFEST)
        for each in found
    ]


def one(requests: Requests, stack: Stack, snapshot_id: str) -> StackSnapshot:
    for each in listed(requests, stack):
        if each.document.id == snapshot_id:
            return each
    raise NotFound("Snapshot", f"{snapshot_id}) for Stack ({stack.name}")


def take(requests: Requests, stack: Stack, name: str | None, data: Any) -> StackSnapshot:
    """`data` is the stack as Heat's API exports it."""
    with requests.database.reading() as tx:
        context = queries.stack_context(requests.runtime, tx, stack)
    answers = (
        (context.state.path_of(each), refusal(context, each)) for each in in_service(context)
    )
    if stack.parent_id is None and (
        refused := {".".join(path): why for path, why in answers if why}
    ):
        raise Refused(f"{stack.name} cannot have a snapshot: {named(refused)}")
    document = Document(
        id=str(uuid.uuid4()),
        project=stack.project,
        kind=SNAPSHOT,
        subject=stack.id,
        created_at=clock.now(),
        body={"name": name, "bundle": dataclasses.asdict(requests.bundle_of(stack)), "data": data},
    )
    manifest = new_manifest(document)
    requests.act(stack, Action.SNAPSHOT, document, manifest, snapshot=document.id)
    return StackSnapshot(document, manifest.body)


def delete(requests: Requests, stack: Stack, snapshot_id: str) -> None:
    """It stays listed until its disks are gone."""
    if one(requests, stack, snapshot_id).manifest is _WITHOUT_MANIFEST:
        with requests.database.writing(None) as tx:
            tx.delete(Document, [snapshot_id])
    else:
        message = Message(root_id=stack.id, kind=DELETE_SNAPSHOT, instance_id="", body=snapshot_id)
        send(requests.worker, message)


def restore(requests: Requests, stack: Stack, snapshot_id: str) -> None:
    """An update to its template and values, in which each saved disk is one more change."""
    snapshot = one(requests, stack, snapshot_id)
    if (snapshot.manifest["action"], snapshot.manifest["status"]) != (CREATE, COMPLETE):
        raise Unsupported("Restoring incomplete snapshot")
    disks = {
        key_of(disk["path"]): {
            "implementation": disk["resource"]["implementation"],
            **{name: disk[name] for name in ("snapshot", "declared")},
        }
        for disk in snapshot.saved
        if disk["snapshot"]["id"]
    }
    diskless = [key_of(disk["path"]) for disk in snapshot.saved if not disk["snapshot"]["id"]]
    wanted = Restore(str(uuid.uuid4()), snapshot_id, disks, diskless, snapshot.manifest["groups"])
    # What has been deleted behind the stack's back must be made again to take its disk.
    options = Options(restore=wanted, repair=Repair.CHANGES if disks else Repair.NOTHING)
    requests.update(stack, Bundle(**snapshot.document.body["bundle"]), options, Action.RESTORE)
