"""A disk's final snapshot, and the snapshot that it is restored from. This writes `Instance.disk`.

Under `deletion_policy: Snapshot`, a delete is one action with up to three stages: save the disk,
remove what earlier tries of that delete have saved, and delete the resource.
"""

from __future__ import annotations

import uuid
from collections.abc import Mapping
from typing import Any

from stoker.engine.runtime.answers import copied
from stoker.engine.runtime.calls import Call
from stoker.engine.state.stack import State, writer_of
from stoker.graph.model.desired import SNAPSHOT
from stoker.instance import Disk, Instance
from stoker.plugin import Failure, Gone, NotReady, Ready, Retry, Snapshot
from stoker.status import DELETE, Method

_write = writer_of(Disk)


def set_source(state: State, instance: Instance, source: Mapping[str, Any]) -> None:
    if source or instance.disk.source:
        _write(state, instance, source=dict(source))


def begin_delete(state: State, instance: Instance) -> None:
    """Call this before the instance's action becomes DELETE.

    What is half made has nothing to save, and what is half deleted was saved while it was whole.
    What is still whole is saved again, since it may have been written to since the last try.
    """
    disk = instance.disk
    if instance.spec.deletion_policy != SNAPSHOT:
        return
    if not (instance.execution.intact or disk.saving):
        if not disk.final:
            state.note(instance, "nothing is saved, since it is half made or half deleted")
        return
    # A snapshot from before the resource went back into service is the user's, and stays.
    outdated = disk.final and (disk.saving or instance.action == DELETE)
    _write(
        state,
        instance,
        final=vars(Snapshot(token=str(uuid.uuid4()), final=True)),
        saving=True,
        outdated=(*disk.outdated, disk.final) if outdated else disk.outdated,
    )


def is_saving(instance: Instance) -> bool:
    """Whether its delete is in a stage that leaves the resource as it is."""
    return next_call(instance) is not None


def next_call(instance: Instance) -> tuple[Method, Snapshot] | None:
    """The call that must come before `delete`, if any."""
    disk = instance.disk
    if instance.execution.method != Method.DELETE or instance.spec.deletion_policy != SNAPSHOT:
        return None
    if disk.saving:
        return Method.SNAPSHOT, Snapshot(**copied(disk.final))
    return (Method.DELETE_SNAPSHOT, Snapshot(**copied(disk.outdated[0]))) if disk.outdated else None


def conclude(state: State, instance: Instance, call: Call, why: str) -> bool:
    """Store the result of such a call, whose error is `why`. True if its stage is over."""
    outcome = call.error or call.answer
    if call.method == Method.DELETE_SNAPSHOT:
        if isinstance(outcome, NotReady | Retry):
            return False
        what = f"{call.args[-1].id or 'what was saved'}, from an earlier try,"
        state.note(instance, f"{what} stays: {why}" if call.error else f"{what} is removed")
        _write(state, instance, outdated=instance.disk.outdated[1:])
        return True
    try:
        _write(state, instance, final=stored(call.args[-1]))
    except Failure as error:
        outcome, why = error, str(error)
    if isinstance(outcome, Ready | Gone):
        saved = instance.disk.final["id"] if isinstance(outcome, Ready) else None
        nothing = "it is gone" if isinstance(outcome, Gone) else "it has no disk of its own"
        state.note(instance, saved_as(saved) if saved else f"nothing is saved, since {nothing}")
        # With nothing newer, what an earlier try has saved is all that is left.
        _write(state, instance, saving=False, outdated=instance.disk.outdated if saved else ())
        return True
    if not isinstance(outcome, NotReady | Retry):
        call.error = Failure(f"its disk could not be saved, so it is not deleted: {why or outcome}")
        call.error.untouched = True
    return False


def saved_as(snapshot_id: str) -> str:
    return f"its disk is saved as {snapshot_id}"


def stored(snapshot: Snapshot) -> dict[str, Any]:
    """The fields that a call has left in it. Raises Failure."""
    try:
        saved = None if snapshot.id is None else str(snapshot.id)
        return vars(snapshot) | {"id": saved, "data": copied(snapshot.data)}
    except (TypeError, ValueError, RuntimeError) as error:
        raise Failure(f"the type gave what cannot be stored: {error}") from None
