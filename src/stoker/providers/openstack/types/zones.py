"""Designate's zones and record sets."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from stoker.providers.openstack import kinds
from stoker.providers.openstack.fields import Field
from stoker.providers.openstack.kinds import Real
from stoker.providers.openstack.rest import Rest, Values
from stoker.providers.openstack.site import Site
from stoker.providers.openstack.statuses import Reading, State, Statuses
from stoker.providers.schemas import zones as schema

STATUSES = Statuses(
    serving=("ACTIVE",),
    pending=("PENDING",),
    retried={"ERROR": "its name servers lag, and Designate sends it to them again"},
    gone=("DELETED",),
)


class _InDesignate(Rest):
    """Name servers answer with what they last took, so nothing here is ever broken."""

    longest_name, longest_mark, statuses = 0, 160, STATUSES

    def changeable(self, site: Site, props: Any) -> Real:
        return self.idle(site, props)


class Zone(_InDesignate, schema.Zone):
    """A DNS zone."""

    kind = kinds.ZONE
    fields: ClassVar = {"primaries": Field("masters")}

    def diagnose(self, site: Site, props: Any, real: Real) -> Reading:
        """Each change to one of its records makes it PENDING, and it goes on serving."""
        publishing = (real.get("status"), real.get("action")) == ("PENDING", "UPDATE")
        return Reading(State.SERVING) if publishing else super().diagnose(site, props, real)

    def body(self, site: Site, props: schema.Zone.Properties, names: Collection[str]) -> Values:
        unused = ("primaries",) if props.type == "PRIMARY" else ("email", "ttl")
        return super().body(site, props, [name for name in names if name not in unused])

    def properties(self, site: Site, props: schema.Zone.Properties, real: Real) -> Values:
        seen = super().properties(site, props, real)
        unused = ("primaries",) if real["type"] == "PRIMARY" else ("email", "ttl")
        return {name: value for name, value in seen.items() if name not in unused}


@dataclass(frozen=True)
class _Records(Field):
    def write(self, site: Site, name: str, value: Any) -> Mapping[str, Any]:
        return {name: list(dict.fromkeys(map(str, value)))}

    def read(self, site: Site, name: str, real: Real, desired: Any) -> Any:
        seen = super().read(site, name, real, desired)
        return desired if set(map(str, seen)) == set(map(str, desired)) else seen


class RecordSet(_InDesignate, schema.RecordSet):
    """The DNS records of one name and type."""

    kind, parent = kinds.RECORD_SET, "zone"
    fields: ClassVar = {"records": _Records(), "ttl": Field(unset=None)}

    def body(self, site: Site, props: Any, names: Collection[str]) -> Values:
        body = super().body(site, props, names)
        if not site.id and not body.get("name", "").endswith("."):
            zone = site.resolve(kinds.ZONE, props.zone)["name"]
            body["name"] = f"{body['name']}.{zone}" if "name" in body else zone
        return body
