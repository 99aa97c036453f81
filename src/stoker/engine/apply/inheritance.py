"""Adopting a stack just as Heat has left it, with what has failed, is outdated or has gone.

An operator's import gives each resource's entry in the adopt data these further keys:

    action, status, reason   its state in Heat
    created_at
    properties               what Heat last applied to it
    outdated                 whether a failed update has yet to reach it
    attributes               values that guests and alarms hold, and so must stay
    user                     the `id` and `project` of its stack user, and its `agent`'s settings
    deployment, config       what its server has been told to run
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

from stoker.engine.actions import inherited
from stoker.engine.actions.services import CONFIG, DEPLOYMENT
from stoker.engine.apply import adoption
from stoker.engine.apply.instances import Instances
from stoker.engine.apply.work import Work
from stoker.engine.runtime import clock
from stoker.graph.builder.walk import Graph
from stoker.graph.evaluation.stored_results import StoredResult
from stoker.graph.model.desired import Desired
from stoker.graph.model.nodes import ResourceNode
from stoker.graph.planner.secret_attributes import mark_attributes
from stoker.hot.properties import check_properties
from stoker.hot.values import reveal, same
from stoker.instance import Instance
from stoker.plugin import ResourceType
from stoker.plugin.schema import rules
from stoker.status import ADOPT, CHECK, FAILED, INIT, Action, Method, Status
from stoker.store.records import Document


class Inheritance:
    def __init__(self, work: Work, graph: Graph, instances: Instances) -> None:
        self.work, self.state, self.graph, self.instances = work, work.state, graph, instances
        self._refusals: dict[Instance, str] = {}

    def takes(self, node: ResourceNode) -> bool:
        """False if the node is left to the usual steps: a nested stack, or one that must fail."""
        entry, desired = adoption.entry_of(self.work, node.path), node.desired
        if not entry and adoption.entry_of(self.work, ()).get("unfinished"):
            self._leave(node, self.instances.placeholder(node))
            return True
        kind = desired.target.kind if desired else None
        if desired and desired.is_scope and entry and "resources" not in entry:
            why = "its stack is not in Heat's database: it may be in another region or project"
            self.work.fail(self.instances.placeholder(node), ADOPT, why)
            return True
        if not (entry and desired and kind) or desired.is_scope:
            return False
        current = self.state.current(node.scope.identity.id, node.name)
        if current is None or current.action == INIT:
            return desired.external_id is None and self._adopt(node, desired, kind, entry)
        if current.execution.method or self.work.actions.calling(current):
            self.work.when_idle(current, lambda: self.graph.flow.again(node))
        elif (current.action, current.status) == (ADOPT, FAILED):
            self._refusals[current] = current.reason
            self._act(node, current, CHECK, Method.OBSERVE)  # which alone can say that it is gone
        elif current.observed.drift.gone:
            self._leave(node, current)
        elif current.action == CHECK and not current.spec.external:
            self.work.fail(current, ADOPT, self._refusals.get(current, "it cannot be taken over"))
        else:
            self._keep_attributes(current, kind, entry)
            self._leave(node, current)
        return True

    def _adopt(
        self, node: ResourceNode, desired: Desired, kind: ResourceType, entry: Mapping[str, Any]
    ) -> bool:
        wrong = any(problem.severity == "error" for problem in node.problems)
        if wrong or entry.get("outdated"):
            if (applied := self._last_applied(desired, kind, entry)) is None:
                if not wrong:
                    why = "an update has not reached it, and its earlier properties cannot be read"
                    self.work.fail(self.instances.placeholder(node), ADOPT, why)
                return not wrong
            desired = dataclasses.replace(desired, properties=applied, faulty=False)
        instance = self.instances.new(node, desired)
        self.instances.claim(node, desired, instance)
        if adoption.take_over(self.work, node.path, instance):
            self._keep_documents(instance, entry)
            self._act(node, instance, ADOPT, Method.ADOPT)
        return True

    def _last_applied(
        self, desired: Desired, kind: ResourceType, entry: Mapping[str, Any]
    ) -> dict[str, Any] | None:
        """An update then changes just what Heat's had not. Equal values keep their secret marks."""
        if kind.any_property or type(given := entry.get("properties")) is not dict:
            return {} if kind.any_property else None
        values, mistakes = check_properties(rules(kind.Properties), given, "")
        now, secret = desired.properties, self.state.scrubber.mark
        kept = {
            k: now[k] if same(reveal(now.get(k)), v) and k in now else secret(v)
            for k, v in values.items()
        }
        return None if mistakes else kept

    def _keep_documents(self, instance: Instance, entry: Mapping[str, Any]) -> None:
        stack, made = self.state.stacks[instance.stack_id], []
        if user := entry.get("user"):
            where = stack.id, stack.name, instance.name
            known = inherited.StackUser(instance.id, user["project"], *where, user.get("agent"))
            made.append(inherited.user_document(user["id"], known))
        if deployment := entry.get("deployment"):
            made.append(software(stack.project, CONFIG, deployment["config_id"], entry["config"]))
            made.append(software(stack.project, DEPLOYMENT, instance.id, deployment))
        self.state.batch.documents |= {each.id: each for each in made}

    def _keep_attributes(
        self, instance: Instance, kind: ResourceType, entry: Mapping[str, Any]
    ) -> None:
        if kept := {k: v for k, v in entry.get("attributes", {}).items() if k in kind.attributes}:
            marked = instance.attributes | mark_attributes(kind, instance.applied.properties, kept)
            reference = marked[kind.reference] if kind.reference else instance.reference
            self.state.assign(instance, attributes=marked, reference=reference)
            self.state.remember(instance)

    def _act(self, node: ResourceNode, instance: Instance, action: Action, method: Method) -> None:
        self.work.when_idle(instance, lambda: self.graph.flow.again(node))
        self.work.actions.start(instance, action, method, self.work.actor)

    def _leave(self, node: ResourceNode, instance: Instance) -> None:
        node.instance_id = instance.id
        self.graph.freeze(node, StoredResult(instance, self.state, self.graph.catalog))


def software(project: str, kind: str, key: str, body: Mapping[str, Any]) -> Document:
    """A software config or deployment, as Heat had it."""
    subject = body.get("server_id", "")
    return Document(
        id=key, project=project, kind=kind, subject=subject, created_at=clock.now(), body=dict(body)
    )


def restore_states(work: Work) -> None:
    """Give the stack and all in it their states from Heat, which its clients go by."""
    state = work.state
    for instance in state.instances.values():
        entry = adoption.entry_of(work, state.path_of(instance))
        if entry and not instance.observed.drift.gone:
            state.assign(instance, **_state_in(entry, work))
    for stack in state.stacks.values():
        if (own := adoption.entry_of(work, stack.path).get("stack")) and stack is not state.root:
            state.assign(stack, **_state_in(own, work))
    own = _state_in(adoption.entry_of(work, ())["stack"], work)
    state.assign(state.root, action=own["action"], created_at=own["created_at"])
    if own["status"] == FAILED:
        work.operation.rollback, work.failure = False, own["reason"] or "It had failed in Heat"


def _state_in(entry: Mapping[str, Any], work: Work) -> dict[str, Any]:
    return {
        "action": Action(entry["action"]),
        "status": Status(entry["status"]),
        "reason": work.state.safe(entry["reason"]),
        "created_at": entry["created_at"],
    }
