"""What a stack that an operator has imported keeps of Heat's: its trust, and its guests' users.

Heat needs them for the way back, so they are removed when a resource or the stack is deleted,
and never when the stack is abandoned.
"""

from __future__ import annotations

import uuid
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from stoker.engine.actions import trusts
from stoker.engine.runtime import clock
from stoker.instance import Instance
from stoker.plugin.remote import Credentials, Login
from stoker.store import documents
from stoker.store.documents import NO_PROJECT
from stoker.store.records import Document, Stack
from stoker.store.transaction import Transaction

_STACK, _USER = "heat stack", "heat user"


class StackUser(NamedTuple):
    """The user that Heat made for one resource. Its guest uses the names from Heat."""

    instance_id: str
    project: str
    stack_id: str
    stack_name: str
    resource: str
    agent: Any
    """The settings that Heat gave the server's agent. On a change it would rewrite its config."""


def of_stack(tx: Transaction, root_id: str) -> Mapping[str, Any] | None:
    """Its `trust`, the `projects` of its users, and the `version` of Heat's records."""
    found = tx.get(Document, _key(_STACK, root_id))
    return found.body if found else None


def record(
    tx: Transaction, root_id: str, trust: Credentials | None, projects: list[str], version: str
) -> None:
    body = {"trust": trust, "projects": projects, "version": version}
    tx.delete(Document, [_key(_STACK, root_id)])
    tx.insert([_document(_STACK, root_id, root_id, body)])


def user_document(user_id: str, user: StackUser) -> Document:
    return _document(_USER, user.instance_id, user_id, user._asdict())


def stack_users(tx: Transaction, login: Login) -> list[tuple[StackUser, Instance]]:
    """The resource that Heat made this user for, if it still exists."""
    users = (StackUser(**d.body) for d in documents.search(tx, NO_PROJECT, _USER, login.user))
    pairs = ((u, tx.get(Instance, u.instance_id)) for u in users if u.project == login.project)
    return [(user, instance) for user, instance in pairs if instance]


def release(tx: Transaction, instance_ids: Collection[str], remover: str | None) -> None:
    """Forget these instances' users, and have the cloud `remover`, if any, remove them."""
    found = list(filter(None, (tx.get(Document, _key(_USER, key)) for key in instance_ids)))
    tx.delete(Document, [each.id for each in found])
    if remover is None:  # another import would give a guest each deployment twice
        tx.delete(Document, instance_ids)
    for each in found if remover else ():
        trusts.spend(tx, remover or "", {"project": each.body["project"], "users": [each.subject]})


def end(tx: Transaction, stack: Stack, cloud: str, remover: str | None) -> None:
    """The stack has gone. Without a `remover`, all that was Heat's is left to Heat."""
    if (kept := of_stack(tx, stack.id)) is None:
        return
    tx.delete(Document, [_key(_STACK, stack.id)])
    if remover is None:
        return
    for project in kept["projects"]:
        trusts.spend(tx, remover, {"project": project, "users": [], "last": True})
    if kept["trust"] and kept["trust"] == trusts.credentials_of(tx, stack):
        trusts.keep(tx, stack, cloud, kept["trust"])  # now as its own, which is revoked in time
    elif kept["trust"]:
        trusts.spend(tx, cloud, kept["trust"])


def _key(kind: str, of: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"{kind} {of}"))


def _document(kind: str, of: str, subject: str, body: dict[str, Any]) -> Document:
    return Document(
        id=_key(kind, of),
        project=NO_PROJECT,
        kind=kind,
        subject=subject,
        created_at=clock.now(),
        body=body,
    )
