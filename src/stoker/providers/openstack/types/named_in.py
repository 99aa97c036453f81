"""The relationship `named_in`, for a zone of Designate's as well."""

from __future__ import annotations

import dataclasses
import threading
from collections import defaultdict
from collections.abc import Collection

from stoker.plugin import Context, Failure, Gone, Observed
from stoker.providers.dns import named_in
from stoker.providers.dns.zone import is_zone
from stoker.providers.openstack import kinds
from stoker.providers.openstack.kinds import Real
from stoker.providers.openstack.refusals import PATIENCE, Busy, Refusal
from stoker.providers.openstack.site import Site
from stoker.providers.openstack.statuses import State
from stoker.providers.openstack.types import zones

_zone_locks: dict[str, threading.Lock] = defaultdict(threading.Lock)


class _DesignateZone:
    def __init__(self, ctx: Context, reference: str) -> None:
        self._site = Site(ctx)
        zone = self._site.resolve(kinds.ZONE, reference)
        self.identity, self._name = f"designate:{zone['id']}", zone["name"].lower()
        self._kind = kinds.RECORD_SET.under(zone["id"])

    def full_name(self, text: str) -> str:
        name = self._name if text == "@" else text.lower()
        name = name if name.endswith(".") else f"{name}.{self._name}"
        if not f".{name}".endswith(f".{self._name}"):
            raise Failure(f"{name} is not in the zone {self._name}")
        return name

    def read(self, name: str, kind: str) -> tuple[set[str], int | None]:
        found = self._set(name, kind)
        if found is None or found["action"] == "DELETE":
            return set(), None
        return set(found["records"]), found["ttl"]

    def write(
        self, name: str, kind: str, add: Collection[str], remove: Collection[str], ttl: int
    ) -> None:
        """Designate takes only a whole set, so the links of one zone take turns."""
        with _zone_locks[self.identity]:
            found = self._set(name, kind)
            if found and found["action"] == "DELETE":
                if add:
                    raise Busy(f"Designate is still deleting {name}")
                return
            records = sorted({*(found["records"] if found else ()), *add} - {*remove})
            if found and records:
                self._site.change(
                    self._kind, found["id"], {"records": records, **({"ttl": ttl} if add else {})}
                )
            elif found:
                self._site.remove(self._kind, found["id"])
            elif records:
                body = {"name": name, "type": kind, "records": records, "ttl": ttl}
                self._site.ctx.data["record_set"] = self._make(body)

    def _make(self, body: Real) -> str:
        """The set may have come since it was read, by a request of ours that had no answer."""
        try:
            return str(self._site.make(self._kind, body)["id"])
        except Refusal as refusal:
            if refusal.status == 409:
                raise Busy(str(refusal), 1, PATIENCE) from None
            raise

    def _set(self, name: str, kind: str) -> Real | None:
        """A listing may be partial, so the set that was last seen is also asked for by its id."""
        data = self._site.ctx.data
        found = next(iter(self._site.where(self._kind, name=name, type=kind)), None)
        if found is None and "record_set" in data:
            found = self._site.get(self._kind, data["record_set"])
        if found is None:
            return None
        state, reason = zones.STATUSES.read(self._kind.noun, found)
        if state is State.UNKNOWN:
            raise Busy(reason)
        if state is State.GONE:
            return None
        data["record_set"] = found["id"]
        self._site.ctx.progress["lag"] = reason if state is State.RETRIED else None
        return found


class NamedIn(named_in.NamedIn):
    """From a server, a group, a port or a floating IP to a zone: one A or AAAA record each."""

    def zone(self, ctx: Context, props: named_in.NamedIn.Properties) -> named_in.Records:
        if "zone" in ctx.data or is_zone(ctx.stoker.properties_of(props.target)):
            return super().zone(ctx, props)
        return _DesignateZone(ctx, props.target)

    def observe(self, ctx: Context, props: named_in.NamedIn.Properties) -> Observed | Gone:
        seen = super().observe(ctx, props)
        lag = ctx.progress.get("lag")
        return dataclasses.replace(seen, pending=lag) if isinstance(seen, Observed) else seen
