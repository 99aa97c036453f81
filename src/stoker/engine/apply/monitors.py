"""Which monitored instances, such as pool members, show whether a changed instance works."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from stoker.engine.actions.context import StackContext
from stoker.engine.apply.links import attached
from stoker.graph.model.stored import TEMPLATE, with_insides
from stoker.hot.values import leaves, reveal, unwrap
from stoker.instance import Instance
from stoker.plugin.resource import overrides
from stoker.status import Method

_WHOM_IT_CHECKS = ("source", "source_address", "address")


class Monitors:
    """The instances of a root stack whose types have `check_health`."""

    def __init__(self, context: StackContext) -> None:
        self._context, self._state = context, context.state
        self._all: set[Instance] = set()
        self._by_subject: dict[str, set[Instance]] = {}
        for instance in self._state.instances.values():
            self.learn(instance)

    def __bool__(self) -> bool:
        return bool(self._all)

    def __contains__(self, instance: Instance) -> bool:
        return instance in self._all

    def learn(self, instance: Instance) -> None:
        if (kind := self._context.installed_kind_of(instance)) and overrides(
            kind, Method.CHECK_HEALTH
        ):
            self._all.add(instance)
            for name in _WHOM_IT_CHECKS:
                if type(subject := unwrap(instance.applied.properties.get(name))) is str:
                    self._by_subject.setdefault(subject, set()).add(instance)

    def of(self, change: Instance) -> list[Instance]:
        """Those on it, on the server that it runs on, and in the group's member that holds either.

        Other software on that server counts too, unless it was failing already.
        """
        own = [change, *filter(None, [host_of(self._context, change)])]
        near = {each for one in own for each in self._member_around(one)}
        found = near | {link for link, _ in attached(self._state, near)}
        for subject in (text for each in near for text in self._names(each)):
            found |= self._by_subject.get(subject, set())
        ours = (each for each in found & self._all if not self._fails_elsewhere(each, change))
        return sorted(ours, key=lambda instance: instance.serial)

    def on(self, server: Instance) -> set[Instance]:
        """Those that check this very server, by its id or an address."""
        return {each for name in self._names(server) for each in self._by_subject.get(name, ())}

    def _member_around(self, instance: Instance) -> Iterator[Instance]:
        """All of the innermost member of a group that holds it, or else only itself."""
        holders = list(self._state.lineage(instance))
        pairs = itertools.pairwise(holders)
        member = next((inner for inner, outer in pairs if outer.implementation != TEMPLATE), None)
        return with_insides(self._state, member or instance)

    def _names(self, instance: Instance) -> Iterator[str]:
        """Its id and, for a server, whatever may be an address."""
        kind = self._context.installed_kind_of(instance)
        attributes = instance.attributes if kind and kind.role == "server" else {}
        own = [instance.reference, *(v for name, v in attributes.items() if name != "show")]
        return (each for each in leaves(reveal(own)) if type(each) is str)

    def _fails_elsewhere(self, monitored: Instance, change: Instance) -> bool:
        if not (monitored.observed.degraded and monitored.spec.link):
            return False
        source = self._state.by_reference(str(unwrap(monitored.spec.link[0])))
        software = (self._context.installed_kind_of(each) for each in (source, change) if each)
        return source not in (None, change) and all(kind and kind.runs_on for kind in software)


def host_of(context: StackContext, instance: Instance) -> Instance | None:
    """The server that a deployment runs on, if that is of this root stack."""
    kind = context.installed_kind_of(instance)
    server = unwrap(instance.applied.properties.get(kind.runs_on or "")) if kind else None
    return context.state.by_reference(server) if type(server) is str else None
