"""Finding installed types and clouds through entry points. Each is imported on first use."""

from __future__ import annotations

import functools
import importlib.util
import inspect
import pkgutil
import sys
import zlib
from collections.abc import Callable, Iterator, Mapping
from importlib.machinery import ModuleSpec
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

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
    def installed(cls, cloud: str, folder: Path | None = None) -> Catalog:
        catalog = cls(cloud_class(cloud).types)
        tables = [
            (name, point.load) for name, point in sorted(_entry_points("stoker.resources").items())
        ]
        for name, load in [*tables, *(_tables_in(folder) if folder else ())]:
            try:
                catalog._classes.update(load())
            except (Exception, SystemExit) as error:  # one broken plug-in must not stop the others
                catalog.broken[name] = f"{type(error).__name__}: {error}"
        return catalog

    def __contains__(self, name: object) -> bool:
        return name in self._classes or (type(name) is str and _family(name) in self._classes)

    def names(self) -> list[str]:
        return sorted(self._classes)

    def get(self, name: str) -> ResourceType:
        if name not in self._loaded:
            target = (
                self._classes.get(name) or self._classes.get(_family(name)) or _UNLISTED.get(name)
            )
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


def _family(name: str) -> str:
    """`Custom::*` in a table serves `Custom::` and any one word."""
    start, _, word = name.rpartition("::")
    return f"{start}::*" if word else ""


def _tables_in(folder: Path) -> Iterator[tuple[str, Callable[[], Any]]]:
    """Its modules are imported as parts of one package, so that none hides another program's."""
    package = f"stoker_plugins_{zlib.crc32(bytes(folder.absolute())):x}"
    spec = ModuleSpec(package, None, is_package=True)
    spec.submodule_search_locations = [str(folder.absolute())]
    sys.modules.setdefault(package, importlib.util.module_from_spec(spec))
    for module in pkgutil.iter_modules(spec.submodule_search_locations):
        if not module.name.startswith("_"):
            yield (
                module.name,
                functools.partial(pkgutil.resolve_name, f"{package}.{module.name}:TYPES"),
            )


def deployable(kind: ResourceType) -> bool:
    """False for a schema alone, by which templates are checked and nothing is made."""
    return kind.virtual or overrides(kind, "create")


@functools.cache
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
