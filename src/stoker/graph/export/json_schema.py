"""A JSON Schema of HOT and the installed types, for editors. `stoker validate` checks far more."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from stoker.hot import convergence, lifecycle, moved, webhooks
from stoker.hot.constraints import AllowedValues, Range
from stoker.hot.formats import KNOWN
from stoker.hot.parameters import PROPERTY_TYPES
from stoker.hot.properties import Property
from stoker.hot.registry import HOOKS
from stoker.hot.versions import HOT_KEY, HOT_VERSIONS
from stoker.plugin import GroupType, ResourceType
from stoker.plugin.catalog import Catalog
from stoker.plugin.relationship import PREFIX
from stoker.plugin.schema import rules

Json = dict[str, Any]

_CALL: Json = {"$ref": "#/definitions/call"}
_TEXT: Json = {"type": ["string", "null"]}
_NUMBER_AS_TEXT = r"^\s*([-+]?[\d.][\d_.eE+-]*|.*%\w+%.*)\s*$"
_TYPES: dict[str, Json] = {
    "string": {"type": ["string", "integer", "boolean"]},
    "integer": {"type": ["number", "string"], "pattern": _NUMBER_AS_TEXT},
    "number": {"type": ["number", "string"], "pattern": _NUMBER_AS_TEXT},
    # Editors read YAML 1.2, in which Heat's yes, no, on and off are text.
    "boolean": {
        "type": ["boolean", "string"],
        "pattern": "^([TtFf][a-zA-Z]{3,4}|[YyNnOo][a-zA-Z]{1,2})$",
    },
    "map": {"type": ["object"]},
    "list": {"type": ["array"]},
    "any": {},
}


def template_schema(catalog: Catalog) -> Json:
    """A type that cannot be loaded is left out."""
    versions = [name for each in HOT_VERSIONS for name in (each.date, each.alias) if name]
    functions = {n for each in HOT_VERSIONS for n in (*each.functions, each.choice) if n}
    sections = {
        HOT_KEY: {"enum": versions, "description": "The version of the language."},
        "description": _TEXT,
        "parameter_groups": {"type": ["array", "null"]},
        "parameters": _each(_parameter()),
        "conditions": _each({}),
        "resources": _each({"$ref": "#/definitions/resource"}),
        "outputs": _each(
            {
                "required": ["value"],
                "properties": {"value": {}, "description": _TEXT, "condition": {}},
            }
        ),
        "convergence": {"$ref": "#/definitions/convergence"},
        "wraps": {"type": "string", "description": "The resource that this template stands for."},
        moved.SECTION: {
            "type": ["array", "null"],
            "description": "Resources that have been renamed, or moved into or out of another.",
            "items": _closed({key: {"type": ["string", "integer"]} for key in moved.KEYS})
            | {"type": "object", "required": list(moved.KEYS)},
        },
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A HOT template, with Stoker's extensions",
        **_closed(sections),
        "required": [HOT_KEY],
        "definitions": {
            "call": _closed(dict.fromkeys(sorted(functions), True))
            | {"type": "object", "minProperties": 1, "maxProperties": 1},
            "convergence": _convergence(),
            "resource": _resource(catalog),
        },
    }


def _closed(keys: Mapping[str, Any]) -> Json:
    return {"type": ["object", "null"], "properties": dict(keys), "additionalProperties": False}


def _each(schema: Json) -> Json:
    return {"type": ["object", "null"], "additionalProperties": schema}


def _or_call(schema: Json, description: str = "") -> Json:
    return {"anyOf": [schema, _CALL]} | ({"description": description} if description else {})


def _parameter() -> Json:
    bounds = _closed({"min": {}, "max": {}})
    constraint = {
        "range": bounds,
        "length": bounds,
        "modulo": _closed({"step": {}, "offset": {}}),
        "allowed_values": {"type": "array"},
        "allowed_pattern": {"type": "string"},
        "custom_constraint": {"enum": sorted(KNOWN)},
        "description": _TEXT,
    }
    keys = {
        "type": {"enum": list(PROPERTY_TYPES)},
        "constraints": {"type": ["array", "null"], "items": _closed(constraint)},
        **dict.fromkeys(("description", "label", "default", "schema", "tags"), True),
        **dict.fromkeys(("hidden", "immutable"), _TYPES["boolean"]),
    }
    return _closed(keys) | {"required": ["type"]}


def _convergence() -> Json:
    keys = {
        "drift": _or_call(
            {"enum": list(convergence.DRIFT)}, "What to do when the real thing differs."
        ),
        "propagate": _or_call(
            _TYPES["boolean"], "Whether it follows what it reads, between updates."
        ),
        "replace": _or_call(
            _TYPES["boolean"], "Whether background work may replace or interrupt it."
        ),
        "ignore": _or_call(_TYPES["list"], "Property paths that someone else owns."),
        "interval": _or_call(_TYPES["number"], "Seconds between polls for drift."),
        "grace": _or_call(_TYPES["number"], "Seconds for which a resource must stay broken."),
        "max_unhealthy": _or_call(
            {"type": ["integer", "string"]},
            "With more of a group broken than this number or percentage, repair is held.",
        ),
    }
    return _or_call(_closed(keys))


def _resource(catalog: Catalog) -> Json:
    kinds = {name: catalog.get(name) for name in catalog.loadable() if not name.endswith("*")}
    links = [name.removeprefix(PREFIX) for name in kinds if name.startswith(PREFIX)]
    links += filter(None, (getattr(kind, "inverse", None) for kind in kinds.values()))
    hook = _keys(webhooks.HOOK)
    hook["properties"]["events"] = _or_call(
        {"type": "array", "items": _or_call({"enum": list(HOOKS)})}
    )
    offered = [{"const": name, "description": catalog.description(name)} for name in kinds]
    keys = {
        "type": {
            "anyOf": [*offered, {"type": "string"}],
            "description": "A type, or a template's file.",
        },
        "depends_on": {"type": ["string", "array", "null"]},
        "deletion_policy": _or_call(
            {"enum": ["Delete", "Retain", "Snapshot", "delete", "retain", "snapshot"]}
        ),
        "convergence": {"$ref": "#/definitions/convergence"},
        lifecycle.PROTECT: _or_call(
            _TYPES["boolean"], "Refuse whatever would delete, replace or rebuild it."
        ),
        lifecycle.REPLACEMENT: _or_call(
            {"enum": list(lifecycle.ORDERS)},
            "Whether a replacement is made before the old one goes.",
        ),
        "adopt": _or_call(
            {"type": ["string", "integer", "null"]},
            "The id of a thing that exists, to take over and manage from now on.",
        ),
        "hooks": _or_call({"type": "array", "items": _or_call(hook)}, "Web services to call."),
        "relationships": {
            "type": "array",
            "items": {
                "type": "object",
                "maxProperties": 1,
                "properties": dict.fromkeys(links, True),
            },
        },
        **dict.fromkeys(("properties", "metadata", "update_policy"), _each({})),
        **dict.fromkeys(("description", "condition", "external_id"), True),
    }
    by_type = [
        {
            "if": {"required": ["type"], "properties": {"type": {"const": name}}},
            "then": _of_type(kind),
        }
        for name, kind in kinds.items()
        if not kind.any_property
    ]
    return _closed(keys) | {"required": ["type"], "allOf": by_type}


def _of_type(kind: ResourceType) -> Json:
    """Nothing is required, since a relationship, a wrapper or `external_id` may stand in for it."""
    properties = _keys(rules(kind.Properties)) | {
        "additionalProperties": bool(kind.other_properties)
    }
    keys = {"properties": _or_call(properties)}
    if isinstance(kind, GroupType) and kind.Policy:
        keys["update_policy"] = _or_call(_keys(rules(kind.Policy)))
    return {"properties": keys}


def _keys(schema: Mapping[str, Property]) -> Json:
    keys = {name: _value(rule) for name, rule in schema.items()}
    for name, rule in schema.items():
        keys |= {old: keys[name] | {"doNotSuggest": True} for old in rule.formerly}
    return _closed(keys)


def _value(rule: Property) -> Json:
    shape = dict(_TYPES[rule.type])
    shape |= {"type": [*shape["type"], "null"]} if shape else {}
    shape |= _keys(rule.keys) if rule.keys else {}
    if rule.items:
        shape["items" if rule.type == "list" else "additionalProperties"] = _value(rule.items)
    shape |= {"anyOf": list(map(_value, rule.one_of))} if rule.one_of else {}
    for constraint in rule.constraints:
        if isinstance(constraint, AllowedValues) and rule.type == "string":
            shape["enum"] = [*constraint.values, None]
        elif isinstance(constraint, Range):
            bounds = {"minimum": constraint.min, "maximum": constraint.max}
            shape |= {key: bound for key, bound in bounds.items() if bound is not None}
    facts = ["Required."] * rule.required + ["A change replaces the resource."] * rule.replaces
    found = _or_call(shape, " ".join([rule.description, *facts]).strip())
    found |= {} if rule.default is None else {"default": rule.default}
    return found | ({} if rule.status == "supported" else {"doNotSuggest": True})
