"""What this server offers: its types, its template versions, and itself."""

from __future__ import annotations

import time
import uuid
from importlib.metadata import version
from typing import Any

from stoker.api.calls import Call
from stoker.api.errors import BadRequest, HttpError
from stoker.engine.runtime.errors import NotFound, Refused
from stoker.engine.runtime.membership import BEAT_SECONDS, LEASE_SECONDS
from stoker.graph.export.type_schema import describe_type
from stoker.hot import limits
from stoker.hot.functions.purposes import PURPOSES
from stoker.hot.parameter_reader import CFN_TYPES
from stoker.hot.patterns import compile_pattern
from stoker.hot.versions import VERSIONS, Version, find_version
from stoker.plugin.catalog import PluginError
from stoker.plugin.heat_types import HEAT_TYPES
from stoker.store import nodes

_STATUSES = ("UNKNOWN", "SUPPORTED", "DEPRECATED", "UNSUPPORTED", "HIDDEN")
_PARAMETER_TYPES = {
    "string": "string",
    "integer": "number",
    "number": "number",
    "boolean": "boolean",
    "list": "comma_delimited_list",
    "map": "json",
    "any": "json",
}


def build_info(call: Call) -> dict[str, Any]:
    return {part: {"revision": f"stoker {version('stoker')}"} for part in ("api", "engine")}


def list_services(call: Call) -> dict[str, Any]:
    with call.database.reading() as tx:
        return {"services": [_service(node, tx.backend.shared) for node in nodes.every(tx)]}


def _service(node: nodes.Node, beats: bool) -> dict[str, Any]:
    service_id = str(uuid.uuid5(uuid.NAMESPACE_URL, node.id))
    silence = node.silent_for if beats else 0
    started, seen = (
        time.strftime("%Y-%m-%dT%H:%M:%S.000000", time.gmtime(moment))
        for moment in (node.joined_at, time.time() - silence)
    )
    service = {"id": service_id, "engine_id": service_id, "binary": "stoker", "topic": "engine"}
    service |= {"host": node.name, "hostname": node.name}
    service |= {"status": "up" if silence < LEASE_SECONDS else "down"}
    times = {"created_at": started, "updated_at": seen, "deleted_at": None}
    return {**service, **times, "report_interval": int(BEAT_SECONDS)}


def list_types(call: Call) -> dict[str, Any]:
    catalog, status = call.requests.catalog(), call.query.get("support_status")
    if status is not None and status not in _STATUSES:
        raise HttpError(400, f"Invalid support status and should be one of {_STATUSES}", "Invalid")
    if "version" in call.query:
        raise BadRequest("The filter version names a release of Heat, and is not supported")
    try:
        pattern = compile_pattern(call.query.get("name", "")[:200])
        names = [n for n in catalog.names() if pattern.match(n, timeout=limits.PATTERN_SECONDS)]
        names = list(filter(call.requests.access.allows_type, names))
        if status or call.flag("with_description"):
            names = sorted(set(names).intersection(catalog.loadable()))
        names = [name for name in names if not status or catalog.status(name).upper() == status]
    except (ValueError, TimeoutError, PluginError) as error:
        raise BadRequest(f"The types cannot be listed: {error}") from None
    if call.flag("with_description"):
        described = [{"resource_type": n, "description": catalog.description(n)} for n in names]
        return {"resource_types": described}
    return {"resource_types": names}


def show_type(call: Call) -> dict[str, Any]:
    described = _described(call)
    status = {"status": described["status"].upper()}
    view = {
        "resource_type": described["name"],
        "properties": described["properties"],
        "attributes": described["attributes"],
        "support_status": status | dict.fromkeys(("message", "version", "previous_status")),
    }
    return (
        view | {"description": described["description"]} if call.flag("with_description") else view
    )


def type_template(call: Call) -> dict[str, Any]:
    """A template with one resource of the type, as a start for a provider template."""
    described = _described(call)
    is_hot = call.choice("template_type", ("cfn", "hot"), "cfn") == "hot"
    form = next(v for v in VERSIONS if v.date == ("2016-10-14" if is_hot else "2012-12-12"))
    name, spell = described["name"].rpartition("::")[2], form.spell
    parameter, attribute = ("get_param", "get_attr") if is_hot else ("Ref", "Fn::GetAtt")
    properties = {key: {parameter: key} for key in described["properties"]}
    return {
        form.key: form.date,
        spell("description"): f"Initial template of {name}",
        spell("parameters"): {
            k: _parameter(rule, form) for k, rule in described["properties"].items()
        },
        spell("resources"): {
            name: {spell("type"): described["name"], spell("properties"): properties}
        },
        spell("outputs"): {
            key: {
                spell("description"): each["description"],
                spell("value"): {attribute: [name, key]},
            }
            for key, each in described["attributes"].items()
        },
    }


def list_versions(call: Call) -> dict[str, Any]:
    return {
        "template_versions": [
            {
                "version": f"{each.key}.{each.date}",
                "type": "hot" if each.is_hot else "cfn",
                "aliases": [f"{each.key}.{each.alias}"] if each.alias else [],
            }
            for each in VERSIONS
        ]
    }


def list_functions(call: Call) -> dict[str, Any]:
    key, _, date = call.path["version"].partition(".")
    if (found := find_version(key, date)) is None:
        raise HttpError(404, f"Template with version {call.path['version']} not found", "NotFound")
    conditions = found.condition_functions if call.flag("with_condition_func") else {}
    names = dict.fromkeys(filter(None, [*found.functions, found.choice, *conditions]))
    listed = [
        {"functions": name, "description": f"A function for {PURPOSES[name]}."} for name in names
    ]
    return {"template_functions": listed}


def _described(call: Call) -> dict[str, Any]:
    catalog, name = call.requests.catalog(), call.path["type"]
    call.requests.access.require_type(name)
    if name in HEAT_TYPES and name not in catalog:
        raise HttpError(404, f"The Resource Type ({name}) is not supported yet.", "EntityNotFound")
    if name not in catalog:
        raise NotFound("Resource Type", name)
    try:
        return describe_type(catalog, name)
    except PluginError as error:
        raise Refused(str(error)) from None


def _parameter(rule: dict[str, Any], form: Version) -> dict[str, Any]:
    kind = _PARAMETER_TYPES[rule["type"]]
    kind = kind if form.is_hot else next(name for name, hot in CFN_TYPES.items() if hot == kind)
    written = {form.spell("type"): kind, form.spell("description"): rule["description"]}
    if "default" in rule:
        written["default" if form.is_hot else "Default"] = rule["default"]
    if form.is_hot and "constraints" in rule:
        written["constraints"] = rule["constraints"]
    return written
