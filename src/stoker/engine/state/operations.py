"""Starting an operation, which takes over from any that is running."""

from __future__ import annotations

import uuid
from contextvars import ContextVar
from typing import Any

from stoker.engine.runtime import clock
from stoker.engine.state import unfinished
from stoker.engine.state.health import Health
from stoker.engine.state.stack import stack_event
from stoker.status import (
    ADOPT,
    CANCEL,
    CHECK,
    CREATE,
    FAILED,
    IN_PROGRESS,
    RESUME,
    ROLLBACK,
    SUSPEND,
    UPDATE,
    Action,
    Status,
)
from stoker.store import revisions
from stoker.store.records import Operation, Root, Stack
from stoker.store.transaction import Transaction

DEFAULT_TIMEOUT_MINS = 60
REQUEST_ID: ContextVar[str | None] = ContextVar("request_id", default=None)
"""The id of the request that is being served. Its operation keeps it, for the log."""
CHANGING_NOTHING = (CHECK, Action.SNAPSHOT, SUSPEND, RESUME)


def timeout_of(root: Root) -> float:
    """The stack's time-out, in seconds."""
    return 60 * (root.timeout_mins or DEFAULT_TIMEOUT_MINS)


def start_operation(
    tx: Transaction,
    stack: Stack,
    root: Root,
    action: Action,
    revision_id: str | None,
    *,
    announce: bool = True,
    **options: Any,
) -> Operation:
    """Writes `stack` and `root` as they are given. The caller queues a pass.

    Without `announce`, the stack's status stays as it is.
    """
    now = clock.now()
    older = tx.get(Operation, root.operation_id)
    if older is not None and older.status == IN_PROGRESS:
        older.status = Status.SUPERSEDED
        tx.update([older])
        if older.revision_id and action in (CANCEL, ROLLBACK):
            revisions.end(tx, older.revision_id, FAILED, f"Stack {older.action} cancelled", now)
        elif older.revision_id:
            revisions.end(tx, older.revision_id, older.status, f"A newer {action} took over", now)
    if older and action in CHANGING_NOTHING and unfinished.KEY in older.options:
        options[unfinished.KEY] = older.options[unfinished.KEY]
    rolls_back = root.rollback or bool(options.get("imported"))  # half a stack is of no use
    rolls_back &= not options.get("restore", {}).get("disks")  # no rollback brings a disk back
    operation = Operation(
        id=str(uuid.uuid4()),
        root_id=root.id,
        action=action,
        revision_id=revision_id,
        rollback=rolls_back and action in (CREATE, UPDATE, ADOPT, Action.RESTORE),
        started_at=now,
        deadline=now + timeout_of(root),
        options=options | ({"request": asker} if (asker := REQUEST_ID.get()) else {}),
    )
    root.operation_id, root.revision_id = operation.id, revision_id or root.revision_id
    root.settled = root.settled and action in CHANGING_NOTHING
    root.suspended, root.health = root.suspended or action == SUSPEND, Health.CONVERGING
    if announce:
        stack.action, stack.status, stack.reason = action, IN_PROGRESS, f"Stack {action} started"
        stack.updated_at = stack.updated_at if action in (CREATE, ADOPT) else now
        stack.reverting = bool(options.get("revert"))
        tx.insert([stack_event(stack)])
    tx.insert([operation])
    tx.update([stack])
    tx.update([root])
    return operation


def start_rollback(tx: Transaction, stack: Stack, root: Root) -> Operation:
    """Roll back to the last revision that was reached or, if there is none, to an empty stack."""
    adopted = stack.action == ADOPT  # what it names was there before, and stays
    failed = tx.get(Operation, root.operation_id)
    options = {"abandon": adopted, "keep_sizes": bool(failed and failed.options.get("keep_sizes"))}
    number = failed.options.get("revision", 0) if failed else 0
    good = root.good_revision_id
    return start_operation(tx, stack, root, ROLLBACK, good, revision=number, **options)
