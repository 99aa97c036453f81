"""What stands in a resource's way: another with the same claim, or one that occupies it."""

from __future__ import annotations

import collections
import contextlib
import functools
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from stoker.graph.model.desired import RETAIN, Desired
from stoker.graph.model.stored import Stored, instances_in, with_insides
from stoker.hot.diagnostics import first_few
from stoker.hot.values import reveal
from stoker.instance import Instance
from stoker.plugin import ResourceType
from stoker.plugin.catalog import Catalog, PluginError
from stoker.plugin.resource import overrides
from stoker.plugin.schema import NotKnownYet, build
from stoker.status import COMPLETE, INIT, Method


class Conflicts:
    def __init__(self, stored: Stored, catalog: Catalog, root_id: str) -> None:
        self._stored, self._catalog, self._root_id = stored, catalog, root_id

    def rivals(self, desired: Desired, own: Collection[Instance]) -> list[Instance]:
        """The instances of other resources that have what this one claims, and can make way."""
        kind = desired.target.kind
        if kind is None or desired.external_id is not None:
            return []
        claims = _claims(kind, desired.properties)
        sharing = (each for claim in sorted(claims) for each in self._claimants.get(claim, ()))
        return [
            each
            for each in dict.fromkeys(sharing)
            if each not in own and self._is_rival(kind, desired, claims, each)
        ]

    def keeps_its_claim(self, rival: Instance, wanted: Desired | None, other: Desired) -> bool:
        """Whether a rival that stays certainly has a port or an address that `other` claims.

        Other claims may be shared after all, as a volume can be, so their cloud decides.
        """
        its, kind = self.kind_of(rival), other.target.kind
        whole = rival.status == COMPLETE and not rival.observed.drift.gone
        if not (its and kind and wanted and whole and self.releases(rival)):
            return False
        kept = _claims(its, rival.applied.properties) & _claims(its, wanted.properties)
        return bool(kept & _claims(kind, other.properties))

    def occupants(self, old: Instance, going: Collection[Instance]) -> list[Instance]:
        """Those that keep an instance from being deleted, other than what is `going` with it."""
        kind = self.kind_of(old)
        if kind is None or not overrides(kind, "is_occupied_by"):
            return []
        return [
            each
            for each in self._all()
            if not (each in going or each.inner_id or each.observed.drift.gone)
            and kind.is_occupied_by(reveal(old.attributes), reveal(each.attributes))
        ]

    def holds_nothing(self, instance: Instance) -> bool:
        kind = self.kind_of(instance)
        return kind is not None and not (kind.holds_data or kind.has_disk)

    def releases(self, instance: Instance) -> bool:
        """Whether it can make way without being deleted."""
        kind = self.kind_of(instance)
        return kind is not None and overrides(kind, Method.RELEASE)

    def kind_of(self, instance: Instance) -> ResourceType | None:
        with contextlib.suppress(PluginError):
            return None if instance.inner_id else self._catalog.get(instance.implementation)
        return None

    def _all(self) -> Iterator[Instance]:
        for outer in instances_in(self._stored, self._root_id):
            yield from (each for each in with_insides(self._stored, outer) if each.action != INIT)

    @functools.cached_property
    def _claimants(self) -> Mapping[str, list[Instance]]:
        """Made once, since what an operation makes later is not leaving."""
        found = collections.defaultdict(list)
        for each in self._all():
            if (kind := self.kind_of(each)) and (self.holds_nothing(each) or self.releases(each)):
                for claim in {c for values in _versions(each) for c in _claims(kind, values)}:
                    found[claim].append(each)
        return found

    def _is_rival(
        self, kind: ResourceType, desired: Desired, claims: set[str], other: Instance
    ) -> bool:
        its = self.kind_of(other)
        if its is None or other.spec.external or other.spec.deletion_policy == RETAIN:
            return False
        if other.execution.released and other.status == COMPLETE:
            return False
        if type(its) is type(kind) and _can_share(kind, desired, other):
            return False
        shared = [values for values in _versions(other) if claims & _claims(its, values)]
        if type(its) is not type(kind) or not overrides(kind, "collides"):
            return bool(shared)
        props = build(kind.Properties, desired.properties)
        with contextlib.suppress(NotKnownYet):
            return any(kind.collides(props, build(kind.Properties, each)) for each in shared)
        return bool(shared)


def occupied(path: str, occupants: Collection[str]) -> tuple[str, str]:
    """The message and the hint for a resource that must be deleted first, and cannot be."""
    return (
        f"{path} must be deleted before what takes its place is made, "
        f"but it is in use by {first_few(sorted(occupants), 3)}",
        "move or remove what uses it in an update of its own, or add a new one beside it",
    )


def taken(path: str, holder: str) -> tuple[str, str]:
    return f"{path} needs a port or an address that {holder} has, and keeps", "give it another"


def _can_share(kind: ResourceType, desired: Desired, other: Instance) -> bool:
    """Whether the new resource can take the real thing over, which is then not interrupted."""
    if kind.reference_counted and other.status == COMPLETE:
        with contextlib.suppress(NotKnownYet):
            wanted = build(kind.Properties, desired.properties)
            return bool(wanted == build(kind.Properties, other.applied.properties))
    return False


def _versions(instance: Instance) -> Iterator[Mapping[str, Any]]:
    """Until an update has succeeded, the real thing may have its old properties."""
    return filter(None, (instance.applied.properties, instance.execution.previous))


def _claims(kind: ResourceType, properties: Mapping[str, Any]) -> set[str]:
    if overrides(kind, "claims") or (kind.expendable and overrides(kind, "collides")):
        with contextlib.suppress(NotKnownYet):
            return set(kind.claims(build(kind.Properties, properties)))
    return set()
