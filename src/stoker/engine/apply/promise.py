"""Which steps an operation's plan must have shown. It is asked at the request and at each step."""

from __future__ import annotations

from collections.abc import Iterator

from stoker.engine.state.stack import State
from stoker.graph.model.desired import RETAIN
from stoker.graph.model.protection import is_whole
from stoker.graph.model.stored import TEMPLATE, instances_in
from stoker.graph.planner.forecast import can_resize
from stoker.graph.planner.harm import Harm
from stoker.graph.planner.promise import Promise
from stoker.instance import Instance
from stoker.plugin import ResourceType
from stoker.plugin.catalog import Catalog, PluginError


def unshown(
    promise: Promise,
    state: State,
    catalog: Catalog,
    instance: Instance,
    harm: Harm,
    actor: str = "",
) -> Iterator[Instance]:
    """Those that this harm would hit, in or under the instance, with no plan to allow it."""
    if not harm or promise.covers(state.path_of(instance), harm):
        return
    if harm is Harm.DELETE and (instance.spec.deletion_policy == RETAIN or instance.spec.external):
        return
    if any(_is_settled(state, each, actor) for each in state.lineage(instance)):
        return
    if (harm is Harm.DELETE and _is_scaled_member(state, catalog, instance)) or (
        not instance.inner_id and not _follows_unasked(catalog, instance)
    ):
        yield instance
    elif instance.inner_id and harm >= Harm.REPLACE:
        for inner in instances_in(state, instance.inner_id):
            yield from unshown(promise, state, catalog, inner, Harm.DELETE, actor)


def _is_settled(state: State, instance: Instance, actor: str) -> bool:
    """Whether it needs no plan: it has been replaced or scaled in already, is a link, or is new."""
    facade = state.facade_of(state.stacks[instance.stack_id])
    if not instance.current or instance.spec.link or (actor and instance.operation_id == actor):
        return True
    half_made = not instance.inner_id and not is_whole(instance)
    return half_made or bool(facade and instance.name in facade.group.dismissed)


def _follows_unasked(catalog: Catalog, instance: Instance) -> bool:
    """Whether background work would replace it anyway, as it does a config when a group scales."""
    kind = _kind(catalog, instance)
    return bool(kind and kind.expendable and (kind.virtual or instance.spec.convergence.propagate))


def _is_scaled_member(state: State, catalog: Catalog, instance: Instance) -> bool:
    facade = state.facade_of(state.stacks[instance.stack_id])
    return can_resize(_kind(catalog, facade) if facade else None)


def _kind(catalog: Catalog, instance: Instance) -> ResourceType | None:
    try:
        return None if instance.implementation == TEMPLATE else catalog.get(instance.implementation)
    except PluginError:
        return None
