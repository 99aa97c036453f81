"""Preparing a call of a resource type, with the services that it is given as `ctx.stoker`."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from stoker.engine.actions import locations, trusts
from stoker.engine.actions.context import StackContext
from stoker.engine.actions.mailboxes import StoredLeases, StoredMailbox
from stoker.engine.runtime import clock
from stoker.engine.runtime.answers import copied
from stoker.engine.runtime.calls import Call
from stoker.engine.runtime.egress import Egress
from stoker.engine.state import readers
from stoker.engine.state.stack import State
from stoker.graph.model.desired import RETAIN
from stoker.graph.model.stored import TEMPLATE, instances_in, with_insides
from stoker.graph.model.wrappers import WRAPS
from stoker.graph.planner.drift import overlay
from stoker.hot.scrubber import Scrubber
from stoker.hot.values import reveal
from stoker.instance import Instance
from stoker.plugin import Cloud, Context, Failure, Gone, Leases, Mailbox, Observed, Resize, Snapshot
from stoker.plugin.builtin.stack_outputs import Reading
from stoker.plugin.resource import ResourceType, overrides
from stoker.plugin.schema import build
from stoker.status import DELETE, FAILED, IN_PROGRESS, RESTORE, ROLLBACK, SUSPEND, Method
from stoker.store import documents, stacks
from stoker.store.records import Document, Root

SIGNAL_PATH = "/stoker/v1/signals"
METADATA_PATH = "/stoker/v1/metadata"
CONFIG, DEPLOYMENT = "config", "deployment"
_MOST_LOGS = 20
_READ_SECONDS = 120.0
_READS = (
    *(Method.OBSERVE, Method.LOG, Method.FIND, Method.FIND_TWINS),
    *(Method.CHECK_HEALTH, Method.MEASURE),
)


@dataclass
class StackServices:
    """`plugin.Services` for one call. What it is asked to change is applied when the call ends.

    Before the call goes to another thread, `context` is replaced by one that holds a snapshot.
    """

    context: StackContext
    instance_id: str
    notes: list[str] = field(default_factory=list)
    resizes: list[tuple[str, Resize]] = field(default_factory=list)
    watched: set[str] = field(default_factory=set)
    documents: dict[str, Document | None] = field(default_factory=dict)
    former: Instance | None = None
    """What is known of the resource, for a call that may come after its delete."""

    @property
    def cloud(self) -> Cloud:
        return self.context.runtime.cloud(self.context.cloud_name)

    @property
    def credentials(self) -> Mapping[str, Any] | None:
        with self.context.runtime.database.reading() as tx:
            return trusts.credentials_of(tx, self.context.state.root)

    @property
    def location(self) -> Mapping[str, Any]:
        instance = self.context.state.instances.get(self.instance_id, self.former)
        return locations.of_instance(self.context, instance)

    @property
    def signal_url(self) -> str:
        return f"{self.cloud.guest_url()}{SIGNAL_PATH}/{self.instance_id}"

    @property
    def signal_token(self) -> str:
        return self.context.runtime.signal_token(self.instance_id)

    @property
    def public_signal_url(self) -> str:
        base = self.context.runtime.public_url
        return f"{base}{SIGNAL_PATH}/{self.instance_id}?token={self.signal_token}"

    @property
    def metadata_url(self) -> str:
        base = self.cloud.guest_url()
        return f"{base}{METADATA_PATH}/{self.instance_id}?token={self.signal_token}"

    def resize(self, group: str, wish: Resize) -> None:
        self.resizes.append((group, wish))

    def is_running(self, server_id: str) -> bool:
        """Blocks. A server that cannot be observed may be running."""
        context, runtime, root_id = self.context, self.context.runtime, self.context.state.root.id
        server = context.state.by_reference(server_id)
        if server is None or server.inner_id:
            with runtime.database.reading() as tx:
                found = stacks.instance_with_id(tx, context.state.root.project, server_id)
                root = tx.get(Root, found.root_id) if found else None
                if found is None or root is None or root.id == root_id:
                    return False
                if root.host not in (None, runtime.membership.host):
                    return True
                context = StackContext(runtime, State.load(tx, root.id), root.cloud)
                server = context.state.instances[found.id]
        if server.action == SUSPEND or server.execution.released:
            return False
        answer = runtime.caller.run(prepare(context, server, Method.OBSERVE)[0], root_id).answer
        dead = isinstance(answer, Observed) and (answer.error or answer.stopped)
        return not (dead or isinstance(answer, Gone))

    def is_leaving(self, real_id: str) -> bool:
        state = self.context.state
        found = next((i for i in state.instances.values() if i.physical_id == real_id), None)
        holders = list(state.lineage(found)) if found else []
        if not holders or any(h.spec.external or h.spec.deletion_policy == RETAIN for h in holders):
            return False
        return state.root.action == DELETE or not all(each.current for each in holders)

    def lacks_agent(self, server_id: str) -> bool:
        server = self.context.state.by_reference(server_id)
        kind = self.context.plain_kind_of(server) if server and not server.spec.external else None
        return bool(
            server and kind and kind.role == "server" and "os-collect-config" not in server.metadata
        )

    def deployment(self) -> Mapping[str, Any] | None:
        found = self._document(DEPLOYMENT, self.instance_id)
        return dict(copied(found.body)) if found else None

    def save_deployment(self, deployment: Mapping[str, Any] | None) -> None:
        self._save(DEPLOYMENT, self.instance_id, deployment)

    def note(self, text: str) -> None:
        self.notes.append(str(text))

    def masked(self, text: str) -> str:
        state = self.context.state
        return state.masked(text, state.instances.get(self.instance_id, self.former))

    def secrets(self) -> Collection[str]:
        return self.context.state.scrubber.originals.whole.copy()

    def metadata_of(self, reference: str) -> Mapping[str, Any] | None:
        other = self.context.state.by_reference(reference)
        if other is None:
            return None
        self.watched.add(other.id)
        return dict(copied(other.metadata))

    def logs_near(self, reference: str) -> Mapping[str, str]:
        used = self.context.state.by_reference(reference)
        users = list(_users_of(self.context.state, used) if used else ())
        users.sort(key=lambda instance: not instance.observed.degraded)
        kinds = ((each, self.context.installed_kind_of(each)) for each in users)
        logs = (
            (".".join(self.context.state.path_of(each)), read_log(self.context, each)[0])
            for each, kind in kinds
            if kind and not kind.runs_on  # a deployment's output is in its own failure
        )
        return dict(itertools.islice(((n, log) for n, log in logs if log is not None), _MOST_LOGS))

    def properties_of(self, reference: str) -> Mapping[str, Any] | None:
        other = self.context.state.by_reference(reference)
        return dict(copied(reveal(other.applied.properties))) if other else None

    def deletion_policy_of(self, reference: str) -> str | None:
        other = self.context.state.by_reference(reference)
        return other.spec.deletion_policy if other else None

    def connection(self, name: str) -> Mapping[str, Any]:
        found = self.context.runtime.operator_settings.connections.get(name)
        if found is None or not (found.open or self.by_operator):
            raise Failure(f'there is no connection "{name}" that this template may use')
        return dict(copied(dict(found.settings)))

    def reach(self, host: str, *, by_operator: bool = False) -> Sequence[str]:
        return (Egress() if by_operator else self.context.runtime.egress).addresses(host)

    def leases(self, pool: str) -> Leases:
        return StoredLeases(self.context.runtime.database, pool, self.instance_id)

    def mailbox(self, key: str) -> Mailbox:
        return StoredMailbox(self.context.runtime, self.instance_id, key)

    def is_read(self, attribute: str) -> bool:
        instance = self.context.state.instances.get(self.instance_id)
        return bool(instance and attribute in instance.spec.costly)

    @property
    def by_operator(self) -> bool:
        instance = self.context.state.instances.get(self.instance_id, self.former)
        return bool(instance and instance.spec.by_operator)

    @property
    def serves_strangers(self) -> bool:
        return self.context.runtime.egress.public_only

    def config(self, config_id: str) -> Mapping[str, Any] | None:
        found = self._document(CONFIG, config_id)
        return dict(copied(found.body)) if found else None

    def save_config(self, config_id: str, config: Mapping[str, Any] | None) -> None:
        self._save(CONFIG, config_id, config)

    def read_stack(self, name: str) -> Reading:
        """This and `stop_reading` are for Stoker::StackOutputs alone."""
        state = self.context.state
        wish = readers.wish_of(state, state.instances[self.instance_id], name)
        return readers.read(self.context.runtime.database, wish, self.instance_id)

    def stop_reading(self) -> None:
        self.documents[readers.document_id(self.instance_id)] = None

    def _save(self, kind: str, document_id: str, body: Mapping[str, Any] | None) -> None:
        """Ids are global, so one that another project holds is never written."""
        old = (
            None
            if document_id == self.instance_id and kind == CONFIG
            else self._document(kind, document_id)
        )
        if body is None and old is None and document_id != self.instance_id:
            return
        if old is None and document_id != self.instance_id:
            with self.context.runtime.database.reading() as tx:
                holders = tx.get(Document, document_id), tx.get(Instance, document_id)
            if len(document_id) > 36 or any(holders):
                raise Failure(f"the id {document_id} cannot be used")
        self.documents[document_id] = None
        if body is not None:
            self.documents[document_id] = Document(
                id=document_id,
                project=self.context.state.root.project,
                kind=kind,
                subject=str(body.get("server_id", "")).replace("\0", "")[:255],
                created_at=old.created_at if old else clock.now(),
                body=copied(dict(body)),
            )

    def _document(self, kind: str, document_id: str) -> Document | None:
        if len(document_id) > 36 or "\0" in document_id:  # it is a script, and not an id
            return None
        state = self.context.state
        for unsaved in (self.documents, state.batch.documents):
            if document_id in unsaved:
                found = unsaved.get(document_id)
                return found if found and found.kind == kind else None
        with self.context.runtime.database.reading() as tx:
            return documents.get(tx, state.root.project, kind, document_id)


def prepare(
    context: StackContext, instance: Instance, method: Method, *more: Any
) -> tuple[Call, StackServices]:
    state, kind, outer = context.state, context.kind_of(instance), instance
    for holder in itertools.islice(state.lineage(instance), 1, None):
        if holder.data.get(WRAPS) != outer.name:
            break
        outer = holder  # a wrapped resource goes by its wrapper's name
    stack, services = state.stacks[outer.stack_id], StackServices(context, instance.id)
    execution, properties, now = instance.execution, instance.applied.properties, clock.now()
    ctx = Context(
        stoker=services,
        name=outer.name,
        type=instance.implementation,
        stack_name=stack.name,
        stack_id=stack.id,
        root_stack_id=stack.root_id,
        project=stack.project,
        token=instance.id,
        id=instance.physical_id,
        data=copied(instance.data),
        progress=copied(execution.progress),
        metadata=copied(instance.metadata),
        reverting=state.root.status == IN_PROGRESS
        and (state.root.reverting or state.root.action in (ROLLBACK, RESTORE)),
        unfetched=instance.unfetched,
        elapsed=now - (execution.started_at or now),
        cancelled=execution.cancelled,
        first_name=instance.spec.first_name or outer.spec.first_name,
    )
    if instance.disk.source and method in (Method.CREATE, Method.UPDATE):
        ctx.restore_from = Snapshot(**copied(instance.disk.source["snapshot"]))
    versions = [properties]
    if method == Method.UPDATE:  # what someone else owns stays as it was last seen
        owned = instance.observed.foreign if instance.spec.convergence.ignore else {}
        versions = [overlay(each, owned) for each in (properties, execution.previous or properties)]
    args = (*(build(kind.Properties, each) for each in versions), *more)
    timeout = _READ_SECONDS if method in _READS else math.inf
    return Call(kind, method, ctx, args, kind.call_timeout or timeout), services


def cancel_deployment(context: StackContext, instance: Instance, reason: str) -> None:
    """Fail the software deployment that an action was waiting for, if there is one."""
    services = StackServices(context, instance.id)
    if (deployment := services.deployment()) and deployment["status"] == IN_PROGRESS:
        ending = {"status": str(FAILED), "status_reason": f"Deployment cancelled ({reason})"}
        services.save_deployment({**deployment, **ending, "updated_at": clock.now()})
        context.state.batch.documents.update(services.documents)


def read_log(context: StackContext, instance: Instance) -> tuple[str | None, str | None]:
    """Blocks. The text to show, if the type keeps a log, and why that cannot be read."""
    if instance.implementation == TEMPLATE or instance.physical_id is None:
        return None, None
    if not overrides(context.kind_of(instance), Method.LOG):
        return None, None
    call = context.runtime.caller.run(prepare(context, instance, Method.LOG)[0], instance.root_id)
    if call.error:
        why = context.state.masked(str(call.error) or type(call.error).__name__, instance)
        return f"(the log cannot be read: {why})", why
    if call.answer is not None and call.kind.runs_on:
        return _masked_output(context.state, instance, call.kind, str(call.answer)), None
    return None if call.answer is None else context.state.masked(str(call.answer), instance), None


def _masked_output(state: State, software: Instance, kind: ResourceType, text: str) -> str:
    """Mask only the secrets in a deployment's output.

    If an input is secret, so are the attributes that hold the output, and the stack's own scrubber
    would therefore mask all of it.
    """
    own, attributes = Scrubber(), software.attributes.items()
    own.learn([software.applied.properties, software.execution.previous])
    own.learn([value for name, value in attributes if name not in kind.attributes])
    return state.scrubber.originals.scrub(text, own)


def _users_of(state: State, used: Instance) -> Iterator[Instance]:
    """What depends on an instance, nearest first, with all that is nested in that."""
    siblings, found = [i for i in instances_in(state, used.stack_id) if i.current], [used]
    for needed in found:  # it grows meanwhile
        found += [i for i in siblings if needed.id in i.spec.requires and i not in found]
        yield from with_insides(state, needed) if needed is not used else ()
