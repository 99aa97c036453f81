"""A root stack as its resources' calls see it, and preparing one such call."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from stoker.engine.actions.services import StackServices
from stoker.engine.runtime import clock
from stoker.engine.runtime.calls import Call, copied
from stoker.engine.runtime.process import Runtime
from stoker.engine.state.stack import State
from stoker.graph.model.stored import TEMPLATE
from stoker.graph.model.wrappers import WRAPS
from stoker.graph.planner.drift import overlay
from stoker.instance import Instance
from stoker.plugin import (
    Context,
    Gone,
    Observed,
    ResourceType,
)
from stoker.plugin.catalog import Catalog, cloud_class
from stoker.plugin.remote import RemoteCloud
from stoker.plugin.resource import overrides
from stoker.plugin.schema import build
from stoker.status import SUSPEND, Method
from stoker.store import stacks
from stoker.store.records import Root


@dataclass
class StackContext:
    """A root stack, as its resources' calls may see it."""

    runtime: Runtime
    state: State
    cloud_name: str

    @functools.cached_property
    def catalog(self) -> Catalog:
        return self.runtime.catalog(self.cloud_name)

    def kind_of(self, instance: Instance) -> ResourceType:
        return self.catalog.get(instance.implementation)

    def is_on_this_machine(self, instance: Instance) -> bool:
        cloud = cloud_class(self.cloud_name)
        return not issubclass(cloud, RemoteCloud) and instance.implementation in cloud.types

    def plain_kind_of(self, instance: Instance) -> ResourceType | None:
        """None for a nested stack or a group, and where nothing has been made yet."""
        plain = instance.inner_id is None and instance.implementation not in ("", TEMPLATE)
        return self.kind_of(instance) if plain else None

    def prepare(self, instance: Instance, method: Method, *more: Any) -> tuple[Call, StackServices]:
        kind, outer = self.kind_of(instance), instance
        for holder in itertools.islice(self.state.lineage(instance), 1, None):
            if (
                holder.data.get(WRAPS) != outer.name
            ):  # a wrapped resource goes by its wrapper's name
                break
            outer = holder
        stack = self.state.stacks[outer.stack_id]
        services = StackServices(self, instance.id)
        context = Context(
            stoker=services,
            name=outer.name,
            type=instance.implementation,
            stack_name=stack.name,
            stack_id=stack.id,
            project=stack.project,
            token=instance.id,
            id=instance.physical_id,
            data=copied(instance.data),
            progress=copied(instance.execution.progress),
            metadata=copied(instance.metadata),
            elapsed=clock.now() - (instance.execution.started_at or clock.now()),
        )
        args = [build(kind.Properties, instance.applied.properties), *more]
        if method == Method.UPDATE:  # what someone else owns stays as it was last seen
            versions = (
                instance.applied.properties,
                instance.execution.previous or instance.applied.properties,
            )
            owned = instance.observed.foreign if instance.spec.convergence.ignore else {}
            args = [build(kind.Properties, overlay(version, owned)) for version in versions]
        call = Call(kind, method, context, tuple(args), False, services.notes, services.resizes)
        return call, services

    def is_running(self, server_id: str) -> bool:
        """Blocks. A server that cannot be looked at may be running."""
        context, server = self, self.state.by_reference(server_id)
        if server is None or server.inner_id:
            with self.runtime.database.reading() as tx:
                found = stacks.instance_with_id(tx, self.state.root.project, server_id)
                root = tx.get(Root, found.root_id) if found else None
                if found is None or root is None or root.id == self.state.root.id:
                    return False
                if root.host not in (None, self.runtime.membership.host):
                    return True
                context = StackContext(self.runtime, State.load(tx, root.id), root.cloud)
                server = context.state.instances[found.id]
        if server.action == SUSPEND or server.execution.released:
            return False
        answer = self.runtime.caller.run(context.prepare(server, Method.OBSERVE)[0]).answer
        dead = isinstance(answer, Observed) and (answer.error or answer.stopped)
        return not (dead or isinstance(answer, Gone))

    def log_of(self, instance: Instance) -> str | None:
        """Blocks. None if the type keeps no log."""
        if instance.implementation == TEMPLATE or instance.physical_id is None:
            return None
        if not overrides(self.kind_of(instance), Method.LOG):
            return None
        call = self.runtime.caller.run(self.prepare(instance, Method.LOG)[0])
        text = f"(the log cannot be read: {call.error})" if call.error else call.answer
        return None if text is None else self.state.scrubber.scrub(str(text))

    def users_of(self, used: Instance) -> Iterator[Instance]:
        """What depends on an instance, nearest first, with all that is nested in that."""
        siblings = list(self._all_in(used.stack_id))
        found = {used.id: used}
        for needed in _growing(found):
            found.update({i.id: i for i in siblings if needed.id in i.spec.requires and i.current})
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
