"""Whether a group has an autoscaler, so that its template no longer sets its size."""

from __future__ import annotations

from stoker.graph.builder.edges import Written
from stoker.graph.model.nodes import ResourceNode
from stoker.graph.model.stored import Stored
from stoker.instance import Instance
from stoker.plugin import AutoscalerType


def is_autoscaled(group: ResourceNode, facade: Instance | None, stored: Stored) -> bool:
    """An autoscaler comes after its group, so it has not been evaluated yet.

    One beside the group is found by its `get_resource`. One that gets the group's id in another
    way counts once it is stored, unless it has been taken out of a template around the group.
    """
    if facade is None:
        return False
    readers = (each for each in group.dependents if isinstance(each, ResourceNode))
    beside = [n for n in readers if n.target and isinstance(n.target.core.kind, AutoscalerType)]
    with group.scope.early():
        if any(group.name in Written(each).refers_to("group") for each in beside):
            return True
    around = {each.scope.identity.id: each.scope.resources for each in group.lineage()}
    return any(
        scaler.name in around.get(scaler.stack_id, [scaler.name])
        for scaler in stored.autoscalers()
        if scaler.spec.scales == facade.inner_id
    )
