"""A resource type's schema as data, for the API and for `stoker types`."""

from __future__ import annotations

from typing import Any

from stoker.hot.constraints import describe
from stoker.hot.properties import Property
from stoker.plugin.catalog import Catalog
from stoker.plugin.schema import rules


def describe_type(catalog: Catalog, name: str) -> dict[str, Any]:
    kind = catalog.get(name)
    return {
        "name": name,
        "description": catalog.description(name),
        "status": catalog.status(name),
        "properties": {
            key: _describe_property(rule)
            for key, rule in rules(kind.Properties).items()
            if rule.status != "hidden"
        },
        "attributes": {
            key: {"type": attribute.type, "description": attribute.description}
            for key, attribute in kind.attributes.items()
        },
    }


def _describe_property(rule: Property) -> dict[str, Any]:
    described: dict[str, Any] = {
        "type": rule.type,
        "description": rule.description,
        "required": rule.required,
        "update_allowed": not (rule.replaces or rule.immutable),
        "immutable": rule.immutable,
        "status": rule.status,
    }
    if rule.default is not None:
        described["default"] = rule.default
    if rule.constraints:
        described["constraints"] = list(map(describe, rule.constraints))
    inside = {"*": rule.items} if rule.items else rule.keys or {}
    if inside:
        described["schema"] = {key: _describe_property(part) for key, part in inside.items()}
    return described
