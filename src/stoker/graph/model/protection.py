"""Which instances are protected. That is stored, so it outlasts the template that set it."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from stoker.graph.model.desired import RETAIN
from stoker.graph.model.stored import Stored, instances_in
from stoker.instance import Instance
from stoker.status import CREATE, DELETE, FAILED, INIT


def is_whole(instance: Instance) -> bool:
    """False if it was never completed, or if its delete has taken anything from it."""
    if instance.action == DELETE:
        return instance.status == FAILED and instance.execution.intact
    half_made = (instance.action, instance.status) == (CREATE, FAILED) and not instance.inner_id
    return instance.action != INIT and not half_made


def can_be_lost(instance: Instance) -> bool:
    living = instance.current and is_whole(instance) and not instance.observed.drift.gone
    return living and not (instance.spec.external or instance.group.spare)


def is_protected(instance: Instance, actor: str = "") -> bool:
    """`actor` is the operation that asks. The one that lifts the protection is still bound."""
    spec = instance.spec
    changed_it = actor and spec.protect_set_in == actor
    return (not spec.protect_restored if changed_it else spec.protect) and can_be_lost(instance)


def lost_with(stored: Stored, instance: Instance, actor: str = "") -> Iterator[Instance]:
    """The protected instances that deleting this one would delete: itself, those within it,
    or a volume that goes with it."""
    if instance.spec.deletion_policy == RETAIN:
        return
    if is_protected(instance, actor):
        yield instance
    elif instance.inner_id:
        for inner in instances_in(stored, instance.inner_id):
            yield from lost_with(stored, inner, actor)
    elif instance.spec.deleted_with and can_be_lost(instance):
        taken = filter(None, map(stored.by_reference, instance.spec.deleted_with))
        yield from (each for each in taken if is_protected(each, actor))


def spared(
    stored: Stored, going: Collection[Instance], actor: str = ""
) -> dict[Instance, Instance]:
    """Those of one stack's instances that must stay, each with the protected one that it is,
    holds or is needed by."""
    found = {i: first for i in going if (first := next(lost_with(stored, i, actor), None))}
    by_id, pending = {i.id: i for i in going} if found else {}, list(found)
    while pending:
        user = pending.pop()
        for needed in filter(None, map(by_id.get, user.spec.requires)):
            if needed not in found:
                found[needed] = found[user]
                pending.append(needed)
    return found
