"""Leases and mailboxes. They are written at once, and not with the pass that made the call."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from stoker.engine.runtime import clock
from stoker.engine.runtime.errors import Stale
from stoker.engine.runtime.process import Runtime
from stoker.plugin import AnswerTooLarge
from stoker.store import documents, leases
from stoker.store.database import Database
from stoker.store.documents import NO_PROJECT
from stoker.store.records import Document
from stoker.store.transaction import Transaction

ANSWER_PATH = "/stoker/v1/answers"
_MAILBOX = "mailbox"
_KEPT_SECONDS = 30 * 86400


@dataclass(frozen=True)
class StoredLeases:
    database: Database
    pool: str
    holder: str

    def take(self, candidates: Iterable[str]) -> str | None:
        with self.database.writing(self.pool) as tx:
            held = leases.holders(tx, self.pool)
            own = next((value for value, holder in held.items() if holder == self.holder), None)
            free = (value for value in candidates if value not in held)
            return own or next(
                (v for v in free if leases.take(tx, self.pool, v, self.holder)), None
            )

    def holders(self, *, living: bool = False) -> Mapping[str, str]:
        with self.database.reading() as tx:
            return leases.holders(tx, self.pool, living=living)

    def inherit(self, token: str) -> bool:
        with self.database.writing(self.pool) as tx:
            if token not in leases.holders(tx, self.pool, living=True).values():
                leases.hand_over(tx, self.pool, token, self.holder)
            return self.holder in leases.holders(tx, self.pool).values()

    def give_back(self) -> None:
        with self.database.writing(self.pool) as tx:
            leases.give_back(tx, self.pool, self.holder)


@dataclass(frozen=True)
class StoredMailbox:
    runtime: Runtime
    instance_id: str
    key: str

    @property
    def id(self) -> str:
        return str(uuid.uuid5(uuid.UUID(self.instance_id), self.key))

    @property
    def url(self) -> str:
        token = self.runtime.signal_token(f"answer {self.id}")
        return f"{self.runtime.public_url}{ANSWER_PATH}/{self.instance_id}/{self.id}?token={token}"

    def open(self, seconds: float) -> None:
        now = clock.now()
        with self.runtime.database.writing(self.id) as tx:
            if _get(tx, self.id) is None:
                where: dict[str, Any] = {"project": NO_PROJECT, "subject": self.instance_id}
                body = {"until": now + seconds, "answer": None}
                tx.insert([Document(id=self.id, kind=_MAILBOX, created_at=now, body=body, **where)])

    def read(self) -> Mapping[str, Any] | None:
        with self.runtime.database.reading() as tx:
            box = _get(tx, self.id)
        if box and box.body.get("over"):
            raise AnswerTooLarge(box.body["over"], box.body["answer"])
        return box.body["answer"] if box else None

    def close(self) -> Mapping[str, Any] | None:
        with self.runtime.database.writing(self.id) as tx:
            if box := _get(tx, self.id):
                box.body["until"] = 0
                tx.update([box])
        return box.body["answer"] if box and not box.body.get("over") else None

    def discard(self) -> None:
        with self.runtime.database.writing(self.id) as tx:
            tx.delete(Document, [self.id])


def deliver(
    tx: Transaction, instance_id: str, box_id: str, answer: Mapping[str, Any], over: str
) -> None:
    """The first answer stands. The same one again is no error, since a sender may retry."""
    tx.lock(box_id)
    box = _get(tx, box_id)
    if box and box.subject == instance_id and box.body["answer"] == answer:
        return
    if (
        not box
        or box.subject != instance_id
        or box.body["answer"] is not None
        or clock.now() > box.body["until"]
    ):
        raise Stale("This request is over, and takes no answer now.")
    box.body |= {"answer": answer, "over": over}
    tx.update([box])


def forget_old_mailboxes(tx: Transaction) -> None:
    documents.forget(tx, NO_PROJECT, _MAILBOX, before=clock.now() - _KEPT_SECONDS)


def _get(tx: Transaction, box_id: str) -> Document | None:
    return documents.get(tx, NO_PROJECT, _MAILBOX, box_id)
