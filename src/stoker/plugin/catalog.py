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
from stoker.plugin.group import GroupType
from stoker.plugin.remote import RemoteCloud
from stoker.plugin.resource import Attribute, ResourceType, overrides
from stoker.plugin.schema import Schema, rules

LINKS = "Stoker::Links"
_ANY_OTHER_CLOUD = "openstack"
"""It serves each name that no entry point has, as an entry of clouds.yaml."""
_BUILT_IN = {
    "AWS::CloudFormation::Stack": "stoker.plugin.builtin.stacks:CloudFormationStack",
    "OS::Heat::Stack": "stoker.plugin.builtin.stacks:Stack",
    "Stoker::StackOutputs": "stoker.plugin.builtin.stack_outputs:StackOutputs",
}
_WITHOUT_REGIONS = {"OS::Heat::Stack": "stoker.plugin.builtin.stacks:LocalStack"}
_UNLISTED = {LINKS: "stoker.plugin.builtin.links:Links"}


class PluginError(Exception):
    """Installed code could not be loaded."""


class Catalog:
    """The resource types that a stack on one cloud can use."""

    def __init__(self, classes: Mapping[str, str | type[ResourceType]]) -> None:
        self._classes = dict(classes)
        self._loaded: dict[str, ResourceType] = {}
        self.broken: dict[str, str] = {}
        """Plug-ins that failed to import, and types that were refused, each with its error."""

    @classmethod
    def installed(cls, cloud: str, folder: Path | None = None) -> Catalog:
        own = {} if issubclass(cloud_class(cloud), RemoteCloud) else _WITHOUT_REGIONS
        catalog = cls({**_BUILT_IN, **own, **cloud_class(cloud).types})
        tables = [
            (name, point.load) for name, point in sorted(_entry_points("stoker.resources").items())
        ]
        for name, load in [*tables, *(_tables_in(folder) if folder else ())]:
            try:
                catalog._classes.update(load())
            except (Exception, SystemExit) as error:  # one broken plug-in must not stop the others
                catalog.broken[name] = f"{type(error).__name__}: {error}"
        for name, kind in catalog._classes.items():
            try:
                if not isinstance(kind, str):
                    _check_declarations(kind)
            except TypeError as error:
                catalog.broken[name] = str(error)
        return catalog

    def __contains__(self, name: object) -> bool:
        return name in self._classes or (type(name) is str and _family(name) in self._classes)

    def names(self) -> list[str]:
        return sorted(self._classes)

    def loadable(self) -> list[str]:
        """The names of the types that load. This imports all, and adds the others to `broken`."""
        for name in self.names():
            try:
                self.get(name)
            except PluginError as error:
                self.broken[name] = str(error.__cause__ or error)
        return [name for name in self.names() if name in self._loaded]

    def get(self, name: str) -> ResourceType:
        if name not in self._loaded:
            target = (
                self._classes.get(name) or self._classes.get(_family(name)) or _UNLISTED.get(name)
            )
            if target is None:
                raise PluginError(f"the type {name} is not installed")
            try:
                kind = pkgutil.resolve_name(target) if isinstance(target, str) else target
                loaded = kind()
                _check_declarations(type(loaded))
                self._loaded[name] = loaded
            except Exception as error:
                raise PluginError(f"the type {name} cannot be loaded: {error}") from error
        return self._loaded[name]

    def description(self, name: str) -> str:
        return inspect.getdoc(type(self.get(name))) or ""

    def status(self, name: str) -> str:
        return "supported" if deployable(self.get(name)) else "unsupported"


def _check_declarations(kind: Any) -> None:
    """Raises a TypeError that names the class and the field, before anything relies on them."""
    if not isinstance(kind, type):
        return  # it is a factory, whose product is checked
    if not issubclass(kind, ResourceType):
        raise TypeError(f"{kind.__qualname__} is not a subclass of ResourceType")
    schemas = {"Properties": kind.Properties}
    if issubclass(kind, GroupType) and kind.Policy:
        schemas["Policy"] = kind.Policy
    for field, schema in schemas.items():
        if not (isinstance(schema, type) and issubclass(schema, Schema)):
            raise TypeError(f"{kind.__qualname__}.{field} is not a subclass of Schema")
        rules(schema)
    if not isinstance(kind.attributes, Mapping | property):
        raise TypeError(f"{kind.__qualname__}.attributes is not a dict")
    for name, attribute in kind.attributes.items() if isinstance(kind.attributes, Mapping) else ():
        if not (isinstance(attribute, Attribute) and isinstance(attribute.type, str)):
            raise TypeError(
                f'{kind.__qualname__}.attributes["{name}"] must be like Attribute("...", "string")'
            )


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
