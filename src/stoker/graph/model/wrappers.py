"""Templates that wrap one of their resources, and stand for it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from stoker.graph.model.nodes import ResourceNode
from stoker.graph.model.stored import Stored, current_of
from stoker.graph.model.target import Target
from stoker.hot.values import Unknown, unwrap
from stoker.instance import Instance
from stoker.plugin.schema import rules

FORWARDED = "OS::wrapped_properties"
"""The parameter that carries a wrapper's properties to the resource inside."""
WRAPS = "wraps"
"""The key, in a wrapper's stored data, of that resource's name."""


def split(target: Target, given: Any) -> tuple[Any, Any]:
    """A wrapper's properties: its template's parameters, and those that are forwarded."""
    if type(given) is not dict or target.template is None:
        return given, given
    own = {name: value for name, value in given.items() if name in target.template.parameters}
    return own, {k: v for k, v in given.items() if k not in own or _takes(target.wrapped, k)}


def merged(node: ResourceNode, own: Any) -> Any:
    """The properties of the wrapped resource. Its own win, in whichever spelling."""
    forwarded = unwrap(node.scope.parameter(FORWARDED))
    if type(forwarded) is Unknown or type(own) is not dict:
        return forwarded if type(forwarded) is Unknown else own
    own = {name: value for name, value in own.items() if value is not None}
    kind = node.target.core.kind if node.target else None
    spellings = (
        ({name, *rule.formerly} for name, rule in rules(kind.Properties).items()) if kind else ()
    )
    hidden = {name for each in spellings if not each.isdisjoint(own) for name in each}
    return {**{k: v for k, v in forwarded.items() if k not in hidden}, **own}


def is_wrapped(node: ResourceNode) -> bool:
    return (
        node.scope.facade_node is not None
        and node.scope.template.wraps == node.name
        and FORWARDED in node.scope.parameters
    )


def core_of(stored: Stored, instance: Instance) -> Instance:
    """What a wrapper stands for, or else the instance itself."""
    while instance.inner_id and WRAPS in instance.data:
        inner = current_of(stored.members(instance.inner_id).get(instance.data[WRAPS], ()))
        if inner is None:
            break
        instance = inner
    return instance


def _takes(target: Target | None, name: str) -> bool:
    if target is None or (target.template and name in target.template.parameters):
        return True
    if target.wrapped:
        return _takes(target.wrapped, name)
    schema: Mapping[str, Any] = rules(target.kind.Properties) if target.kind else {}
    return any(name in (key, *rule.formerly) for key, rule in schema.items())
