"""The resource registry: what a type's name means, for one stack."""

from __future__ import annotations

import fnmatch
import functools
from collections.abc import Collection, Container, Mapping
from dataclasses import dataclass, field
from typing import Any

from stoker.hot import lifecycle
from stoker.hot.diagnostics import Place
from stoker.hot.files import TEMPLATE_ENDINGS

HOOKS = tuple(
    f"{when}-{action}" for when in ("pre", "post") for action in ("create", "update", "delete")
)
RESTRICTIONS = ("update", "replace")


@dataclass(frozen=True)
class Entry:
    """A mapping from a name, or from a prefix that ends in `*`, to another name or a template."""

    name: str
    target: str
    place: Place | None = None

    @property
    def is_operators(self) -> bool:
        return self.place is not None and self.place.source.is_operators


_RENAMED = (
    Entry("OS::Quantum*", "OS::Neutron*"),
    Entry("OS::Ceilometer*", "OS::Aodh*"),
    Entry("OS::Metering*", "OS::Aodh*"),
)


@dataclass(frozen=True)
class Overrides:
    """A resource's `convergence`.

    It has its own class, since a plain map names a nested resource.
    """

    settings: Mapping[str, Any]


@dataclass(frozen=True)
class Resolved:
    """Where a type's name leads. `entry` is the mapping that named the template, if one did."""

    name: str
    is_template: bool = False
    entry: Entry | None = None


@dataclass(frozen=True)
class Registry:
    entries: Mapping[str, Entry] = field(default_factory=dict)
    resources: Mapping[str, Any] = field(default_factory=dict)
    """By resource name or glob: entries, settings such as `hooks`, and the same one level down."""
    operator_entries: Mapping[str, Entry] = field(default_factory=dict)
    """The operator's entries, which apply where the user has none."""
    locked: Collection[str] = ()
    """The operator's entries that a user cannot override."""

    def resolve(self, name: str, resource: str, installed: Container[str]) -> Resolved | None:
        key = name, resource if resource in self.resources else None, id(installed)
        if key not in self._resolved:
            self._resolved[key] = self._follow(name, resource, installed, ())
        return self._resolved[key]

    @functools.cached_property
    def _resolved(self) -> dict[tuple[str, str | None, int], Resolved | None]:
        return {}

    def _follow(
        self, name: str, resource: str, installed: Container[str], seen: tuple[str, ...]
    ) -> Resolved | None:
        if name.endswith(TEMPLATE_ENDINGS):
            return Resolved(name, is_template=True)
        if len(seen) < 16:
            for entry in self._candidates(name, resource):
                if name in seen and not entry.is_operators:
                    continue
                target = entry.target
                if entry.name.endswith("*") and target.endswith("*"):
                    target = target[:-1] + name[len(entry.name) - 1 :]
                if target.endswith(TEMPLATE_ENDINGS):
                    return Resolved(target, is_template=True, entry=entry)
                onward = self
                if entry.is_operators and entry.name in self.locked:
                    onward = Registry(operator_entries=self.operator_entries, locked=self.locked)
                if found := onward._follow(target, resource, installed, (*seen, name)):
                    return found
        locked = any(
            entry.name in self.locked and entry.is_operators
            for entry in self._candidates(name, resource)
        )
        return Resolved(name) if name in installed and not locked else None

    def _candidates(self, name: str, resource: str) -> list[Entry]:
        """List the entries in Heat's order: the resource's own, then the others by name."""
        operator_entries = [
            entry
            for key, entry in sorted(self.operator_entries.items(), key=lambda pair: -len(pair[0]))
            if key == name
            or (key.endswith("*") and name.startswith(key[:-1]) and name != entry.target)
        ]
        if locked := [entry for entry in operator_entries if entry.name in self.locked]:
            return locked
        found = [e for e in self._globs if name.startswith(e.name[:-1]) and name != e.target]
        if name in self.entries:
            found = sorted([*found, self.entries[name]], key=lambda entry: entry.name)
        own = self.resources.get(resource)
        if type(own) is dict and isinstance(entry := own.get(name), Entry):
            found.insert(0, entry)
        found += operator_entries
        found += [entry for entry in _RENAMED if name.startswith(entry.name[:-1])]
        return found

    @functools.cached_property
    def _globs(self) -> list[Entry]:
        return [entry for name, entry in sorted(self.entries.items()) if name.endswith("*")]

    def setting(self, resource: str, key: str) -> set[str]:
        """A resource's `hooks` or `restricted_actions`, from every pattern that matches it."""
        found: set[str] = set()
        for part in self._matching(resource):
            if type(part.get(key)) is list:
                found.update(part[key])
        return found

    def convergence(self, resource: str) -> dict[str, Any]:
        """Arguments for `Convergence` that override the template's. The exact name wins."""
        found: dict[str, Any] = {}
        for part in self._matching(resource):
            if isinstance(overrides := part.get("convergence"), Overrides):
                found |= overrides.settings
        return found

    def lifecycle(self, resource: str) -> dict[str, Any]:
        """A resource's `protect` and `replacement`. The exact name wins."""
        return {
            key: part[key]
            for part in self._matching(resource)
            for key in lifecycle.KEYS
            if type(part.get(key)) in (bool, str)
        }

    def inside(self, resource: str, used: Entry | None) -> Registry:
        """The registry of a nested stack. There, the name that led to it means the original."""
        resources: dict[str, Any] = {}
        for part in self._matching(resource):
            below = {key: value for key, value in part.items() if type(value) is dict}
            resources = merge_parts(resources, below)
        if used is None and not resources and not self.resources:
            return self
        entries, operator_entries = (
            {k: e for k, e in each.items() if e is not used}
            for each in (self.entries, self.operator_entries)
        )
        if used and used.is_operators:  # a user's mappings must not undo what it does
            entries, resources = {}, {}
        return Registry(entries, resources, operator_entries, self.locked)

    def _matching(self, resource: str) -> list[dict[str, Any]]:
        """The parts for a resource, with the one that names it exactly last."""
        patterns = [p for p in self.resources if p != resource and fnmatch.fnmatchcase(resource, p)]
        parts = (self.resources.get(pattern) for pattern in (*patterns, resource))
        return [part for part in parts if type(part) is dict]


def merge_parts(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    """Two `resources` sections as one. Where both give the same setting, the new one wins."""
    merged = dict(old)
    for key, value in new.items():
        before = merged.get(key)
        if type(before) is dict and type(value) is dict:
            value = merge_parts(before, value)
        elif isinstance(before, Overrides) and isinstance(value, Overrides):
            value = Overrides({**before.settings, **value.settings})
        merged[key] = value
    return merged
