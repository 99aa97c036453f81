"""What a plan learns from other stacks: who has a thing to adopt, and the outputs that it reads."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from stoker.engine.runtime.process import Runtime
from stoker.engine.service.probes import Probe
from stoker.engine.state import owners, readers
from stoker.engine.state.owners import Adopter
from stoker.graph.builder.outputs_read import EVERY, outputs_read
from stoker.graph.model.blueprint import Blueprint
from stoker.graph.model.desired import Desired
from stoker.graph.model.nodes import ResourceNode
from stoker.graph.planner.adoption import HOW_TO_ADOPT, as_found, objection, step_after
from stoker.graph.planner.plan import Advice
from stoker.graph.planner.safeguards import OTHER_STACK
from stoker.graph.planner.steps import Action, Step
from stoker.hot.diagnostics import Diagnostic, Place, soften
from stoker.hot.values import UNKNOWN, reveal, same, unwrap
from stoker.instance import Instance
from stoker.plugin import Gone
from stoker.plugin.builtin.stack_outputs import NAME, OUTPUTS
from stoker.plugin.remote import Login
from stoker.store.records import Stack


class OtherStacks:
    def __init__(
        self, runtime: Runtime, adopter: Adopter, blueprint: Blueprint, login: Login | None
    ) -> None:
        self._database, self._adopter, self._blueprint = runtime.database, adopter, blueprint
        self._probe = Probe(runtime, adopter, login)
        self._adopted: dict[tuple[str, str], tuple[str, ...]] = {}

    def advise(
        self, node: ResourceNode, desired: Desired, step: Step, instances: Sequence[Instance]
    ) -> Advice:
        current = step.instance
        if step.action is Action.ADOPT and type(desired.adopt) is str:
            return self._adoption(node, desired, step, {each.id for each in instances})
        if step.action is Action.CREATE and desired.link and self._takes_link_along(desired):
            return Advice(Step(Action.ADOPT, reason="it passes over with its source"))
        if current and current.spec.passed_to and not desired.link and step.action is Action.KEEP:
            with self._database.reading() as tx:
                stack = tx.get(Stack, current.spec.passed_to)
            by = f"the stack {stack.name}" if stack else "another stack"
            message = f"{by} has adopted {node.name}, so this one no longer changes or deletes it"
            return _diagnosed(step, node, message, "remove it from this template", warning=True)
        ignored = type(desired.adopt) is str and current and not current.spec.external
        if ignored and current and desired.adopt not in (current.spec.adopt, current.physical_id):
            message = f"{node.name} exists already, so its `adopt` has no effect"
            return _diagnosed(step, node, message, "adopt it under another name", warning=True)
        if desired.target.implementation == NAME and desired.external_id is None:
            return self._reading(node, desired, step)
        return Advice(step)

    def _takes_link_along(self, desired: Desired) -> bool:
        if not any(same(key, desired.link[0]) for _, key in self._adopted):
            return False
        with self._database.reading() as tx:
            return owners.link_like(tx, self._adopter, desired) is not None

    def _adoption(self, node: ResourceNode, desired: Desired, step: Step, own: set[str]) -> Advice:
        place, cannot = _adopt_place(node), f"{node.name} cannot be adopted"
        first = self._adopted.setdefault((desired.target.implementation, desired.adopt), node.path)
        if first != node.path:
            return _diagnosed(
                step, node, f"{cannot}: {'.'.join(first)} adopts the same", None, place
            )
        with self._database.reading() as tx:
            owner = owners.find(tx, self._adopter, desired.target, desired.adopt, own)
        if owner and owner.refusal:
            return _diagnosed(step, node, f"{cannot}: {owner.refusal[0]}", owner.refusal[1], place)
        attributes: Mapping[str, Any] | None = None
        if owner:
            reason = f"it passes over from the stack {owner.stack.name}"
            after = step_after(desired, owner.instance, owner.instance.applied.properties)
            attributes = None if after.causes else owner.instance.attributes
        elif probed := self._probe.observe(node.name, desired):
            instance, seen = probed
            if isinstance(seen, Gone):
                message = f"{cannot}: there is no {desired.target.implementation} with this id"
                return _diagnosed(step, node, message, "give its id, and not its name", place)
            reason, after = "", step_after(desired, instance, as_found(desired, seen)[0])
        else:
            reason = "it is then compared with the real thing, and updated if it differs"
            return Advice(dataclasses.replace(step, reason=reason))
        if why := objection(desired, after):
            return _diagnosed(step, node, f"{cannot}: {why}", HOW_TO_ADOPT, place)
        return Advice(dataclasses.replace(step, causes=after.causes, reason=reason), attributes)

    def _reading(self, node: ResourceNode, desired: Desired, step: Step) -> Advice:
        source, kept = reveal(desired.properties.get("stack")), step.action is Action.KEEP
        if type(source) is not str:
            return Advice(step)
        last = unwrap(step.instance.attributes.get(OUTPUTS)) if kept and step.instance else None
        used, (project, _, root_id) = outputs_read(node, self._blueprint), self._adopter
        with self._database.reading() as tx:
            stack, found = readers.look(
                tx, readers.Wish(project, root_id, source, used, last or {})
            )
        outputs = next((each for each in (found.outputs, last) if each is not None), UNKNOWN)
        advice = Advice(step, {OUTPUTS: outputs})
        if not found.fault:
            return advice
        stands = kept and (
            stack is None or {*used} <= {*(last or ()), *(found.outputs or ()), EVERY}
        )
        message = found.fault + ", so what was last read stands" * stands
        place = node.definition.properties_place.at("stack")
        noted = _diagnosed(step, node, message, found.hint, place, warning=stands)
        return advice._replace(problems=noted.problems)


def _adopt_place(node: ResourceNode) -> Place:
    """A wrapper hands its `adopt` to what it wraps."""
    written = next((each for each in node.lineage() if each.definition.has_adopt), node)
    return written.definition.place.at("adopt")


def _diagnosed(
    step: Step,
    node: ResourceNode,
    message: str,
    hint: str | None,
    place: Place | None = None,
    *,
    warning: bool = False,
) -> Advice:
    place = place or node.definition.place.key()
    found = Diagnostic(message, place, hint, kind=OTHER_STACK, within=node.path)
    return Advice(step, None, [soften(found) if warning or not node.certain else found])
