"""Environments: reading each, and merging them in order."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from stoker.hot import convergence, lifecycle
from stoker.hot.diagnostics import Place, Problems
from stoker.hot.files import TEMPLATE_ENDINGS, relative_name
from stoker.hot.merge_strategies import STRATEGIES, merge_values
from stoker.hot.parameters import ParameterType
from stoker.hot.registry import (
    HOOKS,
    RESTRICTIONS,
    Entry,
    Overrides,
    Registry,
    merge_parts,
)
from stoker.hot.sections import as_map, check_keys
from stoker.hot.source import Source
from stoker.hot.suggestions import did_you_mean
from stoker.hot.values import UNKNOWN, kind_of, map_leaves
from stoker.hot.webhooks import check_sinks

SECTIONS = (
    "parameters",
    "parameter_defaults",
    "parameter_merge_strategies",
    "resource_registry",
    "encrypted_param_names",  # all values are encrypted, so this asks for nothing more
    "event_sinks",
)
_SETTINGS = {"hooks": HOOKS, "restricted_actions": RESTRICTIONS}


class Given(NamedTuple):
    value: Any
    place: Place | None
    """This is None for a value from the command line or the request."""


@dataclass
class Environment:
    parameters: dict[str, Given] = field(default_factory=dict)
    parameter_defaults: dict[str, Given] = field(default_factory=dict)
    registry: Registry = field(default_factory=Registry)
    event_sinks: list[dict[str, Any]] = field(default_factory=list)

    def as_data(self) -> dict[str, Any]:
        """Return one environment that means the same as all that were merged."""
        registry = {**self.registry.entries, "resources": dict(self.registry.resources)}
        return {
            "parameters": {name: given.value for name, given in self.parameters.items()},
            "parameter_defaults": {name: g.value for name, g in self.parameter_defaults.items()},
            "resource_registry": map_leaves(registry, _as_written),
            "event_sinks": list(self.event_sinks),
        }


def _as_written(leaf: Any) -> Any:
    if isinstance(leaf, Overrides):
        return {k: list(v) if type(v) is tuple else v for k, v in leaf.settings.items()}
    return leaf.target if isinstance(leaf, Entry) else leaf


def _is_resource_part(value: Any) -> bool:
    """Whether the key `convergence` names a nested resource here, and not the setting."""
    return (
        type(value) is dict
        and bool(value)
        and all(
            key not in convergence.KEYS
            and (key in (*_SETTINGS, *lifecycle.KEYS) or "::" in key or type(item) is dict)
            for key, item in value.items()
        )
    )


def merge_environments(
    sources: Sequence[Source],
    files: Container[str],
    declared_type: Callable[[str], ParameterType | None],
    problems: Problems,
) -> Environment:
    """Merge environments. Later ones win, unless a merge strategy says otherwise."""
    merger = _Merger(files, declared_type, problems)
    for source in sources:
        merger.add(source)
    return merger.environment


class _Merger:
    def __init__(
        self,
        files: Container[str],
        declared_type: Callable[[str], ParameterType | None],
        problems: Problems,
    ) -> None:
        self.files, self.declared_type, self.problems = files, declared_type, problems
        self.environment = Environment()
        self.strategies: dict[str, str] = {}

    def add(self, source: Source) -> None:
        top = Place(source)
        data = as_map(source.data, top, "an environment", self.problems)
        if "heat_template_version" in data:
            self.problems.error("this is a template, where an environment was expected", top)
            return
        check_keys(data, SECTIONS, top, "an environment", self.problems)

        def section(name: str) -> dict[str, Any]:
            return as_map(data.get(name), top.at(name), f'"{name}"', self.problems)

        self.add_sinks(data.get("event_sinks") or None, top.at("event_sinks"))
        strategies = self.read_strategies(section("parameter_merge_strategies"), top)
        for name in ("parameters", "parameter_defaults"):
            merged = getattr(self.environment, name)
            for key, value in section(name).items():
                self.merge(merged, key, Given(value, top.at(name, key)), strategies)
        self.add_registry(section("resource_registry"), top.at("resource_registry"))

    def add_sinks(self, written: Any, place: Place) -> None:
        """Add an environment's event sinks. Each replaces an earlier one with the same target."""
        entries = list(written) if type(written) is list else written
        for index, entry in enumerate(entries if type(entries) is list else ()):
            if type(entry) is dict and entry.get("type") == "zaqar-queue":
                message = "there is no Zaqar here, so this sink gets no events"
                self.problems.warning(message, place.at(index, "type"), "use the type webhook")
                entries[index] = UNKNOWN
        sinks, mistakes = check_sinks(entries, place)
        self.problems.extend(mistakes)
        merged = {sink["target"]: sink for sink in (*self.environment.event_sinks, *sinks)}
        self.environment.event_sinks = list(merged.values())

    def read_strategies(self, written: dict[str, Any], top: Place) -> dict[str, str]:
        for name, strategy in written.items():
            if strategy not in STRATEGIES:
                place = top.at("parameter_merge_strategies", name)
                hint = did_you_mean(str(strategy), STRATEGIES)
                self.problems.warning(f'"{strategy}" is not a merge strategy', place, hint)
        return {name: strategy for name, strategy in written.items() if strategy in STRATEGIES}

    def merge(
        self, merged: dict[str, Given], name: str, new: Given, strategies: dict[str, str]
    ) -> None:
        if new.value is None:
            merged.setdefault(name, new)
            return
        # A parameter's first strategy holds for later files too.
        first = self.strategies.setdefault(
            name, strategies.get(name, strategies.get("default", "overwrite"))
        )
        if strategies.get(name, first) != first:
            message = f"Conflicting merge strategy '{strategies[name]}' for parameter '{name}'"
            place = new.place and Place(new.place.source).at("parameter_merge_strategies", name)
            self.problems.error(message, place, f'an earlier environment gave it "{first}"')
        old = merged.get(name)
        if first == "overwrite" or old is None or old.value is None:
            merged[name] = new
            return
        try:
            deep = first == "deep_merge"
            value = merge_values(old.value, new.value, self.declared_type(name), deep=deep)
            merged[name] = Given(value, new.place)
        except ValueError as error:
            place = new.place and new.place._replace(at_key=True)
            self.problems.error(f"parameter '{name}' cannot be merged: {error}", place)

    def add_registry(self, written: dict[str, Any], place: Place) -> None:
        registry = self.environment.registry
        entries, resources = dict(registry.entries), dict(registry.resources)
        base = written.get("base_url")
        for name, target in written.items():
            if name == "resources":
                at = place.at(name)
                parts = as_map(target, at, f'"{name}"', self.problems)
                resources = merge_parts(resources, self.by_resource(parts, at))
            elif target is None:
                prefix = name[:-1] if name.endswith("*") else None
                for known in list(entries):
                    if known == name or (prefix is not None and known.startswith(prefix)):
                        del entries[known]
            elif name != "base_url" and (entry := self.entry(name, target, place.at(name), base)):
                entries[name] = entry
        self.environment.registry = Registry(entries, resources)

    def entry(self, name: str, target: Any, place: Place, base: Any = None) -> Entry | None:
        if type(target) is not str:
            message = f'"{name}" must map to a type or a template, not {kind_of(target)}'
            self.problems.error(message, place)
            return None
        if target.endswith(TEMPLATE_ENDINGS):
            if type(base) is str and relative_name(base.rstrip("/") + "/", target) in self.files:
                target = relative_name(base.rstrip("/") + "/", target)
            target = place.source.resolve(target, self.files) or target
        return Entry(name, target, place)

    def by_resource(self, written: dict[str, Any], place: Place) -> dict[str, Any]:
        read = {}
        for name, part in written.items():
            if (name in (*_SETTINGS, *lifecycle.KEYS) and type(part) is not dict) or (
                name == "convergence" and type(part) is dict and part.keys() & set(convergence.KEYS)
            ):
                message = f'"{name}" has no effect outside a resource'
                self.problems.warning(message, place.key(name), 'put it under a name, or under "*"')
            elif type(part) is dict:
                read[name] = self.per_resource(part, place.at(name))
            elif part is not None:
                message = f'the entry of the resource "{name}" has no effect, since it is not a map'
                self.problems.warning(message, place.at(name), "write {TYPE: OTHER_TYPE}")
        return read

    def per_resource(self, written: dict[str, Any], place: Place) -> dict[str, Any]:
        read: dict[str, Any] = {}
        for key, value in written.items():
            if key in _SETTINGS and type(value) is not dict:
                read[key] = self.setting(key, value, place.at(key))
            elif key in lifecycle.KEYS and type(value) is not dict:
                setting, mistakes = lifecycle.check_setting(key, value, place.at(key))
                self.problems.extend(mistakes)
                read |= setting
            elif key == "convergence" and not _is_resource_part(value):
                settings, mistakes = convergence.check_convergence(value, place.at(key))
                self.problems.extend(mistakes)
                read[key] = Overrides(settings)
            elif type(value) is dict:
                read[key] = self.per_resource(value, place.at(key))
            elif value is not None and (entry := self.entry(key, value, place.at(key))):
                read[key] = entry
                if any(mark in str(place.path[-1]) for mark in "*?[") or key.endswith("*"):
                    message = "a wildcard has no effect on a single resource's type"
                    self.problems.warning(message, place.key(key), "name it exactly")
        return read

    def setting(self, key: str, value: Any, place: Place) -> list[str]:
        names = [str(name) for name in (value if type(value) is list else [value]) if name]
        for name in names:
            if name not in _SETTINGS[key]:
                what = "hook" if key == "hooks" else "restricted_action"
                hint = did_you_mean(name, _SETTINGS[key])
                self.problems.error(f'Invalid {what} type "{name}"', place, hint)
        return names
