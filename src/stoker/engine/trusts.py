"""The credentials that a stack acts with. Those that it is done with are kept until revoked."""

from __future__ import annotations

import logging
import threading
import time
import uuid

from stoker.engine.runtime import Runtime
from stoker.plugin import Failure, Retry
from stoker.plugin.remote import Credentials, RemoteCloud
from stoker.store import documents
from stoker.store.records import Document, Stack
from stoker.store.transaction import Transaction

logger = logging.getLogger(__name__)

_TRUST, _SPENT = "trust", "spent trust"
_NO_PROJECT = ""
_RETRY_SECONDS = 60.0


def credentials_of(tx: Transaction, stack: Stack) -> Credentials | None:
    found = documents.search(tx, stack.project, _TRUST, stack.root_id)
    return found[0].body["credentials"] if found else None


def keep(tx: Transaction, runtime: Runtime, stack: Stack, cloud: str, new: Credentials) -> None:
    retire(tx, runtime, stack)
    tx.insert([_document(stack.project, _TRUST, stack.root_id, cloud, new)])


def retire(tx: Transaction, runtime: Runtime, stack: Stack) -> None:
    for old in documents.search(tx, stack.project, _TRUST, stack.root_id):
        tx.delete(Document, [old.id])
        spend(tx, runtime, old.body["cloud"], old.body["credentials"])


def spend(tx: Transaction, runtime: Runtime, cloud: str, credentials: Credentials) -> None:
    tx.insert([_document(_NO_PROJECT, _SPENT, "", cloud, credentials)])
    tx.after_commit.append(runtime.trust_spent.set)


def _document(project: str, kind: str, subject: str, cloud: str, held: Credentials) -> Document:
    return Document(
        id=str(uuid.uuid4()),
        project=project,
        kind=kind,
        subject=subject,
        created_at=time.time(),
        body={"cloud": cloud, "credentials": dict(held)},
    )


class Revoker:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._stopping = runtime, False
        self._thread = threading.Thread(target=self._run, name="stoker-revoker", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self._runtime.trust_spent.set()
        self._thread.join(5)

    def _run(self) -> None:
        while not self._stopping:
            self._runtime.trust_spent.clear()
            try:
                with self._runtime.database.reading() as tx:
                    spent = documents.search(tx, _NO_PROJECT, _SPENT)
                left = sum(self._stopping or not self._revoke(each) for each in spent)
            except Exception:
                logger.exception("spent trusts could not be revoked")
                left = 1
            if not self._stopping:
                self._runtime.trust_spent.wait(_RETRY_SECONDS if left else None)

    def _revoke(self, spent: Document) -> bool:
        cloud = self._runtime.cloud(spent.body["cloud"])
        try:
            if isinstance(cloud, RemoteCloud):
                cloud.revoke(spent.body["credentials"])
        except Retry:
            return False
        except Failure as error:
            logger.warning("a trust that is no longer used is left in place: %s", error)
        with self._runtime.database.writing() as tx:
            tx.delete(Document, [spent.id])
        return True
