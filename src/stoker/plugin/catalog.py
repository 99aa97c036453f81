"""Finding installed types and clouds through entry points. Each is imported on first use."""

from __future__ import annotations

import functools
import inspect
import pkgutil
from collections.abc import Mapping
from importlib.metadata import EntryPoint, entry_points

from stoker.plugin.cloud import Cloud
from stoker.plugin.resource import ResourceType, overrides

LINKS = "Stoker::Links"
_ANY_OTHER_CLOUD = "openstack"
"""It serves each name that no entry point has, as an entry of clouds.yaml."""
_UNLISTED = {LINKS: "stoker.plugin.links:Links"}


class PluginError(Exception):
    """Installed code could not be loaded."""


class Catalog:
    """The resource types that a stack on one cloud can use."""

    def __init__(self, classes: Mapping[str, str | type[ResourceType]]) -> None:
        self._classes = dict(classes)
        self._loaded: dict[str, ResourceType] = {}
        self.broken: dict[str, str] = {}
        """Plug-ins that failed to import, each with its error."""

    @classmethod
    def installed(cls, cloud: str) -> Catalog:
        catalog = cls(cloud_class(cloud).types)
        for name, point in sorted(_entry_points("stoker.resources").items()):
            try:
                catalog._classes.update(point.load())
            except Exception as error:  # one broken plug-in must not stop the others
                catalog.broken[name] = f"{type(error).__name__}: {error}"
        return catalog

    def __contains__(self, name: object) -> bool:
        return name in self._classes

    def names(self) -> list[str]:
        return sorted(self._classes)

    def get(self, name: str) -> ResourceType:
        if name not in self._loaded:
            target = self._classes.get(name) or _UNLISTED.get(name)
            if target is None:
                raise PluginError(f"the type {name} is not installed")
            try:
                kind = pkgutil.resolve_name(target) if isinstance(target, str) else target
                self._loaded[name] = kind()
            except Exception as error:
                raise PluginError(f"the type {name} cannot be loaded: {error}") from error
        return self._loaded[name]

    def description(self, name: str) -> str:
        return inspect.getdoc(type(self.get(name))) or ""

    def status(self, name: str) -> str:
        return "supported" if deployable(self.get(name)) else "unsupported"


def deployable(kind: ResourceType) -> bool:
    """False for a schema alone, by which templates are checked and nothing is made."""
    return kind.virtual or overrides(kind, "create")


def cloud_class(name: str) -> type[Cloud]:
    points = _entry_points("stoker.clouds")
    point = points.get(name) or points.get(_ANY_OTHER_CLOUD)
    if point is None:
        raise PluginError(f'there is no cloud "{name}"; choose from {", ".join(sorted(points))}')
    found: type[Cloud] = point.load()
    return found


@functools.cache
def _entry_points(group: str) -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group=group)}
