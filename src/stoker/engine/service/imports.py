"""Letting an imported stack keep the ids that it had in Heat."""

from __future__ import annotations

import re
from typing import Any

from stoker.engine.actions import inherited, trusts
from stoker.engine.apply.adoption import stacks_in
from stoker.engine.runtime.errors import Exists, Refused
from stoker.engine.service.options import Options
from stoker.status import ADOPT, COMPLETE, ROLLBACK
from stoker.store import stacks
from stoker.store.records import Operation, Root, Stack
from stoker.store.transaction import Transaction

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def checked_id(data: Any) -> str:
    """Check the ids and names in the adopt data, and return the root stack's id."""
    ids = []
    for entry in stacks_in(data):
        stack_id, name = entry.get("id"), entry.get("name")
        if not (type(stack_id) is str and _UUID.fullmatch(stack_id)):
            raise Refused("Invalid adopt data: each stack must have a UUID as its id")
        if not (type(name) is str and name.isprintable() and 0 < len(name) <= 255):
            raise Refused(f"Invalid adopt data: the stack {stack_id} has no usable name")
        ids.append(stack_id)
    if not ids or len(set(ids)) < len(ids):
        raise Refused("Invalid adopt data: each stack must have an id of its own")
    return ids[0]


def holds_nothing(stack: Stack, root: Root) -> bool:
    """Whether the stack has been abandoned or deleted, or its import was rolled back."""
    undone = (stack.action, stack.status, root.good_revision_id) == (ROLLBACK, COMPLETE, None)
    return undone or stack.deleted_at is not None


def has_changed(tx: Transaction, root: Root) -> bool:
    """Whether any operation has followed its import, or any resource has been made or resized."""
    operation = tx.get(Operation, root.operation_id)
    if operation is None or operation.action != ADOPT:
        return True
    return any(
        each.operation_id not in ("", operation.id)
        or each.execution.actor not in ("", operation.id)
        or each.group.cooldown_until
        for each in stacks.instances_of_root(tx, root.id)
    )


def make_way(tx: Transaction, stack: Stack, root: Root, options: Options) -> None:
    """Remove what an earlier import of this stack has left. A tenant's import starts paused."""
    earlier, earlier_root = tx.get(Stack, stack.id), tx.get(Root, stack.id)
    if earlier and earlier_root and earlier.project == stack.project:
        if not holds_nothing(earlier, earlier_root):
            raise Exists(earlier.name)
        trusts.retire(tx, earlier)
        stacks.purge(tx, stack.id)
        root.epoch = earlier_root.epoch + 1  # so that no worker goes on from what it remembers
    for entry in stacks_in(options.adopt):
        if tx.get(Stack, entry["id"]):
            raise Refused(f"The id {entry['id']} is taken.")
    inherited.end(tx, stack, root.cloud, remover=None)
    root.paused = options.heat is None or options.heat.paused
