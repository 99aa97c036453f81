"""Reading a real thing that no stack has yet, so that a plan can say what adopting it would do."""

from __future__ import annotations

import dataclasses
import functools
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from stoker.engine.actions import locations
from stoker.engine.actions.context import StackContext
from stoker.engine.actions.services import StackServices, prepare
from stoker.engine.runtime import clock
from stoker.engine.runtime.process import Runtime
from stoker.engine.state.owners import Adopter
from stoker.engine.state.stack import State
from stoker.graph.model.desired import Desired
from stoker.hot.values import marks
from stoker.instance import Applied, Instance
from stoker.plugin import Gone, Observed
from stoker.plugin.catalog import cloud_class
from stoker.plugin.remote import Login, RemoteCloud
from stoker.status import INIT, Method
from stoker.store.records import Stack

_TIMEOUT_SECONDS = 20.0


@dataclass
class _Services(StackServices):
    """The stack may not exist, so it acts as the user who asks, and records no location."""

    login: Login | None = None

    @property
    def credentials(self) -> Mapping[str, Any] | None:
        return self.login.credentials if self.login else None

    @functools.cached_property
    def location(self) -> Mapping[str, Any]:
        with self.context.runtime.database.reading() as tx:
            known = locations.recorded(tx, self.context.state.root.id)
        cloud = self.cloud
        if known is None and isinstance(cloud, RemoteCloud):
            return cloud.locate([], self.credentials)
        return known or {}


class Probe:
    def __init__(self, runtime: Runtime, adopter: Adopter, login: Login | None) -> None:
        self._runtime, self._adopter, self._login = runtime, adopter, login
        self._is_silent = False
        """A call has timed out, so the plan asks the cloud nothing more."""

    def observe(self, name: str, desired: Desired) -> tuple[Instance, Observed | Gone] | None:
        """The answer, with an instance that stands for the thing. None if there is no clear one.

        Only the cloud's own things are read. Others, and links, need what their adoption stores.
        """
        kind, implementation = desired.target.kind, desired.target.implementation
        project, cloud, root_id = self._adopter
        clouds_own = implementation in cloud_class(cloud).types
        if kind is None or kind.expendable or not clouds_own or self._is_silent:
            return None
        root_id, now = root_id or str(uuid.uuid4()), clock.now()
        root = Stack(
            id=root_id, root_id=root_id, project=project, name="", action=INIT, created_at=now
        )
        state = State(root, [], [])
        known = {k: v for k, v in desired.properties.items() if not marks(v).unknown}
        found = {"implementation": implementation, "physical_id": desired.adopt}
        instance = state.add(root_id, name, implementation, applied=Applied(known), **found)
        context = StackContext(self._runtime, state, cloud)
        call = prepare(context, instance, Method.OBSERVE)[0]
        services = _Services(context, instance.id, login=self._login)
        call.context = dataclasses.replace(call.context, stoker=services)
        call.timeout = _TIMEOUT_SECONDS
        answer = self._runtime.caller.run(call, root_id).answer
        self._is_silent = clock.now() - now >= _TIMEOUT_SECONDS
        if call.error or (isinstance(answer, Observed) and answer.pending):
            return None
        return instance, answer
