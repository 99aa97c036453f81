"""OS::Neutron::Subnet on the local cloud."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from stoker.plugin import Context, Failure, Problem
from stoker.providers.local.model import records as model
from stoker.providers.local.model import subnets, views
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.edit import Edit
from stoker.providers.local.types import limits
from stoker.providers.local.types.recorded import Recorded
from stoker.providers.schemas import subnet as schema
from stoker.providers.schemas.subnet import NO_GATEWAY, SubnetProperties
from stoker.providers.schemas.subnet_layout import changing

_IGNORED = {
    "value_specs": limits.NO_EXTENSIONS,
    "tenant_id": limits.OWN_PROJECT,
    "segment": "a network is one segment",
    "enable_dhcp": "servers are always given their addresses",
}


class Subnet(Recorded[model.Subnet, SubnetProperties], schema.Subnet):
    """A range of IPv4 or IPv6 addresses on a network."""

    kind = model.Subnet
    readable = ("name", "ip_version", "enable_dhcp", "dns_nameservers", "tags")

    def check(self, props: SubnetProperties) -> Iterable[Problem]:
        yield from limits.ignored(props, _IGNORED)
        yield from super().check(props)

    def make(self, edit: Edit, props: SubnetProperties) -> model.Subnet:
        network = edit.network(props.network)
        if network.project != edit.ctx.project:
            raise Failure(f"{network} belongs to another project")
        if props.cidr:
            cidr = subnets.block(props.cidr)
        elif pool := _pool_of(edit, props):
            cidr = subnets.range_from(edit.records, pool, props.ip_version, props.prefixlen)
        else:
            cidr = subnets.spare_range(edit.records, props.ip_version, props.prefixlen)
        if cidr.version != props.ip_version:
            raise Failure(f"{cidr} is not an IPv{props.ip_version} range; set ip_version")
        subnets.check_range(edit.records, network, cidr)
        slaac = (props.ipv6_address_mode or props.ipv6_ra_mode) in ("slaac", "dhcpv6-stateless")
        if slaac and cidr.prefixlen != 64:
            raise Failure("a subnet whose addresses come from MAC addresses must be a /64")
        subnet = model.Subnet(**edit.own(), network=network.id, cidr=str(cidr), slaac=slaac)
        return edit.records.add(subnet)

    def configure(
        self,
        edit: Edit,
        record: model.Subnet,
        props: SubnetProperties,
        old: SubnetProperties | None,
    ) -> None:
        record.name = edit.name(props.name)
        record.nameservers = [str(subnets.address(each)) for each in props.dns_nameservers if each]
        record.routes = []
        for route in props.host_routes or ():
            destination, via = subnets.block(route.destination), subnets.address(route.nexthop)
            if not destination.version == via.version == props.ip_version:
                raise Failure(f"the host route to {destination} is not IPv{props.ip_version}")
            record.routes.append([str(destination), str(via)])
        record.details = {
            "tags": props.tags or [],
            "enable_dhcp": props.enable_dhcp,
            "ipv6_ra_mode": props.ipv6_ra_mode,
            "ipv6_address_mode": props.ipv6_address_mode,
            "subnetpool_id": props.subnetpool,
        }
        if old is None:
            subnets.lay_out(record, _first_gateway(record, props), _spans(props.as_dict()))
        else:
            with changing(edit.ctx, props, old, views.subnet(record)) as layout:
                _change_layout(edit.records, record, props, layout)

    def ports(self, records: Records, record: model.Subnet) -> list[str]:
        mentioning = records.all(model.Port, record.id)
        return [port.id for port in mentioning if record.id in port.addresses.values()]

    def describe(self, ctx: Context, records: Records, record: model.Subnet) -> dict[str, Any]:
        return views.subnet(record)


def _first_gateway(record: model.Subnet, props: SubnetProperties) -> subnets.Address | None:
    if props.gateway_ip in (None, "auto"):
        return subnets.usable(subnets.block(record.cidr))[0]
    return None if props.gateway_ip in NO_GATEWAY else subnets.address(props.gateway_ip)


def _spans(fields: Mapping[str, Any]) -> list[list[str]]:
    return [[each["start"], each["end"]] for each in fields.get("allocation_pools", ())]


def _change_layout(
    records: Records, record: model.Subnet, props: SubnetProperties, layout: Mapping[str, Any]
) -> None:
    """Pools that the template does not give make room for a new gateway."""
    before, gives_pools = record.gateway, "allocation_pools" in layout
    text, pools = layout.get("gateway_ip", before), _spans(layout) if gives_pools else record.pools
    makes_room = text not in (None, before) and not (gives_pools or props.allocation_pools)
    gateway = None if text is None else subnets.address(text)
    subnets.lay_out(record, gateway, () if makes_room else pools)
    record.pools = record.pools if pools else []
    for port in records.all(model.Port) if before != record.gateway else ():
        router = records.get(model.Router, port.device)
        if router and port.addresses.get(before or "") == record.id:
            raise Failure(f"the gateway {before} is in use by {router}")


def _pool_of(edit: Edit, props: SubnetProperties) -> model.Note | None:
    pool = edit.look_up(model.Note, props.subnetpool) if props.subnetpool else None
    return pool if pool and "prefixes" in pool.details else None
