"""What a create made, when it answered after its deadline or after its server was evicted.

A later pass looked for the thing by its token, and may have looked too soon and made another. The
first is then deleted, but only on proof that nobody wants it.
"""

from __future__ import annotations

import uuid
from typing import Any

from stoker.engine.actions.context import StackContext
from stoker.engine.runtime import clock
from stoker.engine.runtime.calls import Call
from stoker.engine.state.stack import State
from stoker.instance import Applied, Execution, Instance, Spec
from stoker.status import CREATE, FAILED
from stoker.store import documents
from stoker.store.documents import NO_PROJECT
from stoker.store.records import Document, Message
from stoker.store.transaction import Transaction

LATE_RESULT = "late result"
WATCH = "watch for twins"
_TOMBSTONE = "tombstone"
_KEPT_SECONDS = 30 * 86400
REASON = "made by a create that had been given up"


def described(instance: Instance) -> dict[str, Any]:
    """What it takes to delete a thing of its making, when the instance itself may be gone."""
    made = {
        name: getattr(instance, name) for name in ("stack_id", "name", "type", "implementation")
    }
    return made | {
        "properties": instance.applied.properties,
        "by_operator": instance.spec.by_operator,
    }


def late_result(instance: Instance, call: Call) -> Message:
    made = described(instance) | {"physical_id": str(call.context.id), "data": call.context.data}
    return Message(root_id=instance.root_id, kind=LATE_RESULT, instance_id=instance.id, body=made)


def leave_tombstone(state: State, instance: Instance) -> None:
    """Record that an instance was deleted, and not retained or abandoned."""
    key = _tombstone_id(instance.id)
    state.batch.documents[key] = Document(
        id=key, project=NO_PROJECT, kind=_TOMBSTONE, created_at=clock.now()
    )


def forget_old_tombstones(tx: Transaction) -> None:
    for kind in (_TOMBSTONE, WATCH):
        documents.forget(tx, NO_PROJECT, kind, before=clock.now() - _KEPT_SECONDS)


def take_in(context: StackContext, token: str, made: dict[str, Any]) -> Instance | None:
    """Record a late result. If nobody wants what was made, return an instance of it to delete."""
    state, physical_id = context.state, made["physical_id"]
    instance = state.instances.get(token)
    known = ((each.physical_id, each.implementation) for each in state.instances.values())
    if (physical_id, made["implementation"]) in known:
        return None
    if instance is None:  # its id may be another's by now, so it is found by its token
        return _add(state, made, id=token) if _was_deleted(context, token) else None
    if instance.physical_id is None and instance.execution.may_exist:
        shown = state.safe(physical_id, instance)
        state.assign(instance, physical_id=physical_id, shown_id=shown, data=made["data"])
    elif instance.execution.sent_again and physical_id not in instance.execution.former_ids:
        return add(context, made, instance)
    return None


def add(context: StackContext, made: dict[str, Any], owner: Instance) -> Instance:
    """An instance of a second thing with the owner's token. Parts in the data are the owner's."""
    data = {} if context.kind_of(owner).has_parts else made["data"]
    place = {"data": data, "stack_id": owner.stack_id, "requires": owner.spec.requires}
    return _add(context.state, made | place, physical_id=made["physical_id"])


def _add(state: State, made: dict[str, Any], **identity: str) -> Instance:
    stack = state.stacks.get(made["stack_id"])
    orphan = state.add(
        stack.id if stack and stack.deleted_at is None else state.root.id,
        made["name"],
        made["type"],
        current=False,
        action=CREATE,
        status=FAILED,  # so that no update takes it for the resource
        implementation=made["implementation"],
        data=made["data"],
        spec=Spec(by_operator=made.get("by_operator", False), requires=made.get("requires", ())),
        applied=Applied(made["properties"]),
        execution=Execution(may_exist=True),
        **identity,
    )
    orphan.shown_id = state.safe(made["physical_id"], orphan)
    return orphan


def _was_deleted(context: StackContext, token: str) -> bool:
    key = _tombstone_id(token)
    with context.runtime.database.reading() as tx:
        return key in context.state.batch.documents or tx.get(Document, key) is not None


def _tombstone_id(token: str) -> str:
    return str(uuid.uuid5(uuid.UUID(token), _TOMBSTONE))
