"""Saving the disks of a stack's snapshot, verifying them before a restore, and deleting them.

A saved disk outlives its resource, so this work is stored in the snapshot's manifest, and changes
no resource's status. Each disk's token is committed before its first call, so that a later pass
can go on with it, or delete what it has made.
"""

from __future__ import annotations

import dataclasses
import functools
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from stoker.backoff import back_off
from stoker.engine.actions import disks
from stoker.engine.actions.context import StackContext
from stoker.engine.actions.runner import Actions
from stoker.engine.actions.services import StackServices, prepare
from stoker.engine.runtime import clock
from stoker.engine.runtime.answers import copied
from stoker.engine.runtime.calls import Call
from stoker.engine.state import snapshots
from stoker.engine.state.stack import stack_event
from stoker.graph.model.restore import key_of
from stoker.instance import Applied, Execution, Instance, Spec
from stoker.plugin import Failure, Gone, NotReady, Ready, Retry, Snapshot
from stoker.plugin.catalog import PluginError
from stoker.plugin.resource import overrides
from stoker.plugin.schema import build
from stoker.status import (
    ADOPT,
    COMPLETE,
    CREATE,
    DELETE,
    FAILED,
    IN_PROGRESS,
    INIT,
    RESTORE,
    Action,
    Method,
)
from stoker.store.records import Document, Operation
from stoker.store.transaction import Transaction

_SHORTEST_WAIT = 0.01
_MOST_NAMED = 5
_METHODS = {
    CREATE: Method.SNAPSHOT,
    RESTORE: Method.VERIFY_SNAPSHOT,
    DELETE: Method.DELETE_SNAPSHOT,
}


def in_service(context: StackContext) -> Iterator[Instance]:
    """The resources that a snapshot covers, at any depth."""
    state = context.state
    for instance in state.instances.values():
        current = all(each.current for each in state.lineage(instance))
        if current and instance.action != INIT and not instance.spec.external:
            yield instance


def refusal(context: StackContext, instance: Instance) -> str | None:
    """Why its disk cannot be saved. None if it can, or if it has none."""
    try:
        kind = context.plain_kind_of(instance)
    except PluginError as error:
        return str(error)
    if kind is None or not (kind.has_disk or overrides(kind, Method.SNAPSHOT)):
        return None
    if not overrides(kind, Method.SNAPSHOT):
        return f"{instance.implementation} has a disk, and cannot save it"
    return kind.snapshot_refusal(build(kind.Properties, instance.applied.properties), final=False)


def named(reasons: dict[str, str]) -> str:
    some = [f"{path}: {why}" for path, why in list(reasons.items())[:_MOST_NAMED]]
    more = len(reasons) - len(some)
    return "; ".join(some + [f"and {more} more"] * bool(more))


@dataclass(eq=False)
class _Job:
    """One disk that is being saved or deleted."""

    manifest: Document
    disk: dict[str, Any]
    due: float = 0.0
    retries: int = 0


class Snapshots:
    """Those of one root stack. It lasts from one operation to the next, as a deletion may."""

    def __init__(self, actions: Actions) -> None:
        self.actions, self.state = actions, actions.state
        self._manifests: dict[str, Document] = {}
        self._jobs: dict[str, _Job] = {}
        """By the disk's token."""
        self._calling: set[str] = set()

    def load(self, tx: Transaction) -> None:
        for snapshot_id, manifest in snapshots.manifests(tx, self.state.root).items():
            if snapshot_id not in self._manifests:
                self._manifests[snapshot_id] = manifest
                self._queue(manifest)

    def take(self, snapshot_id: str) -> Pending:
        """List the disks, unless an earlier pass has. `advance` then saves them."""
        manifest = self._manifests[snapshot_id]
        if manifest.body["disks"] is None:
            self._list_disks(manifest)
            self._queue(manifest)
            self._settle(manifest)
        return Pending(lambda: [manifest])

    def verify(self, snapshot_id: str) -> Pending:
        """This works on a copy of the manifest, which is never stored."""
        stored = self._manifests.get(snapshot_id)
        if stored is None or stored.body["action"] == DELETE:
            return Pending(list, failure="The snapshot has been deleted")
        fresh = {"status": IN_PROGRESS, "reason": "", "progress": {}}
        saved = [disk | fresh for disk in stored.body["disks"] if disk["snapshot"]["id"]]
        body = {"action": RESTORE, "status": IN_PROGRESS, "started_at": clock.now(), "disks": saved}
        manifest = dataclasses.replace(stored, body=body)
        self._queue(manifest)
        self._settle(manifest)
        return Pending(lambda: [manifest])

    def delete(self, snapshot_id: str, running: Operation) -> None:
        """Raises Failure."""
        manifest = self._manifests.get(snapshot_id)
        if manifest is None:
            return
        if (manifest.body["action"], manifest.body["status"]) == (CREATE, IN_PROGRESS):
            raise Failure("Deleting in-progress snapshot is not supported.")
        restored = running.options.get("restore", {}).get("snapshot_id")
        if running.status == IN_PROGRESS and restored == snapshot_id:
            raise Failure("Deleting a snapshot while it is being restored is not supported.")
        self._start_deleting(manifest)

    def delete_all(self) -> Pending:
        for manifest in list(self._manifests.values()):
            self._start_deleting(manifest)
        return Pending(lambda: list(self._manifests.values()))

    def leave_all(self) -> None:
        """Stop all work, since the stack is being abandoned, and say what stays."""
        self._jobs.clear()
        for snapshot_id, manifest in self._manifests.items():
            saved = {
                ".".join(disk["path"]): disk["snapshot"]["id"]
                for disk in manifest.body["disks"] or ()
                if disk["snapshot"]["id"]
            }
            if saved:
                listed = ", ".join(f"{path}: {key}" for path, key in saved.items())
                self._note(f"The disks of the snapshot {snapshot_id} are left in place: {listed}")

    def next_due(self) -> float | None:
        return min((job.due for job in self._jobs.values() if self._may_call(job)), default=None)

    def advance(self, running: Operation) -> None:
        taking = running.options.get("snapshot") if running.status == IN_PROGRESS else None
        for snapshot_id, manifest in self._manifests.items():
            body = manifest.body
            if (body["action"], body["status"]) == (CREATE, IN_PROGRESS) and snapshot_id != taking:
                timed_out = running.options.get("snapshot") == snapshot_id
                self._give_up(
                    manifest, "it timed out" if timed_out else f"{running.action} came first"
                )
        now = clock.now()
        for job in list(self._jobs.values()):
            if job.due <= now and self._may_call(job):
                self._call(job)

    def _list_disks(self, manifest: Document) -> None:
        context, state, found = self.actions.context, self.state, []
        for instance in in_service(context):
            path, why = state.path_of(instance), refusal(context, instance)
            kind = None if why else context.plain_kind_of(instance)
            if instance.inner_id and instance.data:
                manifest.body["groups"][key_of(path)] = instance.data
            if why or (kind and overrides(kind, Method.SNAPSHOT)):
                disk = {
                    "path": path,
                    "instance": instance.id,
                    "declared": all(
                        e.name in state.declared(e.stack_id) for e in state.lineage(instance)
                    ),
                    "snapshot": vars(Snapshot(token=str(uuid.uuid4()))),
                    "status": FAILED if why else IN_PROGRESS,
                    "reason": why or "",
                    "progress": {},
                    "resource": None,
                }
                found.append(disk)
            elif kind and kind.holds_data:
                manifest.body.setdefault("left_out", []).append(".".join(path))
        manifest.body |= {"disks": found, "started_at": clock.now()}

    def _start_deleting(self, manifest: Document) -> None:
        body = manifest.body
        if (body["action"], body["status"]) == (DELETE, IN_PROGRESS):
            return
        self._drop_jobs(manifest)
        fresh = {"status": IN_PROGRESS, "reason": "", "progress": {}}
        called = [disk for disk in body["disks"] or () if disk["resource"]]
        body["disks"] = [
            disk for disk in called if disk["snapshot"]["id"] or not _is_saved(body, disk)
        ]
        for disk in body["disks"]:
            disk |= fresh
        body |= {"action": DELETE, "status": IN_PROGRESS, "started_at": clock.now()}
        body["reason"] = "Snapshot delete started"
        self._queue(manifest)
        self._settle(manifest)

    def _queue(self, manifest: Document) -> None:
        for disk in manifest.body["disks"] or ():
            if manifest.body["status"] == disk["status"] == IN_PROGRESS:
                self._jobs[disk["snapshot"]["token"]] = _Job(manifest, disk)

    def _drop_jobs(self, manifest: Document) -> None:
        self._jobs = {key: job for key, job in self._jobs.items() if job.manifest is not manifest}

    def _give_up(self, manifest: Document, why: str) -> None:
        self._drop_jobs(manifest)
        unsaved = {
            ".".join(disk["path"]): disk["reason"] if disk["status"] == FAILED else why
            for disk in manifest.body["disks"] or ()
            if disk["status"] != COMPLETE
        }
        manifest.body |= {"status": FAILED, "reason": _not_saved(unsaved) if unsaved else why}
        self._store(manifest)

    def _may_call(self, job: _Job) -> bool:
        """A resource is saved once any action that background work had started on it is over."""
        if job.disk["snapshot"]["token"] in self._calling:
            return False
        saving = job.manifest.body["action"] == CREATE
        instance = self.state.instances.get(job.disk["instance"]) if saving else None
        return not (instance and (instance.execution.method or self.actions.calling(instance)))

    def _call(self, job: _Job) -> None:
        body, disk = job.manifest.body, job.disk
        method = _METHODS[body["action"]]
        deadline = body["started_at"] + self.actions.timeout
        try:
            if clock.now() >= deadline:
                raise Failure(f"it timed out{' ' * bool(disk['reason'])}{disk['reason']}")
            instance = self._to_save(job) if method == Method.SNAPSHOT else self._as_saved(disk)
            snapshot = Snapshot(**copied(disk["snapshot"]))
            call, services = prepare(self.actions.context, instance, method, snapshot)
        except (Failure, PluginError) as error:
            return self._end(job, FAILED, str(error))
        call.deadline, services.former = deadline, instance
        call.context.token, call.context.progress = disk["instance"], copied(disk["progress"])
        call.context.elapsed = clock.now() - body["started_at"]
        self._calling.add(snapshot.token)
        finished = functools.partial(self._finished, job, instance, services)
        return self.actions.call_aside(instance, call, services, finished)

    def _to_save(self, job: _Job) -> Instance:
        """Before its first call, store what a later delete needs to know of the resource."""
        instance = self.state.instances.get(job.disk["instance"])
        if instance is None or instance.physical_id is None:
            raise Failure("it does not exist")
        unmade = instance.action in (CREATE, ADOPT) and instance.status != COMPLETE
        if unmade or (instance.action == DELETE and not instance.execution.intact):
            raise Failure(f"it is {instance.action}_{instance.status}")
        if job.disk["resource"] is None:
            kept = ("type", "implementation", "physical_id", "data", "metadata")
            job.disk["resource"] = {name: getattr(instance, name) for name in kept}
            job.disk["properties"] = instance.applied.properties
            job.disk["by_operator"] = instance.spec.by_operator
            self._store(job.manifest)
            self.state.note(instance, "saving its disk", Action.SNAPSHOT, IN_PROGRESS)
        return instance

    def _as_saved(self, disk: dict[str, Any]) -> Instance:
        """The resource as it was. It is not stored, and has an id of its own for the call."""
        root, now = self.state.root, clock.now()
        return Instance(
            id=disk["snapshot"]["token"],
            root_id=root.id,
            stack_id=root.id,
            name=disk["path"][-1],
            serial=0,
            created_at=now,
            updated_at=now,
            spec=Spec(by_operator=disk["by_operator"]),
            applied=Applied(disk["properties"]),
            execution=Execution(),
            **disk["resource"],
        )

    def _finished(self, job: _Job, instance: Instance, services: StackServices, call: Call) -> None:
        disk, token = job.disk, job.disk["snapshot"]["token"]
        saving, outcome = call.method == Method.SNAPSHOT, call.error or call.answer
        self._calling.discard(token)
        wanted = self._jobs.get(token) is job
        try:
            if saving:  # even if it has been given up, so that its delete knows the id
                disk["snapshot"] = disks.stored(call.args[-1])
            if wanted:
                disk["progress"] = copied(call.context.progress)
        except (Failure, TypeError, ValueError, RuntimeError) as error:
            outcome = Failure(str(error))
        self._store(job.manifest)
        for note in services.notes if saving else ():
            self.state.note(instance, note, Action.SNAPSHOT, IN_PROGRESS)
        match outcome:
            case _ if not wanted:
                pass
            case NotReady(seconds, reason):
                job.due, job.retries = clock.now() + max(seconds, _SHORTEST_WAIT), 0
                disk["reason"] = self.state.safe(reason or "", instance)
            case Retry():
                job.due = clock.now() + back_off(job.retries, first=0.5, longest=30, jitter=0.3)
                job.retries += 1
                disk["reason"] = self.state.safe(f"retrying: {outcome}", instance)
            case Exception():
                why = self.actions.explain(instance, call, outcome)
                self._end(job, FAILED, self.state.safe(why, instance))
            case Gone() if call.method != Method.DELETE_SNAPSHOT:
                self._end(job, FAILED, f"{'it' if saving else disk['snapshot']['id']} is gone")
            case Ready() | Gone():
                self._end(job, COMPLETE, "")

    def _end(self, job: _Job, status: Any, reason: str) -> None:
        disk, saved = job.disk, job.disk["snapshot"]["id"]
        del self._jobs[disk["snapshot"]["token"]]
        disk |= {"status": status, "reason": reason, "progress": {}}
        instance = self.state.instances.get(disk["instance"])
        if instance and job.manifest.body["action"] == CREATE:
            done = disks.saved_as(saved) if saved else "it has no disk of its own"
            self.state.note(instance, reason or done, Action.SNAPSHOT, status)
        self._settle(job.manifest)

    def _settle(self, manifest: Document) -> None:
        """Give the snapshot its status, once each of its disks has one."""
        body = manifest.body
        self._store(manifest)
        if any(disk["status"] == IN_PROGRESS for disk in body["disks"]):
            return
        failed = {".".join(d["path"]): d["reason"] for d in body["disks"] if d["status"] == FAILED}
        if body["action"] == CREATE:
            count = sum(bool(disk["snapshot"]["id"]) for disk in body["disks"])
            done = f"The template and its values are kept, with {count} disk{'s' * (count != 1)}"
            if left_out := body.get("left_out"):
                done += f". What these hold is no disk, and is not saved: {', '.join(left_out)}"
            body["status"] = FAILED if failed else COMPLETE
            body["reason"] = _not_saved(failed) if failed else done
        elif body["action"] == RESTORE:
            body["status"] = FAILED if failed else COMPLETE
            body["reason"] = (
                f"No resource is changed, since a saved disk is not whole: {named(failed)}"
            )
        elif failed:
            body["disks"] = [disk for disk in body["disks"] if disk["status"] == FAILED]
            body["status"] = FAILED
            body["reason"] = (
                f"The snapshot {body['snapshot']} could not be deleted: {named(failed)}"
            )
            self._note(body["reason"])
        else:
            del self._manifests[body["snapshot"]]
            self.state.batch.documents |= {manifest.id: None, body["snapshot"]: None}

    def _store(self, manifest: Document) -> None:
        if self.state.root.deleted_at is None and manifest is self._manifests.get(
            manifest.body.get("snapshot", "")
        ):
            self.state.batch.documents[manifest.id] = manifest

    def _note(self, text: str) -> None:
        event = stack_event(self.state.root)
        event.reason = self.state.safe(text)
        self.state.batch.events.append(event)


class Pending:
    """The phase of an operation that waits for some snapshots."""

    def __init__(self, manifests: Callable[[], list[Document]], failure: str | None = None) -> None:
        self._manifests, self._failure = manifests, failure

    @property
    def finished(self) -> bool:
        return all(each.body["status"] != IN_PROGRESS for each in self._manifests())

    @property
    def failure(self) -> str | None:
        failed = (each.body for each in self._manifests() if each.body["status"] == FAILED)
        return next((body["reason"] for body in failed), self._failure)

    def step(self) -> bool:
        return False


def _is_saved(manifest: dict[str, Any], disk: dict[str, Any]) -> bool:
    return bool(manifest["action"] == CREATE and disk["status"] == COMPLETE)


def _not_saved(reasons: dict[str, str]) -> str:
    return f"Resource SNAPSHOT failed: {named(reasons)}"
