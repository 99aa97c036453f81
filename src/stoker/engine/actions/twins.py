"""Looking again for what a create of unknown outcome may have made, and deleting it.

A cloud may finish a request long after it has answered 504, or after its sender has died. By then
the create has been sent again, or the resource deleted. What the first request makes is a twin: it
carries the resource's token, and no resource has its id. Each resource that may get one has a
watch, which is a document, so that it outlives the resource and its stack.
"""

from __future__ import annotations

import dataclasses
import functools
import uuid
from typing import Any, Protocol

from stoker.engine.actions import orphans, trusts
from stoker.engine.actions.context import StackContext
from stoker.engine.actions.in_flight import Finished
from stoker.engine.actions.services import StackServices, prepare
from stoker.engine.runtime import clock, repair_controls
from stoker.engine.runtime.answers import copied
from stoker.engine.runtime.calls import Call
from stoker.engine.state import blocked
from stoker.instance import Applied, Instance, Spec
from stoker.plugin.catalog import PluginError
from stoker.plugin.resource import overrides
from stoker.status import CREATE, DELETE, FAILED, Action, Method
from stoker.store import documents, stacks
from stoker.store.documents import NO_PROJECT
from stoker.store.records import Document
from stoker.store.transaction import Transaction

_SHORTEST_PAUSE = 5.0
_HOUR = 3600.0
_DAY = 24 * _HOUR
"""A watch lasts a day, or an hour if the resource is deleted and a look has then succeeded."""


class Runner(Protocol):
    def calling(self, instance: Instance) -> bool: ...

    def start(
        self, instance: Instance, action: Action, method: Method, actor: str, reason: str = ""
    ) -> None: ...

    def call_aside(
        self, instance: Instance, call: Call, services: StackServices, finished: Finished
    ) -> None: ...


class Twins:
    def __init__(self, context: StackContext, runner: Runner, tx: Transaction) -> None:
        self.context, self.state, self._runner = context, context.state, runner
        stored = documents.search(tx, NO_PROJECT, orphans.WATCH, self.state.root.id)
        self.watches = {each.body["token"]: each for each in stored}
        """By the id of the instance. Each was created at its last request of unknown outcome."""

    def expect(self, instance: Instance, call: Call) -> None:
        """Start a watch, or prolong it, since a request has had no answer."""
        known, now = self.watches.get(instance.id), clock.now()
        if known and known.created_at > now - _SHORTEST_PAUSE:
            return
        body: dict[str, Any] = orphans.described(instance) | {
            "token": instance.id,
            "called": [call.context.stack_name, call.context.stack_id, call.context.name],
            "data": copied(instance.data),
            "due": now + _SHORTEST_PAUSE,
            "deleted": False,
            "twins": known.body["twins"] if known else {},
        }
        key = str(uuid.uuid5(uuid.UUID(instance.id), orphans.WATCH))
        self.watches[instance.id] = self.state.batch.documents[key] = Document(
            id=key,
            project=NO_PROJECT,
            kind=orphans.WATCH,
            subject=instance.root_id,
            created_at=now,
            body=body,
        )

    def note_deleted(self, instance: Instance) -> None:
        """It was deleted, and not retained or abandoned, so nothing with its token is wanted."""
        self._change(instance.id, deleted=True)

    def next_due(self) -> float | None:
        return min((watch.body["due"] for watch in self.watches.values()), default=None)

    def run_due(self) -> None:
        now = clock.now()
        for token, watch in [each for each in self.watches.items() if each[1].body["due"] <= now]:
            owner = self.state.instances.get(token)
            if owner is None and not watch.body["deleted"]:
                self._end(token)
                continue
            self._change(token, due=now + max(_SHORTEST_PAUSE, (now - watch.created_at) / 3))
            subject = owner or self._as_requested(watch)
            if self._runner.calling(subject) or subject.execution.method:
                self._change(token, due=now + _SHORTEST_PAUSE)
                continue
            try:
                call, services = self.search(subject)
            except PluginError:
                self._end_if_old(subject, sure=False)
                continue
            self._runner.call_aside(
                subject, call, services, functools.partial(self._searched, subject)
            )

    def search(self, owner: Instance) -> tuple[Call, StackServices]:
        """The call that looks. `find` is asked just as it was after the unanswered create."""
        watch = self.watches[owner.id]
        if overrides(self.context.kind_of(owner), Method.FIND_TWINS):
            call, services = prepare(self.context, owner, Method.FIND_TWINS)
        else:
            call, services = prepare(self.context, self._as_requested(watch), Method.FIND)
        ctx = call.context
        ctx.stack_name, ctx.stack_id, ctx.name = watch.body["called"]
        return call, services

    def delete_found(self, owner: Instance, call: Call) -> list[Instance]:
        """Delete each twin that a search has found. Returns those that are not gone yet."""
        watch, instances = self.watches[owner.id], self.state.instances
        twins = dict(watch.body["twins"])
        for twin in filter(None, map(instances.get, twins.values())):
            if twin.status == FAILED and not self._runner.calling(twin):
                self._runner.start(twin, DELETE, Method.DELETE, "", orphans.REASON)
        answer = (call.answer or ()) if call.method == Method.FIND_TWINS else [call.answer]
        for found in (str(each) for each in answer if each is not None):
            if found not in twins and self._is_unwanted(owner, found):
                twin = orphans.add(self.context, watch.body | {"physical_id": found}, owner)
                twins[found] = twin.id
                self._change(owner.id, twins=twins)
                self._runner.start(twin, DELETE, Method.DELETE, "", orphans.REASON)
        return list(filter(None, map(instances.get, twins.values())))

    def failed(self, owner: Instance) -> list[Instance]:
        """Its twins that could not be deleted."""
        twins = map(self.state.instances.get, self.watches[owner.id].body["twins"].values())
        return [twin for twin in twins if twin and twin.status == FAILED]

    def let_go(self) -> None:
        """The stack is abandoned, and nothing that it has made may be touched."""
        for token in list(self.watches):
            self._end(token)

    def _searched(self, owner: Instance, call: Call) -> None:
        database = self.context.runtime.database
        if owner.id not in self.watches or repair_controls.in_maintenance(database):
            return
        for twin in self.failed(owner):
            blocked.count_failure(self.state, twin)
        if call.error or not self.delete_found(owner, call):
            self._end_if_old(owner, sure=call.error is None)

    def _is_unwanted(self, owner: Instance, found: str) -> bool:
        """It may instead be the resource itself, or have been taken over by another."""
        if (
            owner.id in self.state.instances
            and owner.physical_id is None
            and owner.action != DELETE
        ):
            return False  # its next create or delete will find it
        alike = [
            i for i in self.state.instances.values() if i.implementation == owner.implementation
        ]
        if found in (*owner.execution.former_ids, *(each.physical_id for each in alike)):
            return False
        by_name = not overrides(self.context.kind_of(owner), Method.FIND_TWINS)
        if by_name and any(
            i.execution.method == Method.CREATE and not i.physical_id for i in alike
        ):
            return False  # a `find` may go by a name, which a replacement is taking just now
        with self.context.runtime.database.reading() as tx:
            holder = stacks.instance_with_id(tx, self.state.root.project, found)
        return holder is None or holder.root_id == owner.root_id

    def _end_if_old(self, owner: Instance, *, sure: bool) -> None:
        watch = self.watches[owner.id]
        if clock.now() > watch.created_at + (_HOUR if sure and watch.body["deleted"] else _DAY):
            if not sure:
                self.state.note(
                    owner, "what an unanswered create may have made cannot be looked for"
                )
            self._end(owner.id)

    def _end(self, token: str) -> None:
        self.state.batch.documents[self.watches.pop(token).id] = None
        if self.state.root.deleted_at is not None and not self.watches:
            with self.context.runtime.database.writing(self.state.root.id) as tx:
                trusts.retire(tx, self.state.root)

    def _change(self, token: str, **fields: object) -> None:
        if watch := self.watches.get(token):
            watch = dataclasses.replace(watch, body=watch.body | fields)
            self.watches[token] = self.state.batch.documents[watch.id] = watch

    def _as_requested(self, watch: Document) -> Instance:
        """The resource as it was when its request had no answer. It is never stored."""
        made, root = watch.body, self.state.root
        return Instance(
            id=made["token"],
            root_id=root.id,
            stack_id=root.id,
            name=made["name"],
            serial=0,
            type=made["type"],
            implementation=made["implementation"],
            current=False,
            action=CREATE,
            created_at=watch.created_at,
            updated_at=watch.created_at,
            data=made["data"],
            spec=Spec(by_operator=made["by_operator"]),
            applied=Applied(made["properties"]),
        )
