"""`adopt`: taking over a thing that exists, from nobody or from another stack.

It is adopted, and then checked against its template, each step from stored state. Until an update
has succeeded with it, its deletion policy is Retain, so that no failure or rollback deletes it.

Another stack hands it over in its own pass, when it reads a message. It keeps its record, as that
of an external resource, and takes the thing back at its next update if nobody has it any more.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from stoker.engine.actions.context import StackContext
from stoker.engine.apply import instances
from stoker.engine.apply.instances import Instances
from stoker.engine.runtime import clock
from stoker.engine.runtime.answers import copied
from stoker.engine.runtime.calls import Call
from stoker.engine.state import owners
from stoker.engine.state.owners import Adopter, Owner
from stoker.engine.state.stack import State
from stoker.graph.builder.walk import Graph
from stoker.graph.model.desired import Desired
from stoker.graph.model.nodes import ResourceNode
from stoker.graph.planner.adoption import HOW_TO_ADOPT, as_found, objection, step_after
from stoker.graph.planner.harm import Harm
from stoker.hot.values import map_leaves, reveal
from stoker.instance import Instance
from stoker.plugin import Failure, Gone, Observed, ResourceType, Retry
from stoker.plugin.resource import overrides
from stoker.status import ADOPT, COMPLETE, FAILED, UPDATE, Method
from stoker.store import leases
from stoker.store.records import Message
from stoker.store.transaction import Transaction

PASS_OVER = "pass over"
"""The kind of message. Its body has the `id` and the `name` of the root stack that adopts."""
_ASK_AGAIN_SECONDS, _RETRY_SECONDS = 30.0, 2.0


class Takeover:
    def __init__(
        self, instances: Instances, graph: Graph, refuse: Callable[[ResourceNode, str], None]
    ) -> None:
        self.work, self.state, self._instances = instances.work, instances.state, instances
        self._graph, self._refuse, self._context = graph, refuse, self.work.actions.context
        self._adopter = Adopter(
            self.state.root.project, self._context.cloud_name, self.state.root.id
        )
        self._asked: dict[str, float] = {}

    def follow_source(self, desired: Desired) -> None:
        """Have a new link adopted, if its source has come from a stack that has one like it."""
        source = self.state.by_reference(str(reveal(desired.link[0])))
        if source and source.spec.adopted_in and not desired.is_scope:
            with self._context.runtime.database.reading() as tx:
                link = owners.link_like(tx, self._adopter, desired)
            desired.adopt = link.physical_id if link else None

    def carry_out(
        self, node: ResourceNode, desired: Desired, kind: ResourceType, instance: Instance | None
    ) -> None:
        """`instance` is one that stands for the thing already, if there is one."""
        again = functools.partial(self._graph.flow.again, node)
        if instance and instance.execution.method:
            return self.work.when_idle(instance, again)
        if instance and instance.spec.unchecked and instance.status != FAILED:
            self._instances.claim(node, desired, instance)
            return self._check(node, desired, kind, instance, again)
        if instance and instance.spec.passed_to:
            with self._context.runtime.database.writing(leases.PASSED) as tx:
                leases.give_back(tx, leases.PASSED, instance.id)
            self._instances.claim(node, desired, instance)
            instances.set_passed(self.state, instance, "")
            instances.set_unchecked(self.state, instance, True)
            return self._begin(instance, kind, instance, again)
        owner = self._owner(node, desired, desired.adopt)
        if why := self._objection(desired, owner):
            return self._refuse(node, f"{self.state.safe(desired.adopt)} cannot be adopted: {why}")
        if owner and not owner.instance.spec.passed_to:
            return self._ask(owner, again)
        instance = instance or self._instances.new(node, desired)
        instances.aim(self.state, instance, desired)
        instance.physical_id, instance.shown_id = desired.adopt, self.state.safe(desired.adopt)
        self._instances.claim(node, desired, instance)
        instances.begin_adoption(self.state, instance, self.work.operation.options.get("revision"))
        if owner:
            instances.set_properties(self.state, instance, self._properties_of(owner))
        return self._begin(instance, kind, owner.instance if owner else None, again)

    def _owner(self, node: ResourceNode, desired: Desired, physical_id: str) -> Owner | None:
        own = {each.id for each in self._instances.of(node)}
        with self._context.runtime.database.reading() as tx:
            return owners.find(tx, self._adopter, desired.target, physical_id, own)

    def _objection(self, desired: Desired, owner: Owner | None) -> str:
        if owner is None or owner.refusal:
            return ": ".join(owner.refusal) if owner and owner.refusal else ""
        after = step_after(desired, owner.instance, self._properties_of(owner))
        return (why := objection(desired, after)) and f"{why}: {HOW_TO_ADOPT}"

    def _properties_of(self, owner: Owner) -> dict[str, Any]:
        """What is bound to a token has got a new id here, by which others must now name it."""
        adopted = (each for each in self.state.instances.values() if each.spec.adopted_in)
        ids = {each.spec.adopt: each.physical_id for each in adopted if each.spec.adopt}
        properties = owner.instance.applied.properties
        return dict(map_leaves(properties, lambda v: ids.get(v, v) if type(v) is str else v))

    def _ask(self, owner: Owner, again: Callable[[], None]) -> None:
        """Ask the owner to hand it over, and poll the owner's record. A slow one is asked again."""
        root, theirs, now = self.state.root, owner.instance, clock.now()
        if now > self._asked.get(theirs.id, 0) + _ASK_AGAIN_SECONDS:
            self._asked[theirs.id], body = now, {"id": root.id, "name": root.name}
            message = Message(
                root_id=theirs.root_id, kind=PASS_OVER, instance_id=theirs.id, body=body
            )
            self.work.actions.calls.post([message])
        self.work.later(now + min(_RETRY_SECONDS, 0.05 + now - self._asked[theirs.id]), again)

    def _begin(
        self,
        instance: Instance,
        kind: ResourceType,
        former: Instance | None,
        again: Callable[[], None],
    ) -> None:
        """What a stack knew of the thing is taken as it is, unless that is bound to its token."""
        state, work = self.state, self.work
        work.progress.touch(instance.stack_id)
        if former:
            instance.attributes, instance.data = former.attributes, copied(former.data)
            instance.reference = former.reference
            state.remember(instance)
            if not self._is_bound_to_token(former):
                state.move(instance, ADOPT, COMPLETE)
                return again()
            instance.data = reveal(former.attributes if kind.virtual else {}) | instance.data
        work.when_idle(instance, again)
        return work.actions.start(instance, ADOPT, Method.ADOPT, work.actor)

    def _is_bound_to_token(self, former: Instance) -> bool:
        with self._context.runtime.database.reading() as tx:
            return former.id in (former.physical_id or "") or leases.holds_any(tx, former.id)

    def _check(
        self,
        node: ResourceNode,
        desired: Desired,
        kind: ResourceType,
        instance: Instance,
        again: Callable[[], None],
    ) -> None:
        """Ask again who has it, now that another that adopts it would see this one."""
        owner = self._owner(node, desired, instance.spec.adopt or instance.physical_id or "")

        def observed(call: Call) -> None:
            if isinstance(call.error, Retry):
                return self.work.later(clock.now() + _RETRY_SECONDS, again)
            if call.error:
                return self._fail(instance, self.work.actions.explain(instance, call, call.error))
            if isinstance(call.answer, Gone):
                afresh = "" if desired.adopt else ": the next update makes a new one"
                return self._fail(instance, f"it no longer exists{afresh}")
            if call.answer.pending:
                return self.work.later(clock.now() + _RETRY_SECONDS, again)
            return self._conclude(desired, instance, None if owner else call.answer, again)

        if owner and not owner.instance.spec.passed_to:
            self._fail(instance, owner.refusal[0] if owner.refusal else "its stack took it back")
        elif kind.virtual or not overrides(kind, Method.OBSERVE):
            self._conclude(desired, instance, None, again)
        else:
            self.work.when_idle(instance, lambda: None)  # so that the walk is not taken for stuck
            self.work.actions.observe(instance, observed)

    def _conclude(
        self, desired: Desired, instance: Instance, seen: Observed | None, again: Callable[[], None]
    ) -> None:
        """Without `seen`, its stored properties are the real ones."""
        if not instance.spec.deferred_policy:  # it has come back, and need only exist
            instances.set_unchecked(self.state, instance, False)
            return again()
        real, unread = as_found(desired, seen) if seen else (instance.applied.properties, [])
        promise, path = self.work.promise, self.state.path_of(instance)
        is_shown = promise is None or promise.covers(path, Harm.INTERRUPT)
        most = Harm.INTERRUPT if is_shown else Harm.NONE
        if why := objection(desired, step_after(desired, instance, real), most):
            return self._fail(instance, f"{why}: {HOW_TO_ADOPT}")
        if unread:
            names = ", ".join(unread)
            self.state.note(instance, f"these cannot be read, so the template is believed: {names}")
        instances.set_properties(self.state, instance, real)
        instances.set_unchecked(self.state, instance, False)
        return again()

    def _fail(self, instance: Instance, why: str) -> None:
        self.state.move(instance, ADOPT, FAILED, f"{instance.shown_id} cannot be adopted: {why}")
        self.work.fail(instance, ADOPT, instance.reason)


def prepare(tx: Transaction, state: State, goes_back_to: int | None) -> None:
    """Before an update or its plan: note what is let go by it, and what others have let go."""
    for instance in state.instances.values():
        if goes_back_to is not None and instance.spec.adopted_in > goes_back_to:
            instances.defer_policy(state, instance)
        if instance.spec.passed_to:
            instances.set_returned(state, instance, owners.has_let_go(tx, instance))


def confirm(state: State) -> None:
    """An update has succeeded, so what it has adopted is the stack's to delete."""
    for instance in state.instances.values():
        if instance.spec.deferred_policy and instance.current and instance.status != FAILED:
            instances.apply_deferred_policy(state, instance)


def pass_over(context: StackContext, instance: Instance, adopter: dict[str, str]) -> None:
    """In the pass of the stack that has it. Raises Failure."""
    if instance.spec.external:
        return
    if reluctance := owners.reluctance(context.state, instance):
        raise Failure(reluctance[0])
    with context.runtime.database.writing(leases.PASSED) as tx:
        leases.take(tx, leases.PASSED, instance.id, instance.id)
    instances.set_passed(context.state, instance, adopter["id"])
    context.state.note(instance, f"the stack {adopter['name']} manages it now", UPDATE, COMPLETE)
