"""Which stack manages a real thing, and whether that stack lets another adopt it."""

from __future__ import annotations

from typing import NamedTuple

from stoker.engine.state.stack import State
from stoker.graph.model.desired import RETAIN, Desired
from stoker.graph.model.stored import never_lived
from stoker.graph.model.target import Target
from stoker.graph.planner.adoption import is_unique, objection, step_after
from stoker.hot.values import reveal, same
from stoker.instance import Instance
from stoker.status import ADOPT, FAILED
from stoker.store import stacks
from stoker.store.records import Root, Stack
from stoker.store.transaction import Transaction


class Adopter(NamedTuple):
    project: str
    cloud: str
    root_id: str
    """It is empty in the plan of a create."""


class Owner(NamedTuple):
    instance: Instance
    stack: Stack
    """Its root stack."""
    refusal: tuple[str, str] | None
    """Why it does not pass over, with a hint."""


def find(
    tx: Transaction, adopter: Adopter, target: Target, physical_id: str, own: set[str]
) -> Owner | None:
    """One that refuses comes first. `own` are the ids of the adopting resource's instances."""
    found = []
    for instance in stacks.instances_showing(tx, physical_id):
        has_it = _manages(instance) or instance.spec.passed_to == (adopter.root_id or None)
        if instance.id in own or not (has_it and target.is_type(instance.implementation)):
            continue
        stack, root = tx.get(Stack, instance.root_id), tx.get(Root, instance.root_id)
        if stack is None or root is None or stack.deleted_at is not None:
            continue
        if is_unique(physical_id) or (stack.project, root.cloud) == adopter[:2]:
            found.append(Owner(instance, stack, _refusal(tx, adopter, instance, stack, root)))
    return min(found, key=lambda owner: owner.refusal is None, default=None)


def link_like(tx: Transaction, adopter: Adopter, desired: Desired) -> Instance | None:
    """The link that another stack has between the same ends, whose source passes over from it.

    No template can name a link, so it passes over with its source.
    """
    for source in stacks.instances_showing(tx, str(reveal(desired.link[0]))):
        stack = tx.get(Stack, source.root_id)
        if stack and stack.project == adopter.project and stack.id != adopter.root_id:
            for link in State.load(tx, stack.id).links_of(source):
                alike = link.current and desired.target.is_type(link.implementation)
                if alike and link.physical_id and same([*link.spec.link], [*desired.link]):
                    after = step_after(desired, link, link.applied.properties)
                    return None if objection(desired, after) else link
    return None


def has_let_go(tx: Transaction, passed: Instance) -> bool:
    """Whether no stack has what has passed over from this one. Its id may be another by now."""
    adopted = stacks.instances_of_root(tx, passed.spec.passed_to)
    holders = [each for each in adopted if each.spec.adopt == passed.physical_id]
    alike = stacks.instances_showing(tx, passed.physical_id or "")
    holders += [each for each in alike if each.implementation == passed.implementation]
    return not any(map(_manages, holders))


def reluctance(state: State, instance: Instance) -> tuple[str, str] | None:
    """Why a stack keeps one of its resources from another of its project, with a hint."""
    where = f"the stack {state.root.name} manages it, as {'.'.join(state.path_of(instance))}"
    specs = (each.spec for each in state.lineage(instance))
    source = state.by_reference(str(reveal(instance.spec.link[0]))) if instance.spec.link else None
    retained = any((spec.deferred_policy or spec.deletion_policy) == RETAIN for spec in specs)
    if not (retained or (source and source.spec.passed_to)):
        return where, "first give it `deletion_policy: Retain` there, and update that stack"
    if instance.execution.method or never_lived(instance):
        return f"{where}, and it is {instance.action}_{instance.status} there", "try again later"
    return None


def _manages(instance: Instance) -> bool:
    failed = (instance.action, instance.status) == (ADOPT, FAILED)
    return not (instance.spec.external or instance.inner_id or failed)


def _refusal(
    tx: Transaction, adopter: Adopter, instance: Instance, stack: Stack, root: Root
) -> tuple[str, str] | None:
    if stack.project != adopter.project:
        return "a stack of another project manages it", "to use it only, write external_id"
    if instance.spec.passed_to:
        return None
    if root.cloud != adopter.cloud:
        return f"the stack {stack.name} manages it, on the cloud {root.cloud}", "use that cloud"
    state = State.load(tx, stack.id)
    if stack.id == adopter.root_id:
        path = ".".join(state.path_of(instance))
        return f"this stack has it already, as {path}", "to rename it, add an entry to `moved`"
    return reluctance(state, instance)
