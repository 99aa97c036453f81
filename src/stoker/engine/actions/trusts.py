"""The Keystone trusts that stacks act with. One that is no longer used is kept until revoked."""

from __future__ import annotations

import logging
import uuid

from stoker.engine.runtime import clock, notifications
from stoker.engine.runtime.periodic import PeriodicTask
from stoker.engine.runtime.process import Runtime
from stoker.plugin import Failure, Retry
from stoker.plugin.remote import Credentials, RemoteCloud
from stoker.store import documents
from stoker.store.documents import NO_PROJECT
from stoker.store.records import Document, Stack
from stoker.store.transaction import Transaction

logger = logging.getLogger(__name__)

_TRUST, _SPENT = "trust", "spent trust"
_RETRY_SECONDS, _PATIENCE_SECONDS = 60.0, 3600.0


def credentials_of(tx: Transaction, stack: Stack) -> Credentials | None:
    found = documents.search(tx, stack.project, _TRUST, stack.root_id)
    return found[0].body["credentials"] if found else None


def keep(
    tx: Transaction, stack: Stack, cloud: str, new: Credentials, *, borrowed: bool = False
) -> None:
    """One that is `borrowed` is Heat's, and is not revoked when the stack stops using it."""
    retire(tx, stack)
    document = _document(stack.project, _TRUST, stack.root_id, cloud, new)
    document.body |= {"borrowed": True} if borrowed else {}
    tx.insert([document])


def retire(tx: Transaction, stack: Stack) -> None:
    for old in documents.search(tx, stack.project, _TRUST, stack.root_id):
        tx.delete(Document, [old.id])
        if not old.body.get("borrowed"):
            spend(tx, old.body["cloud"], old.body["credentials"])


def spend(tx: Transaction, cloud: str, credentials: Credentials) -> None:
    tx.insert([_document(NO_PROJECT, _SPENT, "", cloud, credentials)])
    tx.announce(notifications.SPENT_TRUSTS)


def _document(project: str, kind: str, subject: str, cloud: str, held: Credentials) -> Document:
    return Document(
        id=str(uuid.uuid4()),
        project=project,
        kind=kind,
        subject=subject,
        created_at=clock.now(),
        body={"cloud": cloud, "credentials": dict(held)},
    )


class Revoker:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self.task = runtime, PeriodicTask("revoker", self._revoke_all)
        runtime.notifications.subscribe(notifications.SPENT_TRUSTS, self.task.wake)

    def _revoke_all(self) -> float:
        with self._runtime.database.reading() as tx:
            spent = documents.search(tx, NO_PROJECT, _SPENT)
        for each in spent if self._runtime.membership.is_leader else ():
            if not self.task.stopping.is_set():
                self._revoke(each)
        return _RETRY_SECONDS

    def _revoke(self, spent: Document) -> None:
        cloud = self._runtime.cloud(spent.body["cloud"])
        try:
            if isinstance(cloud, RemoteCloud):
                cloud.revoke(spent.body["credentials"])
        except Retry:
            return
        except Failure as error:
            if clock.now() < spent.created_at + _PATIENCE_SECONDS:  # a refusal may pass too
                logger.info("a trust or a stack user cannot be removed yet: %s", error)
                return
            logger.warning("a trust or a stack user that is no longer used stays: %s", error)
        with self._runtime.database.writing(None) as tx:
            tx.delete(Document, [spent.id])
