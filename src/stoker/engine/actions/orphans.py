"""What a create made, when its answer came after the stack had passed to another server.

That server looked for the thing by its token, and may have looked too soon and made another. The
first is then deleted, but only on proof that nobody wants it.
"""

from __future__ import annotations

import uuid
from typing import TYPE_CHECKING, Any

from stoker.engine.runtime import clock
from stoker.engine.runtime.calls import Call
from stoker.engine.state.stack import State
from stoker.status import CREATE, DELETE, Method
from stoker.store import documents
from stoker.store.documents import NO_PROJECT
from stoker.store.records import Document, Instance, Message
from stoker.store.transaction import Transaction

if TYPE_CHECKING:
    from stoker.engine.actions.runner import Actions

LATE_RESULT = "late result"
_TOMBSTONE = "tombstone"
_KEPT_SECONDS = 30 * 86400
_OF_THE_THING = ("stack_id", "name", "type", "implementation", "properties", "by_operator")


def late_result(instance: Instance, call: Call) -> Message:
    made = {name: getattr(instance, name) for name in _OF_THE_THING}
    made |= {"physical_id": str(call.context.id), "data": call.context.data}
    return Message(root_id=instance.root_id, kind=LATE_RESULT, instance_id=instance.id, body=made)


def leave_tombstone(state: State, instance: Instance) -> None:
    """It says that an instance was deleted, and not retained or abandoned."""
    key = _tombstone_id(instance.id)
    state.batch.documents[key] = Document(
        id=key, project=NO_PROJECT, kind=_TOMBSTONE, created_at=clock.now()
    )


def forget_old_tombstones(tx: Transaction) -> None:
    documents.forget(tx, NO_PROJECT, _TOMBSTONE, before=clock.now() - _KEPT_SECONDS)


def take_in(actions: Actions, token: str, made: dict[str, Any]) -> None:
    state, physical_id = actions.state, made["physical_id"]
    instance = state.instances.get(token)
    if any(
        (each.physical_id, each.implementation) == (physical_id, made["implementation"])
        for each in state.instances.values()
    ):
        return
    if instance is None:
        if _was_deleted(actions, token):  # its id may be another's by now, and its token cannot be
            _delete(actions, made, token, None)
    elif instance.physical_id is None and instance.may_exist:
        instance.physical_id, instance.data = physical_id, made["data"]
        instance.shown_id = state.safe(physical_id, instance)
        state.save(instance)
    elif instance.sent_again and physical_id not in instance.former_ids:
        _delete(actions, made, None, physical_id)


def _delete(
    actions: Actions, made: dict[str, Any], token: str | None, physical_id: str | None
) -> None:
    state = actions.state
    stack = state.stacks.get(made["stack_id"])
    stack_id = stack.id if stack and stack.deleted_at is None else state.root.id
    orphan = state.add(stack_id, made["name"], made["type"], current=False, token=token)
    orphan.implementation, orphan.properties = made["implementation"], made["properties"]
    orphan.by_operator, orphan.data = made.get("by_operator", False), made["data"]
    orphan.action, orphan.may_exist, orphan.physical_id = CREATE, True, physical_id
    orphan.shown_id = state.safe(made["physical_id"], orphan)
    actions.start(
        orphan, DELETE, Method.DELETE, "", "made twice, by a server that had been given up"
    )


def _was_deleted(actions: Actions, token: str) -> bool:
    key = _tombstone_id(token)
    with actions.context.runtime.database.reading() as tx:
        return key in actions.state.batch.documents or tx.get(Document, key) is not None


def _tombstone_id(token: str) -> str:
    return str(uuid.uuid5(uuid.UUID(token), _TOMBSTONE))
