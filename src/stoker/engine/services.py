"""Preparing a call: the context and the services that a resource type is given."""

from __future__ import annotations

import itertools
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from stoker.engine.calls import Call, copied
from stoker.engine.runtime import Runtime
from stoker.engine.state import State
from stoker.graph.stored import TEMPLATE
from stoker.plugin import Cloud, Context, ResourceType
from stoker.plugin.resource import overrides
from stoker.plugin.schema import build
from stoker.store import documents
from stoker.store.records import Document, Instance

SIGNAL_PATH = "/stoker/v1/signals"
CONFIG = "config"
_MOST_LOGS = 3


@dataclass
class Surroundings:
    """A root stack, as its resources' calls may see it."""

    runtime: Runtime
    state: State
    cloud_name: str

    def kind_of(self, instance: Instance) -> ResourceType:
        return self.runtime.catalog(self.cloud_name).get(instance.implementation)

    def prepare(self, instance: Instance, method: str, *more: Any) -> tuple[Call, StackServices]:
        kind, stack = self.kind_of(instance), self.state.stacks[instance.stack_id]
        services = StackServices(self, instance.id)
        context = Context(
            stoker=services,
            name=instance.name,
            stack_name=stack.name,
            stack_id=stack.id,
            project=stack.project,
            token=instance.id,
            id=instance.physical_id,
            data=copied(instance.data),
            progress=copied(instance.progress),
            metadata=copied(instance.metadata),
            elapsed=time.time() - (instance.started_at or time.time()),
        )
        args = [build(kind.Properties, instance.properties), *more]
        if method == "update":
            args.append(build(kind.Properties, instance.previous or instance.properties))
        return Call(kind, method, context, tuple(args), notes=services.notes), services

    def log_of(self, instance: Instance) -> str | None:
        """Blocks. None if the type keeps no log."""
        if instance.implementation == TEMPLATE or instance.physical_id is None:
            return None
        if not overrides(self.kind_of(instance), "log"):
            return None
        call = self.runtime.caller.run(self.prepare(instance, "log")[0])
        text = f"(the log cannot be read: {call.error})" if call.error else call.answer
        return None if text is None else self.state.scrubber.scrub(str(text))

    def users_of(self, used: Instance) -> Iterator[Instance]:
        """What depends on an instance, nearest first, with all that is nested in that."""
        siblings = list(self._all_in(used.stack_id))
        found = {used.id: used}
        for needed in _growing(found):
            found.update({i.id: i for i in siblings if needed.id in i.requires and i.current})
            if needed is not used:
                yield from self._with_insides(needed)

    def _with_insides(self, instance: Instance) -> Iterator[Instance]:
        yield instance
        for inner in self._all_in(instance.inner_id or ""):
            yield from self._with_insides(inner)

    def _all_in(self, stack_id: str) -> Iterator[Instance]:
        return itertools.chain.from_iterable(list(self.state.members(stack_id).values()))


def _growing(found: dict[str, Instance]) -> Iterator[Instance]:
    for index in itertools.count():
        if index == len(found):
            return
        yield list(found.values())[index]


@dataclass
class StackServices:
    """`plugin.Services` for one call. What it is asked to change is applied when the call ends."""

    around: Surroundings
    instance_id: str
    notes: list[str] = field(default_factory=list)
    watched: set[str] = field(default_factory=set)
    documents: dict[str, Document | None] = field(default_factory=dict)

    @property
    def cloud(self) -> Cloud:
        return self.around.runtime.cloud(self.around.cloud_name)

    @property
    def signal_url(self) -> str:
        return f"{self.cloud.guest_url()}{SIGNAL_PATH}/{self.instance_id}"

    @property
    def signal_token(self) -> str:
        return self.around.runtime.signal_token(self.instance_id)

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
        users = self.around.users_of(used) if used else ()
        logs = ((".".join(self.around.state.path_of(i)), self.around.log_of(i)) for i in users)
        return dict(itertools.islice(((n, log) for n, log in logs if log is not None), _MOST_LOGS))

    def config(self, config_id: str) -> Mapping[str, Any] | None:
        found = self._document(CONFIG, config_id)
        return dict(copied(found.body)) if found else None

    def save_config(self, config_id: str, config: Mapping[str, Any] | None) -> None:
        self.documents[config_id] = None
        if config is not None:
            self.documents[config_id] = Document(
                id=config_id,
                project=self.around.state.root.project,
                kind=CONFIG,
                created_at=time.time(),
                body=copied(dict(config)),
            )

    def _document(self, kind: str, document_id: str) -> Document | None:
        if len(document_id) > 36:  # a script or some other text, where an id is allowed too
            return None
        state = self.around.state
        for unsaved in (self.documents, state.batch.documents):
            if document_id in unsaved:
                found = unsaved.get(document_id)
                return found if found and found.kind == kind else None
        with self.around.runtime.database.reading() as tx:
            return documents.get(tx, state.root.project, kind, document_id)
