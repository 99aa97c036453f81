"""A root stack with its cloud and its resource types."""

from __future__ import annotations

import contextlib
import functools
from dataclasses import dataclass

from stoker.engine.runtime.process import Runtime
from stoker.engine.state.stack import State
from stoker.graph.model.stored import TEMPLATE
from stoker.instance import Instance
from stoker.plugin import ResourceType
from stoker.plugin.catalog import Catalog, PluginError, cloud_class
from stoker.plugin.remote import RemoteCloud


@dataclass
class StackContext:
    runtime: Runtime
    state: State
    cloud_name: str

    @functools.cached_property
    def catalog(self) -> Catalog:
        return self.runtime.catalog(self.cloud_name)

    def kind_of(self, instance: Instance) -> ResourceType:
        return self.catalog.get(instance.implementation)

    def is_on_this_machine(self, instance: Instance) -> bool:
        cloud = cloud_class(self.cloud_name)
        return not issubclass(cloud, RemoteCloud) and instance.implementation in cloud.types

    def plain_kind_of(self, instance: Instance) -> ResourceType | None:
        """Its type, or None if it is a nested stack or a group, or has not been made yet."""
        plain = instance.inner_id is None and instance.implementation not in ("", TEMPLATE)
        return self.kind_of(instance) if plain else None

    def installed_kind_of(self, instance: Instance) -> ResourceType | None:
        """As `plain_kind_of`, and also None if its plug-in has been removed."""
        with contextlib.suppress(PluginError):
            return self.plain_kind_of(instance)
        return None
