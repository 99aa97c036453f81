"""What is limited on OpenStack: the project's quotas, and the addresses of its subnets.

Every call here is one that a project's member may make. Neutron's own count of free addresses is
for admins, so the ports are counted. Other projects' are not seen, which can only hide a shortage.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

from stoker.plugin import ResourceType
from stoker.providers.openstack import kinds
from stoker.providers.openstack.kinds import Kind, Real
from stoker.providers.openstack.naming import Unclear, resolve
from stoker.providers.openstack.session import Session
from stoker.providers.schemas import (
    addresses,
    balancing,
    compute,
    floating_ip,
    network,
    networking,
    port,
    router,
    security_group,
    server,
    subnet,
    volumes,
)

_LIMITS = {
    "servers": ("compute", "maxTotalInstances", "totalInstancesUsed"),
    "cores": ("compute", "maxTotalCores", "totalCoresUsed"),
    "MB of memory": ("compute", "maxTotalRAMSize", "totalRAMUsed"),
    "server groups": ("compute", "maxServerGroups", "totalServerGroupsUsed"),
    "volumes": ("block_storage", "maxTotalVolumes", "totalVolumesUsed"),
    "GB of volumes": ("block_storage", "maxTotalVolumeGigabytes", "totalGigabytesUsed"),
}
"""Each with its service, and its two keys in that service's /limits."""
_NEUTRON = {
    "networks": "network",
    "subnets": "subnet",
    "ports": "port",
    "routers": "router",
    "floating IPs": "floatingip",
    "security groups": "security_group",
}
_BALANCERS = "load balancers"
_ONE_EACH: dict[type[ResourceType], str] = {
    server.Server: "servers",
    compute.ServerGroup: "server groups",
    volumes.Volume: "volumes",
    network.Net: "networks",
    networking.ProviderNet: "networks",
    subnet.Subnet: "subnets",
    port.Port: "ports",
    router.Router: "routers",
    floating_ip.FloatingIP: "floating IPs",
    compute.FloatingIP: "floating IPs",
    security_group.SecurityGroup: "security groups",
    balancing.LoadBalancer: _BALANCERS,
}


class Room:
    """It asks the cloud each question once."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._get, self._named = functools.cache(self._read), functools.cache(self._resolve)
        self._free = functools.cache(self._count_free)
        self._address = functools.cache(self._count_addresses)

    def needs(self, kind: ResourceType, props: Any) -> Iterator[tuple[str, int, int]]:
        for what, amount in self._quotas(kind, props):
            if (free := self._free(what)) is not None:
                yield f"{what} in the project's quota", amount, max(free, 0)
        yield from filter(None, map(self._address, addresses.draws(kind, props)))

    def _quotas(self, kind: ResourceType, props: Any) -> Iterator[tuple[str, int]]:
        yield from ((what, 1) for base, what in _ONE_EACH.items() if isinstance(kind, base))
        if isinstance(kind, volumes.Volume) and props.size:
            yield "GB of volumes", props.size
        if not isinstance(kind, server.Server):
            return
        if flavor := self._named(kinds.FLAVOR, props.flavor):
            yield from (("cores", flavor["vcpus"]), ("MB of memory", flavor["ram"]))
        for each in props.networks or ():
            if not (each.has("port") or each.has("allocate_network")):
                yield "ports", 1
        for disk in (*(props.block_device_mapping or ()), *(props.block_device_mapping_v2 or ())):
            if disk.has("volume_size") and not disk.has("volume_id"):
                yield from (("volumes", 1), ("GB of volumes", disk.volume_size))

    def _count_free(self, what: str) -> int | None:
        """None if there is no limit."""
        project = self._session.access.project_id
        if what in _LIMITS:
            service, most, in_use = _LIMITS[what]
            found = self._get(service, "/limits").get("limits", {}).get("absolute", {})
            limit, used = found.get(most), found.get(in_use, 0)
        elif what in _NEUTRON:
            quotas = self._get("network", f"/quotas/{project}/details").get("quota", {})
            found = quotas.get(_NEUTRON[what], {})
            limit, used = found.get("limit"), found.get("used", 0) + found.get("reserved", 0)
        else:
            found = self._get("load_balancer", f"/lbaas/quotas/{project}").get("quota", {})
            limit = found.get("loadbalancer", found.get("load_balancer"))
            used = len(self._session.every(kinds.BALANCER, project_id=project))
        return limit - used if type(limit) is int and limit >= 0 else None

    def _count_addresses(self, draw: addresses.Draw) -> tuple[str, int, int] | None:
        chosen = self._named(kinds.SUBNET, draw.subnet) if draw.subnet else None
        name = chosen["network_id"] if chosen else not draw.subnet and draw.network
        if not name or not (net := self._named(kinds.NETWORK, name)):
            return None
        subnets = [chosen] if chosen else self._session.every(kinds.SUBNET, network_id=net["id"])
        ranges = [
            addresses.Range(
                each["cidr"], [(p["start"], p["end"]) for p in each["allocation_pools"]]
            )
            for each in subnets
        ]
        ports = self._session.every(kinds.PORT, network_id=net["id"])
        taken = [fixed["ip_address"] for each in ports for fixed in each["fixed_ips"]]
        return addresses.need(ranges, taken, net["name"] or net["id"]) if ranges else None

    def _read(self, service: str, path: str) -> Real:
        answer = self._session.request(service, "GET", path)
        return answer if type(answer) is dict else {}

    def _resolve(self, kind: Kind, name: str) -> Real | None:
        """None for what the update has yet to make."""
        try:
            return resolve(self._session, kind, name)
        except Unclear:
            return None
