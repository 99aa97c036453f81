"""A catalog's `*_config` resources, as service, section and option."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

_UNSET = "<SERVICE DEFAULT>"


def collect(resources: Iterable[Mapping[str, Any]]) -> tuple[dict[str, Any], list[list[str]]]:
    """The settings, and the paths of those that are secret."""
    settings: dict[str, Any] = {}
    secrets = []
    for each in resources:
        kind, given = each["type"].lower(), each.get("parameters", {})
        section, _, option = given.get("name", each["title"]).partition("/")
        if not (kind.endswith("_config") and option) or "::" in kind or each.get("exported"):
            continue
        value = _as_text(given.get("value"))
        unset = given.get("ensure_absent_val", _UNSET)
        if given.get("ensure") == "absent" or value in (None, [], unset, [unset]):
            continue
        service = kind.removesuffix("_config")
        settings.setdefault(service, {}).setdefault(section, {})[option] = value
        if given.get("secret") in (True, "true") or _is_sensitive(each):
            secrets.append([service, section, option])
    return settings, secrets


def _as_text(value: Any) -> Any:
    """As Puppet would write it in the file."""
    if isinstance(value, list):
        return [_as_text(item) for item in value if item is not None]
    if isinstance(value, dict) and "__pvalue" in value:
        return _as_text(value["__pvalue"])
    return None if value is None else str(value)


def _is_sensitive(resource: Mapping[str, Any]) -> bool:
    value = resource["parameters"]["value"]
    items = value if isinstance(value, list) else [value]
    return "value" in resource.get("sensitive_parameters", ()) or any(
        isinstance(item, dict) and item.get("__ptype") == "Sensitive" for item in items
    )
