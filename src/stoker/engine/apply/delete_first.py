"""Deleting a resource before what takes its place is made, and what is tied to it before that."""

from __future__ import annotations

from collections.abc import Sequence

from stoker.engine.apply import holds, safeguards
from stoker.engine.apply.instances import Instances
from stoker.engine.apply.work import Then, Work
from stoker.graph.evaluation.results import GroupResult
from stoker.graph.model.desired import RETAIN, Desired
from stoker.graph.model.nodes import ResourceNode
from stoker.graph.model.protection import is_protected
from stoker.graph.planner.conflicts import Conflicts, occupied
from stoker.graph.planner.delete_first import replaced_with
from stoker.instance import Instance
from stoker.status import DELETE, FAILED, INIT


def makes_way(
    instances: Instances, conflicts: Conflicts, node: ResourceNode, desired: Desired, then: Then
) -> bool:
    """`replacement: delete_first`. True if the node must wait until `then`."""
    work, context = instances.work, instances.work.actions.context
    old = [i for i in instances.of(node) if i.action != INIT and not i.spec.external]
    if not old:
        return False
    if any(work.backs_off(each, then) for each in old):
        return True
    is_member = isinstance(node.scope.result, GroupResult)
    users = [
        user
        for each in (() if is_member else old)
        for user in replaced_with(work.state, context.catalog, each)
        if _may_go(work, user)
    ]
    if work.background:
        instances.new(node, desired)  # which carries the counts of repairs and failures on
    why = ", ".join(filter(None, ["making way for its replacement", holds.because(work, node)]))
    _delete(instances, conflicts, old, users, then, why)
    return True


def with_users(
    instances: Instances, conflicts: Conflicts, old: Sequence[Instance], then: Then, why: str
) -> None:
    """Delete what collides with a new resource. Nobody asked for this order, so no disk goes."""
    work, catalog = instances.work, instances.work.actions.context.catalog
    users = [
        user
        for each in old
        for user in replaced_with(work.state, catalog, each)
        if conflicts.holds_nothing(user) and _may_go(work, user)
    ]
    if not safeguards.refuses_to_delete(work, old, replacing=True):
        _delete(instances, conflicts, old, users, then, why)


def _delete(
    instances: Instances,
    conflicts: Conflicts,
    old: Sequence[Instance],
    users: Sequence[Instance],
    then: Then,
    why: str,
) -> None:
    """If any of it is bound to be refused, fail the operation and delete nothing."""
    work, state, going = instances.work, instances.state, [*old, *users]
    for each in () if work.background else old:
        for occupant in conflicts.occupants(each, going):
            if occupant.id in instances.deletions.marked and _is_spare(conflicts, occupant):
                going.append(occupant)
        if staying := conflicts.occupants(each, going):
            path, *paths = (".".join(state.path_of(one)) for one in (each, *staying))
            refusal = ": ".join(occupied(path, paths))
            state.note(each, refusal, DELETE, FAILED)
            return work.fail(each, DELETE, refusal)
    if not safeguards.refuses_to_delete(work, users, replacing=True):
        instances.deletions.delete([each.id for each in going], then, why)
    return None


def _is_spare(conflicts: Conflicts, leaving: Instance) -> bool:
    deleted = not leaving.spec.external and leaving.spec.deletion_policy != RETAIN
    return deleted and conflicts.holds_nothing(leaving)


def _may_go(work: Work, user: Instance) -> bool:
    """False for what a rollback or background work would hold. An update fails instead."""
    if work.background:
        allowed = work.actions.context.kind_of(user).expendable or user.spec.convergence.replace
        return allowed and not is_protected(user)
    return not work.goes_back or not is_protected(user, work.actor)
