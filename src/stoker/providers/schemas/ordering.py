"""What a resource must wait for in Neutron, though none of its properties says so.

Nothing exists yet when these are asked. So two properties mean the same thing if they read the
same resource, or hold the same text, or one holds the name of the resource that the other reads.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeAlias

from stoker.plugin import Sibling, Siblings

Meaning: TypeAlias = frozenset[tuple[str, str]]


def entries(value: Any, *spellings: str) -> list[Any]:
    """The values under one key in a list of maps, any part of which may be unknown."""
    items = value if isinstance(value, list) else [value]
    return [item.get(key) for item in items if isinstance(item, dict) for key in spellings]


def meaning(resource: Sibling, prop: str, texts: Iterable[Any] | None = None) -> Meaning:
    """What a property may stand for. `texts` are the parts of it that matter, if not all do."""
    if texts is None:
        value = resource.value(prop)
        texts = value if isinstance(value, list) else [value]
    return frozenset(
        [("resource", name) for name in resource.refers_to(prop)]
        + [("text", text) for text in texts if text and isinstance(text, str)]
    )


def named(kind: str, desired: Meaning, siblings: Siblings) -> list[str]:
    """The resources of a type that are mentioned by their `name`."""
    names = [text for how, text in desired if how == "text"]
    if not names:
        return []
    return [other.name for other in siblings.of_type(kind) if other.value("name") in names]


def subnets_of(networks: Meaning, siblings: Siblings) -> list[str]:
    """These networks' subnets, and the networks themselves where they are given by name."""
    by_name = named("OS::Neutron::Net", networks, siblings)
    networks |= {("resource", name) for name in by_name}
    return by_name + [
        subnet.name
        for subnet in siblings.of_type("OS::Neutron::Subnet")
        if networks & meaning(subnet, "network")
    ]


def interfaces_serving(me: Sibling, siblings: Siblings, prop: str = "port_id") -> list[str]:
    """The router interfaces through which the port in this property is reached."""
    interfaces = siblings.of_type("OS::Neutron::RouterInterface")
    ports = me.refers_to(prop)
    if not interfaces or not ports:
        return []
    subnets: Meaning = frozenset()
    for port in siblings.of_type("OS::Neutron::Port"):
        if port.name in ports:
            texts = entries(port.value("fixed_ips"), "subnet", "subnet_id")
            subnets |= meaning(port, "fixed_ips", texts) or {
                ("resource", name) for name in subnets_of(meaning(port, "network"), siblings)
            }
    return [other.name for other in interfaces if subnets & meaning(other, "subnet")]
