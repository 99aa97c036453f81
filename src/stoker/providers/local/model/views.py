"""Records in the shapes that OpenStack's APIs give them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from stoker.providers.local.model import floating, names
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.records import (
    Balancer,
    FloatingIP,
    L7Policy,
    L7Rule,
    Listener,
    Member,
    Monitor,
    Network,
    Pool,
    Port,
    Record,
    Route,
    Router,
    Rule,
    SecurityGroup,
    Server,
    Subnet,
)
from stoker.providers.schemas.security_group import PROTOCOLS

_PROTOCOL_NAMES = {number: name for name, number in PROTOCOLS.items()}


def _view(record: Record, **fields: Any) -> dict[str, Any]:
    project = {"tenant_id": record.project, "project_id": record.project}
    first = {"id": record.id, "name": record.name, "description": "", "tags": []}
    return first | record.details | project | fields


def network(records: Records, net: Network) -> dict[str, Any]:
    return _view(
        net,
        status="ACTIVE" if net.up else "DOWN",
        admin_state_up=net.up,
        shared=net.shared,
        port_security_enabled=net.port_security,
        subnets=[each.id for each in records.where(Subnet, network=net.id)],
        mtu=1500,
        l2_adjacency=True,
        qos_policy_id=None,
    )


def subnet(sub: Subnet) -> dict[str, Any]:
    return _view(
        sub,
        network_id=sub.network,
        cidr=sub.cidr,
        ip_version=6 if ":" in sub.cidr else 4,
        gateway_ip=sub.gateway,
        allocation_pools=[{"start": start, "end": end} for start, end in sub.pools],
        host_routes=[{"destination": to, "nexthop": via} for to, via in sub.routes],
        dns_nameservers=sub.nameservers,
        enable_dhcp=sub.details.get("enable_dhcp", True),
    )


def _fixed_ips(of: Port) -> list[dict[str, str]]:
    return [{"subnet_id": where, "ip_address": ip} for ip, where in of.addresses.items()]


def port(records: Records, of: Port) -> dict[str, Any]:
    device = records.get(Record, of.device)
    owner = "compute:nova" if isinstance(device, Server) else "network:router_interface"
    owner = "Octavia" if isinstance(device, Balancer) else owner
    domain = records.need(Network, of.network).details.get("dns_domain") or "openstacklocal."
    hosts = {
        ip: of.details.get("dns_name") or "host-" + ip.replace(".", "-").replace(":", "-")
        for ip in of.addresses
    }
    return _view(
        of,
        network_id=of.network,
        mac_address=of.mac,
        fixed_ips=_fixed_ips(of),
        security_groups=of.groups,
        allowed_address_pairs=of.pairs,
        admin_state_up=of.up,
        port_security_enabled=of.port_security,
        status="ACTIVE" if device and of.up else "DOWN",
        device_id=device.id if device else of.details.get("device_id", ""),
        device_owner=owner if device else of.details.get("device_owner", ""),
        dns_assignment=[
            {"ip_address": ip, "hostname": name, "fqdn": f"{name}.{domain}"}
            for ip, name in hosts.items()
        ],
        qos_policy_id=None,
    )


def router(records: Records, of: Router) -> dict[str, Any]:
    gateway = None
    if uplink := records.get(Port, of.gateway_port):
        gateway = {
            "network_id": uplink.network,
            "enable_snat": of.snat,
            "external_fixed_ips": _fixed_ips(uplink),
        }
    status = "ACTIVE" if of.up else "DOWN"
    routes = [
        {"destination": each.destination, "nexthop": each.nexthop}
        for each in records.where(Route, router=of.id)
    ]
    return _view(
        of, status=status, admin_state_up=of.up, external_gateway_info=gateway, routes=routes
    )


def rule(of: Rule) -> dict[str, Any]:
    protocol = None if of.protocol is None else _PROTOCOL_NAMES.get(of.protocol, str(of.protocol))
    return _view(
        of,
        security_group_id=of.group,
        direction=of.direction,
        ethertype=f"IPv{of.version}",
        protocol=protocol,
        port_range_min=of.low,
        port_range_max=of.high,
        remote_ip_prefix=of.prefix,
        remote_group_id=of.remote_group,
    )


def security_group(records: Records, group: SecurityGroup) -> dict[str, Any]:
    rules = [rule(each) for each in records.where(Rule, group=group.id)]
    return _view(group, stateful=group.stateful, security_group_rules=rules)


def floating_ip(records: Records, of: FloatingIP, forwarded: Mapping[str, int]) -> dict[str, Any]:
    inner, fixed = floating.target(records, of) or (None, None)
    plugged = (port for each in records.all(Router) for port in records.where(Port, device=each.id))
    routers = (port.device for port in plugged if inner and port.network == inner.network)
    return _view(
        of,
        floating_network_id=of.network,
        floating_ip_address=of.address,
        port_id=of.port,
        fixed_ip_address=fixed,
        router_id=next(routers, None),
        status="ACTIVE" if inner else "DOWN",
        forwarded_ports=dict(forwarded),
    )


def balanced(
    of: Balancer | Listener | Pool | Member | Monitor | L7Policy | L7Rule, **fields: Any
) -> dict[str, Any]:
    return _view(of, admin_state_up=of.up, provisioning_status="ACTIVE", **fields)


def ids(of: Iterable[Record]) -> list[dict[str, str]]:
    return [{"id": record.id} for record in of]


def surroundings(records: Records, of: Port) -> dict[str, Any]:
    """A port's network and subnets in full, as Heat adds them to attributes."""
    return {
        "network": network(records, records.need(Network, of.network)),
        "subnets": [subnet(records.need(Subnet, where)) for where in of.addresses.values()],
    }


def addresses(records: Records, server: Server) -> dict[str, list[dict[str, Any]]]:
    """A server's fixed and floating addresses, under each network's name and then its id."""
    by_name: dict[str, list[dict[str, Any]]] = {}
    by_id: dict[str, list[dict[str, Any]]] = {}
    for listed in names.listed_ports(server):
        inner = records.get(Port, listed)
        if inner is None or inner.device != server.id:
            continue
        found = [(ip, "fixed", inner.id) for ip in inner.addresses] + [
            (each.address, "floating", "") for each in records.where(FloatingIP, port=inner.id)
        ]
        entries = [
            {
                "addr": ip,
                "version": 6 if ":" in ip else 4,
                "OS-EXT-IPS-MAC:mac_addr": inner.mac,
                "OS-EXT-IPS:type": kind,
                "port": port_id or None,
            }
            | (surroundings(records, inner) if port_id else {})
            for ip, kind, port_id in found
        ]
        by_name.setdefault(records.need(Network, inner.network).name, []).extend(entries)
        by_id.setdefault(inner.network, []).extend(entries)
    return by_name | by_id


def server(records: Records, of: Server) -> dict[str, Any]:
    ports = records.where(Port, device=of.id)
    groups = dict.fromkeys(group for each in ports for group in each.groups)
    by_id = {each.network for each in ports}
    added_by_heat = ("port", "network", "subnets")
    listed = {
        name: [{key: each[key] for key in each if key not in added_by_heat} for each in found]
        for name, found in addresses(records, of).items()
        if name not in by_id
    }
    return _view(
        of,
        addresses=listed,
        security_groups=[{"name": records.need(SecurityGroup, group).name} for group in groups],
        accessIPv4="",
        accessIPv6="",
    ) | {
        "OS-EXT-SRV-ATTR:hostname": of.hostname,
        "OS-EXT-SRV-ATTR:instance_name": f"instance-{of.id[:8]}",
    }
