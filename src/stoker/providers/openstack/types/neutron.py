"""The fields that several of Neutron's types have."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from stoker.providers.openstack import kinds
from stoker.providers.openstack.fields import Apart, Field, Ref, Spread, Tags
from stoker.providers.openstack.kinds import Kind, Real
from stoker.providers.openstack.site import Site

NEUTRON_FIELDS: Mapping[str, Field] = {
    "value_specs": Spread(),
    "tags": Tags(),
    "qos_policy": Ref("qos_policy_id", of=kinds.QOS_POLICY, unset=None),
    "dns_domain": Field(unset=""),
    "dns_name": Field(unset=""),
    "port_security_enabled": Field(unset=True),
    "availability_zone_hints": Field(unset=[]),
}


@dataclass(frozen=True, kw_only=True)
class Agents(Apart):
    """The agents that host a network or a router."""

    listing: str
    hosted: str

    def apply(self, site: Site, kind: Kind, real: Real, desired: Any, old: Any) -> None:
        desired, old = ({v} if type(v) is str else set(v or ()) for v in (desired, old))
        present = {agent["id"] for agent in site.ask(kind, site.id, self.listing)["agents"]}
        for agent in (present if desired else present & old) - desired:
            site.remove(kinds.AGENT, agent, self.hosted, site.id)
        for agent in desired - present:
            site.send("POST", kinds.AGENT, agent, self.hosted, json={f"{kind.one}_id": site.id})
