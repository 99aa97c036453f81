"""What a restore adds to an update: the order of disks and servers, and an account of the disks."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable

from stoker.engine.apply import snapshots
from stoker.engine.apply.links import waiting_for
from stoker.engine.apply.work import Work
from stoker.engine.runtime import clock
from stoker.graph.builder.walk import Graph
from stoker.graph.model.nodes import ResourceNode
from stoker.graph.model.restore import NO_RESTORE, Restore, key_of
from stoker.graph.planner.steps import Action, Step
from stoker.hot.diagnostics import first_few
from stoker.hot.values import reveal
from stoker.instance import Instance
from stoker.plugin.resource import overrides
from stoker.status import RESTORE, Method

_POLL_SECONDS = 0.2


class Restoring:
    def __init__(
        self, work: Work, graph: Graph, node_of: Callable[[Instance], ResourceNode | None]
    ) -> None:
        self.work, self.state, self.graph, self._node_of = work, work.state, graph, node_of
        self.restore = graph.restore = Restore(**work.operation.options.get("restore", {}))
        self.end_with_operation()

    def end_with_operation(self) -> None:
        """Background work restores nothing: what it makes is new."""
        if self.work.background:
            self.restore = self.graph.restore = NO_RESTORE

    def waits(self, node: ResourceNode, step: Step) -> bool:
        """Whether a server must wait for its volumes, or it would boot on what they hold now."""
        if not (self.restore.disks and step.action is Action.UPDATE and step.instance):
            return False
        attached = map(self.state.instances.get, self._attached.get(step.instance.id, ()))
        first = {
            self._node_of(volume)
            for volume in attached
            if volume and volume.current and self._has_disk_in_snapshot(volume)
            if volume.execution.method or not self._is_restored(volume)
        }
        if not (first and first - {None, *node.lineage(), *waiting_for([node])}):
            return False
        self.work.later(clock.now() + _POLL_SECONDS, lambda: self.graph.flow.again(node))
        return True

    def account(self) -> str:
        """Fail if a disk has not come back, and return what to say of those that had no copy."""
        if self.work.operation.action != RESTORE:
            return ""
        context, unsaved, missed = self.work.actions.context, [], dict(self.restore.disks)
        for instance in snapshots.in_service(context):
            path, kind = self.state.path_of(instance), context.plain_kind_of(instance)
            keeps = kind and (kind.holds_data or kind.has_disk or overrides(kind, Method.SNAPSHOT))
            if self._is_restored(instance):
                missed.pop(key_of(path), None)
            elif keeps and key_of(path) not in (*missed, *self.restore.diskless):
                unsaved.append(".".join(path))
        if lost := [".".join(json.loads(key)) for key, disk in missed.items() if disk["declared"]]:
            self.work.failure = f"The saved disk of {first_few(lost, 5)} has not been brought back"
        if not unsaved:
            return ""
        names = first_few(unsaved, 5)
        return f". The snapshot holds no disk of {names}, so that data is not restored"

    def _has_disk_in_snapshot(self, instance: Instance) -> bool:
        return bool(self.restore.source_for(self.state.path_of(instance), instance.implementation))

    def _is_restored(self, instance: Instance) -> bool:
        return instance.disk.source.get("restore") == self.restore.id

    @functools.cached_property
    def _attached(self) -> dict[str, set[str]]:
        """Each server's volumes: those that one resource names together with it."""
        context, found = self.work.actions.context, dict[str, set[str]]()
        for instance in self.state.instances.values():
            values = (*instance.applied.properties.values(), *instance.spec.link)
            ids = (value for value in map(reveal, values) if type(value) is str)
            ends = {
                end: context.plain_kind_of(end)
                for end in filter(None, map(self.state.by_reference, ids))
            }
            volumes = {end.id for end, kind in ends.items() if kind and kind.role == "volume"}
            for end, kind in ends.items():
                if kind and kind.role == "server":
                    found.setdefault(end.id, set()).update(volumes)
        return found
