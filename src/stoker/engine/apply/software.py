"""What a rollout must know of the software on its servers: the types that have `runs_on`."""

from __future__ import annotations

from stoker.engine.actions.context import StackContext
from stoker.engine.apply.links import waiting_for
from stoker.engine.apply.monitors import host_of
from stoker.engine.state.stack import State
from stoker.graph.model.desired import Desired
from stoker.graph.model.nodes import ResourceNode
from stoker.graph.model.stored import with_insides
from stoker.hot.values import same, unwrap
from stoker.instance import Instance
from stoker.plugin.schema import rules
from stoker.status import COMPLETE


def desired_host(state: State, desired: Desired) -> Instance | None:
    kind = desired.target.kind
    server = unwrap(desired.properties.get(kind.runs_on or "")) if kind else None
    return state.by_reference(server) if type(server) is str else None


def has_moved(desired: Desired | None, stored: Instance | None) -> bool:
    """Whether it is software that is now wanted on another server."""
    kind = desired.target.kind if desired else None
    if not (desired and stored and kind and kind.runs_on):
        return False
    before, after = (p.get(kind.runs_on) for p in (stored.applied.properties, desired.properties))
    return not same(before, after)


def keep_release(desired: Desired, stored: Instance | None) -> bool:
    """Desire what is stored, but for what relationships give. False if nothing sound is stored."""
    kind = desired.target.kind
    if not (kind and stored and stored.status == COMPLETE) or has_moved(desired, stored):
        return False
    schema = rules(kind.Properties)
    fed = {k: v for k, v in desired.properties.items() if schema[k].status == "hidden"}
    desired.properties, desired.metadata = stored.applied.properties | fed, stored.applied.metadata
    desired.former = None
    return True


def waits_for(context: StackContext, group: ResourceNode, facade: Instance) -> bool:
    """Whether software for the servers that a group holds, or deploys to, waits for that group."""
    state = context.state
    inside = set(with_insides(state, facade))
    servers = inside | {host_of(context, each) for each in inside}
    for node in waiting_for([group]):
        if not (isinstance(node, ResourceNode) and node.target):
            continue
        stored = state.current(node.scope.identity.id, node.name)
        if stored is None and node.target.kind and node.target.kind.runs_on:
            return True
        for each in with_insides(state, stored) if stored else ():
            kind, host = context.installed_kind_of(each), host_of(context, each)
            if kind and kind.runs_on and (host is None or host in servers):  # None: it was replaced
                return True
    return False
