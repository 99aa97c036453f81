"""Neutron's networks, subnets, subnet pools, address scopes, trunks and RBAC policies."""

from __future__ import annotations

import ipaddress
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from stoker.providers.openstack import kinds
from stoker.providers.openstack.fields import Apart, Field, Ref, respelled
from stoker.providers.openstack.kinds import Kind, Real
from stoker.providers.openstack.refusals import NoRoute, Refusal
from stoker.providers.openstack.rest import Rest, Values
from stoker.providers.openstack.site import Site
from stoker.providers.openstack.statuses import Reading, Statuses
from stoker.providers.openstack.types.neutron import NEUTRON_FIELDS, Agents
from stoker.providers.schemas import network, networking, subnet
from stoker.providers.schemas.subnet_layout import LAYOUT, changing


class _Network(Rest):
    kind = kinds.NETWORK
    statuses = Statuses(
        serving=("ACTIVE",), pending=("BUILD",), degraded=("DOWN",), broken=("ERROR",)
    )

    def more_attributes(self, site: Site, real: Real) -> Values:
        """Few users may list segments, and few clouds have them."""

        def segments() -> list[Real]:
            try:
                return site.session.every(
                    kinds.SEGMENT, **{} if site.observing else {"network_id": real["id"]}
                )
            except (Refusal, NoRoute):
                return []

        found = site.shared("segments", segments)
        ours = [each for each in found if each["network_id"] == real["id"]]
        return {"segments": ours, "subnets": sorted(real["subnets"])}


class Net(_Network, network.Net):
    """A layer 2 network."""

    fields: ClassVar = {
        **NEUTRON_FIELDS,
        "dhcp_agent_ids": Agents(listing="dhcp-agents", hosted="dhcp-networks"),
    }


class ProviderNet(_Network, networking.ProviderNet):
    """A network that is tied to a physical one."""

    fields: ClassVar = {
        **NEUTRON_FIELDS,
        "network_type": Field("provider:network_type"),
        "physical_network": Field("provider:physical_network"),
        "segmentation_id": Field("provider:segmentation_id"),
        "router_external": Field("router:external"),
    }


class Subnet(Rest, subnet.Subnet):
    """A range of IP addresses on a network."""

    kind = kinds.SUBNET
    fields: ClassVar = {
        **NEUTRON_FIELDS,
        "network": Ref("network_id", of=kinds.NETWORK),
        "subnetpool": Ref("subnetpool_id", of=kinds.SUBNET_POOL),
        "segment": Ref("segment_id", of=kinds.SEGMENT),
        "gateway_ip": Apart(),
        "host_routes": Field(unset=[]),
    }

    def body(self, site: Site, props: subnet.SubnetProperties, names: Collection[str]) -> Values:
        body = super().body(site, props, names)
        if "gateway_ip" in names and props.gateway_ip not in (None, "auto"):
            body["gateway_ip"] = None if props.gateway_ip in subnet.NO_GATEWAY else props.gateway_ip
        if "dns_nameservers" in body:
            body["dns_nameservers"] = [each for each in body["dns_nameservers"] if each]
        if not body.get("prefixlen"):
            body.pop("prefixlen", None)
        return body

    def put(self, site: Site, props: Any, real: Real, changed: Collection[str], old: Any) -> None:
        body = self.body(site, props, [name for name in changed if name not in LAYOUT])
        with changing(site.ctx, props, old, real) as layout:
            if body or layout:
                site.change(self.kind, site.id, body | layout)

    def properties(self, site: Site, props: subnet.SubnetProperties, real: Real) -> Values:
        seen, desired = super().properties(site, props, real), props.gateway_ip
        if desired not in (None, "auto"):
            none = desired if desired in subnet.NO_GATEWAY else "~"
            seen["gateway_ip"] = respelled(real["gateway_ip"], desired) or none
        if not props.allocation_pools:  # in a create, Neutron takes an empty list for no choice
            seen.pop("allocation_pools", None)
        if "dns_nameservers" in seen:
            seen["dns_nameservers"] += [each for each in props.dns_nameservers if not each]
        return seen


@dataclass(frozen=True)
class _Prefixes(Field):
    def read(self, site: Site, name: str, real: Real, desired: Any) -> Any:
        """Neutron joins ranges that touch."""

        def joined(ranges: Any) -> set[Any]:
            blocks: list[Any] = [ipaddress.ip_network(each, strict=False) for each in ranges]
            return set(ipaddress.collapse_addresses(blocks))

        return desired if joined(desired) == joined(real[name]) else real[name]


class SubnetPool(Rest, networking.SubnetPool):
    """Ranges from which subnets are cut."""

    kind = kinds.SUBNET_POOL
    fields: ClassVar = {
        **NEUTRON_FIELDS,
        "prefixes": _Prefixes(),
        "address_scope": Ref("address_scope_id", of=kinds.ADDRESS_SCOPE, unset=None),
    }


@dataclass(frozen=True)
class _SubPorts(Field):
    def write(self, site: Site, name: str, value: Any) -> Mapping[str, Any]:
        return {} if site.id else {name: _sub_ports(site, value)}

    def read(self, site: Site, name: str, real: Real, desired: Any) -> Any:
        def spelled(port_id: str) -> Any:
            return site.spelling(kinds.PORT, port_id, [each["port"] for each in desired])

        return [
            {"port": spelled(each["port_id"]), **{k: v for k, v in each.items() if k != "port_id"}}
            for each in real[name]
            if any(site.means(kinds.PORT, own["port"], each["port_id"]) for own in desired)
        ]

    def apply(self, site: Site, kind: Kind, real: Real, desired: Any, old: Any) -> None:
        new, present = _sub_ports(site, desired or ()), real["sub_ports"]
        known = {
            site.last_id_of(kinds.PORT, each["port"]) for each in (*(old or ()), *(desired or ()))
        }
        going = [
            {"port_id": e["port_id"]} for e in present if e not in new and e["port_id"] in known
        ]
        if going:
            site.send("PUT", kind, site.id, "remove_subports", json={"sub_ports": going})
        if coming := [each for each in new if each not in present]:
            site.send("PUT", kind, site.id, "add_subports", json={"sub_ports": coming})


def _sub_ports(site: Site, desired: Any) -> list[Real]:
    return [
        {
            "port_id": site.id_of(kinds.PORT, each["port"]),
            "segmentation_type": each["segmentation_type"],
            "segmentation_id": each["segmentation_id"],
        }
        for each in desired
    ]


class Trunk(Rest, networking.Trunk):
    """Carries several ports, each as a VLAN, on one."""

    kind = kinds.TRUNK
    statuses = Statuses(
        serving=("ACTIVE", "DOWN"),  # DOWN while no server has its port
        pending=("BUILD",),
        degraded={"DEGRADED": "some of its subports could not be wired"},
        broken=("ERROR",),
    )
    fields: ClassVar = {
        "port": Ref("port_id", of=kinds.PORT),
        "sub_ports": _SubPorts(),
        "admin_state_up": Field(unset=True),
    }

    def diagnose(self, site: Site, props: Any, real: Real) -> Reading:
        """A trunk's admin_state_up only locks its list of subports."""
        return self.reading(real)


class AddressScope(Rest, networking.AddressScope):
    """Subnet pools whose addresses are unique among them, and are routed without NAT."""

    kind, marked = kinds.ADDRESS_SCOPE, None
    fields: ClassVar = {"tenant_id": Ref(of=kinds.PROJECT)}


class RBACPolicy(Rest, networking.RBACPolicy):
    """Lets another project use one of Neutron's objects."""

    kind, marked, longest_name = kinds.RBAC_POLICY, None, 0
    likeness = ("object_id", "action", "target_tenant")

    def body(self, site: Site, props: Any, names: Collection[str]) -> Values:
        body = super().body(site, props, names)
        if "object_id" in body:
            shared = kinds.BY_CONSTRAINT[f"neutron.{props.object_type}"]
            body["object_id"] = site.id_of(shared, props.object_id)
        return body
