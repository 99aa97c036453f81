"""Carrying out the step for one resource that is not a nested stack or a group."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from stoker.engine.actions import results
from stoker.engine.apply import adoption, delete_first, holds, hooks
from stoker.engine.apply.displacement import Displacement
from stoker.engine.apply.instances import Instances, aim, set_adopt, set_properties
from stoker.engine.apply.work import Work
from stoker.engine.runtime.answers import copied
from stoker.engine.runtime.calls import Call
from stoker.engine.state import drift
from stoker.graph.builder.walk import Graph
from stoker.graph.evaluation.results import BeforeAndAfterResult, PlainResult
from stoker.graph.model.desired import Desired
from stoker.graph.model.nodes import ResourceNode, Result
from stoker.graph.model.stored import is_dead
from stoker.graph.planner.choice import choose, collides, mending_method
from stoker.graph.planner.conflicts import Conflicts
from stoker.graph.planner.secret_attributes import mark_attributes
from stoker.graph.planner.steps import Action, Occasion, Step, harms
from stoker.hot.values import paths_to_secrets, reveal
from stoker.instance import Instance, Trigger, TriggerKind
from stoker.plugin import Observed, ResourceType
from stoker.plugin.resource import overrides
from stoker.plugin.schema import build
from stoker.status import ADOPT, CHECK, COMPLETE, CREATE, DELETE, FAILED, INIT, UPDATE, Method

_ACTIONS = {Method.CREATE: CREATE, Method.ADOPT: ADOPT, Method.OBSERVE: CHECK}


class Resources:
    def __init__(
        self,
        work: Work,
        graph: Graph,
        instances: Instances,
        node_of: Callable[[Instance], ResourceNode | None],
    ) -> None:
        self.work, self.state, self.graph, self.instances = work, work.state, graph, instances
        self._conflicts = Conflicts(self.state, graph.catalog, self.state.root.id)
        self.displacement = Displacement(instances, graph, self._conflicts, node_of)
        self.refreshed: set[tuple[str, ...]] = set()
        """Resources that must stop keeping values from before their group was founded."""
        self._any_unfounded = False
        self._fetched: set[Instance] = set()

    def carry_out(
        self, node: ResourceNode, desired: Desired, kind: ResourceType, step: Step
    ) -> None:
        chosen = step.instance
        if step.action is Action.USE:
            return self._use(node, desired, chosen)
        if chosen and chosen.execution.method in (Method.REPAIR, Method.RESTART, Method.OBSERVE):
            return self.retry_when_idle(node, chosen)
        if chosen and step.mends:
            self._count_repair(desired, chosen)
            drift.set_mended(self.state, chosen, True)
            return self._act(node, chosen, mending_method(chosen), "mending it in place")
        if chosen is None or step.action is Action.REPLACE:
            return self._create(node, desired, step, chosen)
        return self._keep_or_update(node, desired, kind, step, chosen)

    def calls_off_delete(
        self, node: ResourceNode, desired: Desired, leaving: Instance, occasion: Occasion
    ) -> bool:
        """Keep a resource that is wanted again, if its delete has lost nothing and it fits."""
        if not (leaving.execution.revocable and leaving.execution.intact):
            return False
        kept = dataclasses.replace(leaving, action=UPDATE, status=COMPLETE)
        if choose(desired, [kept], occasion)[1].action not in (Action.KEEP, Action.UPDATE):
            return False
        self.instances.claim(node, desired, leaving)
        self._act(node, leaving, Method.RESTORE, "it is wanted again, so its delete is called off")
        return True

    def retry_when_idle(self, node: ResourceNode, instance: Instance) -> None:
        self.work.when_idle(instance, lambda: self.graph.flow.again(node))

    def pauses(self, node: ResourceNode, desired: Desired, instance: Instance, hook: str) -> bool:
        return hooks.pauses(self.work, instance, hook, desired, lambda: self.graph.flow.again(node))

    def deletes_first(self, node: ResourceNode, desired: Desired, old: Instance | None) -> bool:
        """True if the node must wait for what it replaces to be deleted."""
        if old and desired.lifecycle.delete_first:
            self._count_repair(desired, old)
        return desired.lifecycle.delete_first and delete_first.makes_way(
            self.instances, self._conflicts, node, desired, lambda: self.graph.flow.again(node)
        )

    def _use(self, node: ResourceNode, desired: Desired, chosen: Instance | None) -> None:
        instance = chosen or self.instances.new(node, desired)
        instance.physical_id = desired.external_id
        instance.shown_id = self.state.safe(desired.external_id)
        self.instances.claim(node, desired, instance)
        self._act(node, instance, Method.OBSERVE)

    def _create(
        self, node: ResourceNode, desired: Desired, step: Step, old: Instance | None
    ) -> None:
        if config := self._from_before_founding(node):
            self.refreshed.add(config.path)
            return self.graph.flow.undo(config, Trigger(TriggerKind.READER_RECREATED))
        if old and desired.adopt:  # the old one may go first, and must not be adopted again
            set_adopt(self.state, self.instances.placeholder(node), desired.adopt)
            self.state.make_current(old)
        if hooks.has(desired, "pre-create"):
            waiting = self.instances.placeholder(node)
            if old:
                self.state.make_current(old)  # which stays the resource until the hook is cleared
            if self.pauses(node, desired, waiting, "pre-create"):
                return None
        if old and is_dead(old) and self._unlinks(node, old, "is broken"):
            return None
        if self.deletes_first(node, desired, old) or not self._make_room(node, desired, None):
            return None
        if self.displacement.waits(node, desired):
            return None
        if old:
            self._count_repair(desired, old)
        instance = self.instances.new(node, desired)
        self.instances.claim(node, desired, instance)
        hooks.owe_create(self.state, instance, desired)
        if self.work.adopts:
            if adoption.take_over(self.work, node.path, instance):
                self._act(node, instance, Method.ADOPT)
            return None
        changed = ", ".join(cause.name for cause in step.causes)
        why = step.reason or (changed and f"{changed} changed")
        said = self.work.background and why in holds.trigger_of(node).detail
        since = "" if said else f", since {why}"
        self._act(node, instance, Method.CREATE, why and f"a replacement{since}")
        return None if old else self._settle_if_made(node, desired, instance)

    def _settle_if_made(self, node: ResourceNode, desired: Desired, instance: Instance) -> None:
        """A virtual resource is made at once, and deciding about it again would only cost time."""
        kind = desired.target.kind
        if kind and instance.status == COMPLETE and not (instance.hooks.owed or desired.former):
            self.work.waiters[instance.id].pop()
            self.graph.settle(node, self._result(node, desired, kind, instance))

    def _keep_or_update(
        self,
        node: ResourceNode,
        desired: Desired,
        kind: ResourceType,
        step: Step,
        instance: Instance,
    ) -> None:
        if not self._make_room(node, desired, instance):
            return None
        self.instances.claim(node, desired, instance)
        changes = step.action is Action.UPDATE
        if instance.execution.method == Method.CREATE and changes and kind.virtual:
            aim(self.state, instance, desired)  # nothing real has been made from the old properties
            self.work.actions.wake(instance)
        updating = changes and instance.execution.method == Method.UPDATE
        overtakes = updating and self._differs(instance, desired)
        if overtakes and self.work.actions.is_uninterruptible(instance):
            self.work.actions.abandon(instance, "a newer update has come")
            return self.retry_when_idle(node, instance)
        if instance.execution.method and not overtakes:
            return self.retry_when_idle(node, instance)
        if (changes or instance.execution.released) and self.displacement.waits(node, desired):
            return None
        if instance.execution.released:
            return self._act(node, instance, Method.RESTORE, "taking back what it gave up")
        if step.resumes:
            self._count_repair(desired, instance)
            return self._act(node, instance, Method.RESUME, "starting it again")
        if changes and harms(step) and self._unlinks(node, instance, "is to be interrupted"):
            return None
        if changes:
            self._count_repair(desired, instance)
            previous = dict(step.old or instance.applied.properties)
            hooks.owe_update(self.state, instance, desired)
            aim(self.state, instance, desired)
            changed = ", ".join(cause.name for cause in step.causes)
            return self._act(
                node, instance, Method.UPDATE, changed and f"{changed} changed", previous
            )
        if instance.hooks.owed and self.pauses(node, desired, instance, instance.hooks.owed):
            return None
        hooks.settle(self.state, instance)
        if instance.unfetched and instance not in self._fetched and overrides(kind, Method.OBSERVE):
            return self._fetch(node, instance)
        if desired.external_id is None and instance.applied.properties != desired.properties:
            set_properties(
                self.state, instance, desired.properties
            )  # the same values, with other marks
            plain = reveal(instance.attributes)
            told = [] if kind.virtual else paths_to_secrets(instance.attributes)
            instance.attributes = mark_attributes(kind, instance.applied.properties, plain, told)
            self.state.save(instance)
        return self.graph.settle(node, self._result(node, desired, kind, instance))

    def _fetch(self, node: ResourceNode, instance: Instance) -> None:
        """Get the costly attributes that were not read when it was last changed."""

        def finished(call: Call) -> None:
            if call.error:  # a check tries again, or says why it cannot
                self.work.actions.start(instance, CHECK, Method.OBSERVE, self.work.actor)
            elif isinstance(call.answer, Observed):
                found = {k: v for k, v in call.answer.attributes.items() if k in instance.unfetched}
                results.store_attributes(self.state, instance, call, copied(found))

        self._fetched.add(instance)
        self.retry_when_idle(node, instance)
        self.work.actions.observe(instance, finished)

    def _differs(self, instance: Instance, desired: Desired) -> bool:
        """Whether what is desired differs from what its running update aims for."""
        return bool(
            reveal(list(instance.applied)) != reveal([desired.properties, desired.metadata])
        )

    def _result(
        self, node: ResourceNode, desired: Desired, kind: ResourceType, instance: Instance
    ) -> Result:
        reference = instance.reference or node.name
        result = PlainResult(node.name, kind, reference, instance.attributes)
        node.unfounded = node.desired is not desired
        self._any_unfounded |= node.unfounded
        if node.desired and node.unfounded and kind.virtual and overrides(kind, "predict"):
            properties = node.desired.properties
            now = mark_attributes(
                kind, properties, kind.predict(build(kind.Properties, properties))
            )
            return BeforeAndAfterResult(
                self.graph.reading, PlainResult(node.name, kind, reference, now), result
            )
        return result

    def _from_before_founding(self, node: ResourceNode) -> ResourceNode | None:
        """Find a config that it reads which would tell a new server to found its cluster again."""
        pending, seen = list(reversed(node.needs)) if self._any_unfounded else [], set()
        while pending:
            need = pending.pop()
            kind = need.target.kind if need.target and need not in seen else None
            if kind and kind.virtual and kind.expendable and not kind.leaves_first and need.done:
                if need.unfounded and need.path not in self.refreshed:
                    return need
                seen.add(need)
                pending += reversed(need.needs)
        return None

    def _count_repair(self, desired: Desired, instance: Instance) -> None:
        """Another try of one that has failed is no new repair, and has its own back-off."""
        again = instance.blocked.failures
        if self.work.background and holds.is_repair(desired, instance) and not again:
            drift.count_repair(self.state, instance)

    def _make_room(self, node: ResourceNode, desired: Desired, chosen: Instance | None) -> bool:
        """Release or delete the instances that collide with it. False if it must wait for that."""
        for other in self.instances.of(node):
            if other is chosen or other.action == INIT or other.inner_id:
                continue
            if other.execution.method in (Method.CREATE, Method.UPDATE):
                self.work.actions.abandon(other, "it is being replaced")
            if self._goes_first(other, chosen):
                self.retry_when_idle(node, other)
                return False
            half_made = (other.action, other.status) == (CREATE, FAILED)
            piles_up = half_made and self.work.background and chosen is None
            made_way = other.execution.released and other.status == COMPLETE
            if not piles_up and (made_way or not collides(desired, other)):
                continue
            kind = self.work.actions.context.kind_of(other)
            unusable = half_made or other.action == DELETE
            if self.work.backs_off(other, lambda: self.graph.flow.again(node)):
                return False
            if piles_up:
                self.instances.new(node, desired)  # which carries the count of failures on
            if other.execution.method is not None:
                self.retry_when_idle(node, other)
            elif unusable or (self.work.background and not overrides(kind, Method.RELEASE)):
                self.instances.deletions.delete([other.id], lambda: self.graph.flow.again(node))
            elif not overrides(kind, Method.RELEASE):
                again = functools.partial(self.graph.flow.again, node)
                why = "making way for its replacement"
                delete_first.with_users(self.instances, self._conflicts, [other], again, why)
            elif not self._unlinks(node, other, "makes way for its replacement"):
                self._act(node, other, Method.RELEASE, "making way for its replacement")
            return False
        return True

    def _goes_first(self, other: Instance, chosen: Instance | None) -> bool:
        """Whether another instance's action must end first, since it may act on the same thing.

        A service may go by names, and a delete that ended after the new create would undo it.
        """
        deleting = chosen is None and other.execution.method == Method.DELETE
        if deleting and (other.current or not self.work.background):  # no clean-up delays a repair
            return True
        return self.work.actions.is_uninterruptible(other)

    def _unlinks(self, node: ResourceNode, end: Instance, why: str) -> bool:
        """True if the node must wait until an instance's links are undone."""
        why = f"because {'.'.join(node.path)} {why}"
        return self.instances.deletions.unlinks(end, lambda: self.graph.flow.again(node), why)

    def _act(
        self,
        node: ResourceNode,
        instance: Instance,
        method: Method,
        reason: str = "",
        previous: dict[str, Any] | None = None,
    ) -> None:
        work, action = self.work, _ACTIONS.get(method, UPDATE)
        self.retry_when_idle(node, instance)
        reason = ", ".join(filter(None, [reason, why := holds.because(work, node)]))
        work.progress.touch(instance.stack_id, why)
        hooks.rearm(work, instance)
        work.actions.start(instance, action, method, work.actor, reason, previous)
