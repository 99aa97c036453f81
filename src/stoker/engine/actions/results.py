"""Storing what a type has said of its resource: its id, its attributes and its own data."""

from __future__ import annotations

from typing import Any

from stoker.engine.runtime.answers import copied
from stoker.engine.runtime.calls import Call
from stoker.engine.state.stack import State
from stoker.graph.planner.secret_attributes import mark_attributes
from stoker.hot.values import marks, reveal
from stoker.instance import Applied, Instance, Spec
from stoker.plugin import Failure, Observed, Ready, ResourceType
from stoker.plugin.schema import rules
from stoker.status import CREATE, Method


def store(state: State, instance: Instance, call: Call) -> dict[str, Any]:
    """Store what a call did to its context, however it ended. Returns the action's progress."""
    context, progress, attributes = call.context, instance.execution.progress, {}
    if context.id is not None and str(context.id) != instance.physical_id:
        instance.physical_id = str(context.id)
        secret = marks(instance.applied.properties).secret
        instance.shown_id = state.safe(instance.physical_id, instance if secret else None)
    try:
        instance.data, instance.metadata = copied(context.data), copied(context.metadata)
        progress = copied(context.progress)
        if isinstance(call.answer, Ready | Observed) and call.answer.attributes:
            attributes = copied(dict(call.answer.attributes))
    except (TypeError, ValueError, RuntimeError) as error:
        call.error = call.error or Failure(f"the type gave what cannot be stored: {error}")
    store_attributes(state, instance, call, attributes)
    return progress


def store_attributes(state: State, instance: Instance, call: Call, found: dict[str, Any]) -> None:
    """Merge attributes over the stored ones, and derive the reference again."""
    if found:
        properties, secrets = instance.applied.properties, call.answer.secrets
        marked = mark_attributes(call.kind, properties, found, secrets)
        instance.attributes = instance.attributes | marked
    name = call.kind.reference
    instance.reference = instance.attributes.get(name) if name else instance.physical_id
    if not name and instance.shown_id != (instance.physical_id or ""):
        instance.reference = state.scrubber.mark(instance.reference)
    state.remember(instance)
    state.save(instance)


def set_aside(state: State, instance: Instance, call: Call) -> Instance | None:
    """Keep what an update has replaced, for the clean-up to delete or a rollback to use."""
    may_replace = call.method == Method.UPDATE and call.kind.update_may_replace
    if not may_replace or call.context.id is None or str(call.context.id) == instance.physical_id:
        return None
    spec, applied = instance.spec, instance.applied
    kept = ("implementation", "operation_id", "physical_id", "shown_id", "reference")
    replaced = state.add(
        instance.stack_id,
        instance.name,
        instance.type,
        current=False,
        action=CREATE,
        spec=Spec(
            deletion_policy="Retain" if spec.protect else spec.deletion_policy,
            requires=spec.requires,
            once_required=spec.once_required,
            by_operator=spec.by_operator,
        ),
        applied=Applied(instance.execution.previous or applied.properties, applied.metadata),
        **{name: getattr(instance, name) for name in (*kept, "metadata", "attributes")},
    )
    instance.attributes = {}
    return replaced


def with_same_id(state: State, instance: Instance, kind: ResourceType) -> list[Instance]:
    """The resource's other instances that stand for the same real thing.

    A service that goes by names gives an id again, as when a change of name is changed back.
    """
    fixed = [name for name, rule in rules(kind.Properties).items() if rule.replaces]

    def identity(of: Instance) -> list[Any]:
        where = [reveal(of.applied.properties.get(name)) for name in fixed]
        return [of.implementation, of.physical_id, where]

    others = (i for i in state.members(instance.stack_id)[instance.name] if i is not instance)
    return [i for i in others if not i.spec.external and identity(i) == identity(instance)]
