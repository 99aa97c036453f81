"""The services that a resource type is given, as `ctx.stoker`."""

from __future__ import annotations

import itertools
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from stoker.engine import trusts
from stoker.engine.calls import copied
from stoker.engine.egress import Egress
from stoker.engine.outside import StoredLeases, StoredMailbox
from stoker.hot.values import reveal
from stoker.plugin import (
    Cloud,
    Failure,
    Leases,
    Mailbox,
    Resize,
)
from stoker.store import documents
from stoker.store.records import Document, Instance

if TYPE_CHECKING:
    from stoker.engine.surroundings import Surroundings

SIGNAL_PATH = "/stoker/v1/signals"
METADATA_PATH = "/stoker/v1/metadata"
CONFIG, DEPLOYMENT, SNAPSHOT = "config", "deployment", "snapshot"
_MOST_LOGS = 20


@dataclass
class StackServices:
    """`plugin.Services` for one call. What it is asked to change is applied when the call ends."""

    around: Surroundings
    instance_id: str
    notes: list[str] = field(default_factory=list)
    resizes: list[tuple[str, Resize]] = field(default_factory=list)
    watched: set[str] = field(default_factory=set)
    documents: dict[str, Document | None] = field(default_factory=dict)

    @property
    def cloud(self) -> Cloud:
        return self.around.runtime.cloud(self.around.cloud_name)

    @property
    def credentials(self) -> Mapping[str, Any] | None:
        with self.around.runtime.database.reading() as tx:
            return trusts.credentials_of(tx, self.around.state.root)

    @property
    def signal_url(self) -> str:
        return f"{self.cloud.guest_url()}{SIGNAL_PATH}/{self.instance_id}"

    @property
    def signal_token(self) -> str:
        return self.around.runtime.signal_token(self.instance_id)

    @property
    def public_signal_url(self) -> str:
        base = self.around.runtime.public_url
        return f"{base}{SIGNAL_PATH}/{self.instance_id}?token={self.signal_token}"

    @property
    def metadata_url(self) -> str:
        base = self.cloud.guest_url()
        return f"{base}{METADATA_PATH}/{self.instance_id}?token={self.signal_token}"

    def resize(self, group: str, wish: Resize) -> None:
        self.resizes.append((group, wish))

    def is_running(self, server_id: str) -> bool:
        return self.around.is_running(server_id)

    def lacks_agent(self, server_id: str) -> bool:
        server = self.around.state.by_reference(server_id)
        kind = self.around.plain_kind_of(server) if server and not server.external else None
        return bool(
            server and kind and kind.role == "server" and "os-collect-config" not in server.metadata
        )

    def deployment(self) -> Mapping[str, Any] | None:
        found = self._document(DEPLOYMENT, self.instance_id)
        return dict(copied(found.body)) if found else None

    def save_deployment(self, deployment: Mapping[str, Any] | None) -> None:
        self._save(DEPLOYMENT, self.instance_id, deployment)

    def note(self, text: str) -> None:
        self.notes.append(text)

    def metadata_of(self, reference: str) -> Mapping[str, Any] | None:
        other = self.around.state.by_reference(reference)
        if other is None:
            return None
        self.watched.add(other.id)
        return dict(copied(other.metadata))

    def logs_near(self, reference: str) -> Mapping[str, str]:
        used = self.around.state.by_reference(reference)
        users = sorted(self.around.users_of(used) if used else (), key=lambda i: not i.degraded)
        logs = ((".".join(self.around.state.path_of(i)), self.around.log_of(i)) for i in users)
        return dict(itertools.islice(((n, log) for n, log in logs if log is not None), _MOST_LOGS))

    def properties_of(self, reference: str) -> Mapping[str, Any] | None:
        other = self.around.state.by_reference(reference)
        return dict(copied(reveal(other.properties))) if other else None

    def connection(self, name: str) -> Mapping[str, Any]:
        found = self.around.runtime.standing.connections.get(name)
        if found is None or not (found.open or self.by_operator):
            raise Failure(f'there is no connection "{name}" that this template may use')
        return dict(copied(dict(found.settings)))

    def reach(self, host: str, *, by_operator: bool = False) -> Sequence[str]:
        return (Egress() if by_operator else self.around.runtime.egress).addresses(host)

    def leases(self, pool: str) -> Leases:
        return StoredLeases(self.around.runtime.database, pool, self.instance_id)

    def mailbox(self, key: str) -> Mailbox:
        return StoredMailbox(self.around.runtime, self.instance_id, key)

    def is_read(self, attribute: str) -> bool:
        instance = self.around.state.instances.get(self.instance_id)
        return bool(instance and attribute in instance.costly)

    @property
    def by_operator(self) -> bool:
        instance = self.around.state.instances.get(self.instance_id)
        return bool(instance and instance.by_operator)

    @property
    def serves_strangers(self) -> bool:
        return self.around.runtime.egress.public_only

    def config(self, config_id: str) -> Mapping[str, Any] | None:
        found = self._document(CONFIG, config_id)
        return dict(copied(found.body)) if found else None

    def save_config(self, config_id: str, config: Mapping[str, Any] | None) -> None:
        self._save(CONFIG, config_id, config)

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
            with self.around.runtime.database.reading() as tx:
                holders = tx.get(Document, document_id), tx.get(Instance, document_id)
            if len(document_id) > 36 or any(holders):
                raise Failure(f"the id {document_id} cannot be used")
        self.documents[document_id] = None
        if body is not None:
            self.documents[document_id] = Document(
                id=document_id,
                project=self.around.state.root.project,
                kind=kind,
                subject=str(body.get("server_id", "")).replace("\0", "")[:255],
                created_at=old.created_at if old else time.time(),
                body=copied(dict(body)),
            )

    def _document(self, kind: str, document_id: str) -> Document | None:
        if len(document_id) > 36 or "\0" in document_id:  # a script, where an id is allowed too
            return None
        state = self.around.state
        for unsaved in (self.documents, state.batch.documents):
            if document_id in unsaved:
                found = unsaved.get(document_id)
                return found if found and found.kind == kind else None
        with self.around.runtime.database.reading() as tx:
            return documents.get(tx, state.root.project, kind, document_id)
