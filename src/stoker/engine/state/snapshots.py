"""How a stack's snapshots are stored.

Each is two documents. The first holds the template and its values, and never changes. The second,
its manifest, holds its status and its disks, and after its request only a pass writes it. The
snapshots of the first release have no manifest.
"""

from __future__ import annotations

import uuid
from collections.abc import Iterator

from stoker.status import CREATE, IN_PROGRESS
from stoker.store import documents
from stoker.store.records import Document, Stack
from stoker.store.transaction import Transaction

SNAPSHOT, MANIFEST = "snapshot", "snapshot manifest"


def manifest_id(snapshot_id: str) -> str:
    return str(uuid.uuid5(uuid.UUID(snapshot_id), MANIFEST))


def new_manifest(snapshot: Document) -> Document:
    """Its `disks` are None until a pass has listed them."""
    status = {"action": CREATE, "status": IN_PROGRESS, "reason": "Snapshot started"}
    return Document(
        id=manifest_id(snapshot.id),
        project=snapshot.project,
        kind=MANIFEST,
        subject=snapshot.subject,
        created_at=snapshot.created_at,
        body={"snapshot": snapshot.id, **status, "disks": None, "groups": {}},
    )


def manifests(tx: Transaction, stack: Stack) -> dict[str, Document]:
    """By the id of each one's snapshot."""
    found = documents.search(tx, stack.project, MANIFEST, stack.id)
    return {manifest.body["snapshot"]: manifest for manifest in found}


def forget_all(tx: Transaction, stack: Stack) -> None:
    def ids() -> Iterator[str]:
        for snapshot in documents.search(tx, stack.project, SNAPSHOT, stack.id):
            yield from (snapshot.id, manifest_id(snapshot.id))

    tx.delete(Document, list(ids()))
