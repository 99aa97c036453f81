"""A resource's reference and attributes, from stored state alone."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from stoker.graph.evaluation.results import FOUNDED
from stoker.graph.model.stored import TEMPLATE, Stored, current_of
from stoker.graph.model.wrappers import core_of
from stoker.hot.values import conceal, joined, select
from stoker.instance import Instance
from stoker.plugin import Failure, GroupType
from stoker.plugin.catalog import Catalog
from stoker.plugin.stack import StackType


@dataclass(frozen=True)
class StoredResult:
    instance: Instance
    stored: Stored
    catalog: Catalog

    def reference(self) -> Any:
        return self.instance.reference

    def attribute(self, path: list[Any]) -> Any:
        instance = self.instance
        if instance.inner_id is None:
            return select(instance.attributes, path)
        outputs, members = dict(self.stored.outputs(instance.inner_id)), _Members(self)
        if instance.implementation == TEMPLATE:
            core = core_of(self.stored, instance)
            forwards = path and path[0] not in outputs and not str(path[0]).startswith("resource.")
            if core is not instance and forwards:
                return StoredResult(core, self.stored, self.catalog).attribute(path)
            if not path or not str(path[0]).startswith("resource."):
                return select(outputs, path)
            _, name, *inner = path[0].split(".", 2)
            return members.attribute(name, [*inner, *path[1:]])
        kind = self.catalog.get(instance.implementation)
        if not path:
            return {name: self.attribute([name]) for name in kind.attributes}
        if isinstance(kind, StackType):
            name = self.stored.parameters(instance.inner_id).get("OS::stack_name")
            return select({"name": name, "outputs": outputs}, kind.locate(path) or [None])
        if path[0] == FOUNDED:
            return instance.group.founded
        try:
            return kind.read(members, path[0], path[1:]) if isinstance(kind, GroupType) else None
        except Failure:
            return None


class _Members:
    def __init__(self, group: StoredResult) -> None:
        self._group = group
        self._stored = group.stored.members(group.instance.inner_id or "")

    @property
    def data(self) -> Mapping[str, Any]:
        return self._group.instance.data

    @property
    def names(self) -> Sequence[str]:
        declared = self._group.stored.declared(self._group.instance.inner_id or "")
        return [name for name in declared if name in self._stored]

    def reference(self, name: str) -> Any:
        return self.attribute(name, [])

    def attribute(self, name: str, path: Sequence[Any]) -> Any:
        member = current_of(self._stored.get(name, ()))
        if member is None:
            return None
        stored = StoredResult(member, self._group.stored, self._group.catalog)
        return stored.attribute(list(path)) if path else stored.reference()

    def select(self, value: Any, path: Sequence[Any]) -> Any:
        return select(value, list(path))

    def join(self, values: Sequence[Any], separator: str) -> Any:
        return joined(values, separator)

    def conceal(self, value: Any) -> Any:
        return conceal(value)
