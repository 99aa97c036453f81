"""`replacement: delete_first`: the old resource goes before its replacement is made."""

from __future__ import annotations

from stoker.engine.apply import holds, safeguards
from stoker.engine.apply.instances import Instances
from stoker.engine.apply.work import Then, Work
from stoker.graph.evaluation.results import GroupResult
from stoker.graph.model.desired import Desired
from stoker.graph.model.nodes import ResourceNode
from stoker.graph.model.protection import is_protected
from stoker.graph.planner.delete_first import replaced_with
from stoker.instance import Instance
from stoker.status import INIT, ROLLBACK


def makes_way(instances: Instances, node: ResourceNode, desired: Desired, then: Then) -> bool:
    """Delete what a new instance is to replace. True if the node must wait until `then`."""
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
    if not safeguards.refuses_to_delete(work, users, replacing=True):
        if work.background:
            instances.new(node, desired)  # which carries the counts of repairs and failures on
        why = ", ".join(filter(None, ["making way for its replacement", holds.because(work, node)]))
        instances.deletions.delete([each.id for each in (*old, *users)], then, why)
    return True


def _may_go(work: Work, user: Instance) -> bool:
    """False for what a rollback or background work would hold. An update fails instead."""
    if work.background:
        allowed = work.actions.context.kind_of(user).expendable or user.spec.convergence.replace
        return allowed and not is_protected(user)
    return work.operation.action != ROLLBACK or not is_protected(user, work.actor)
