"""What the operator has set for every stack: mappings, their templates, and defaults."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from stoker.hot import limits
from stoker.hot.diagnostics import Place, Problems
from stoker.hot.sections import as_map, check_keys
from stoker.hot.source import Source
from stoker.hot.suggestions import did_you_mean

_REGISTRY = "resource_registry"
_SHARED = (_REGISTRY, "parameter_defaults")
_SECTIONS = (*_SHARED, "locked", "connections")


@dataclass(frozen=True)
class Connection:
    settings: Mapping[str, Any] = field(repr=False)
    open: bool
    """Whether users' own templates may use the connection too."""


@dataclass
class OperatorSettings:
    environments: dict[str, Any] = field(default_factory=dict)
    """The environments by name, with only the sections that a user's may also have."""
    files: dict[str, Any] = field(default_factory=dict)
    locked: list[str] = field(default_factory=list)
    connections: dict[str, Connection] = field(default_factory=dict)
    most_resources: int = limits.RESOURCES
    shortest_interval: float = 0

    def for_a_revision(self) -> dict[str, Any]:
        """Return what a stack stores until its next update, which omits connections' settings."""
        names = {name: connection.open for name, connection in self.connections.items()}
        kept = {"environments": self.environments, "files": self.files, "locked": self.locked}
        most = self.most_resources
        limited = {"most_resources": most} if most < limits.RESOURCES else {}
        return limited | ({**kept, "connections": names} if self.environments else {})


def read_operator_settings(
    files: Mapping[str, Any], environments: Collection[str], problems: Problems
) -> OperatorSettings:
    operator_settings = OperatorSettings(
        files={k: v for k, v in files.items() if k not in environments}
    )
    for name in environments:
        top = Place(Source(name, files[name], problems))
        data = as_map(top.source.data, top, "an environment", problems)
        check_keys(data, _SECTIONS, top, "an operator's environment", problems)
        operator_settings.environments[name] = {key: data[key] for key in _SHARED if key in data}
        registry = as_map(data.get(_REGISTRY), top.at(_REGISTRY), "a registry", problems)
        if "resources" in registry:
            message = "an operator's mappings are for types, and not for resources by name"
            problems.error(message, top.key(_REGISTRY, "resources"))
        locked = data.get("locked") or []
        for index, each in enumerate(locked if type(locked) is list else [locked]):
            if type(locked) is not list or type(each) is not str or each not in registry:
                message = '"locked" is a list of the types that this file maps'
                problems.error(message, top.at("locked", index), did_you_mean(str(each), registry))
            else:
                operator_settings.locked.append(each)
        place = top.at("connections")
        for key, body in as_map(data.get("connections"), place, '"connections"', problems).items():
            settings = dict(as_map(body, place.at(key), "a connection", problems))
            if type(is_open := settings.pop("open", False)) is not bool:
                problems.error('"open" is true or false', place.at(key, "open"))
            operator_settings.connections[key] = Connection(settings, is_open is True)
    return operator_settings
