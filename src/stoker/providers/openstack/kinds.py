"""Where each sort of thing is in its service's API."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias
from urllib.parse import quote

from stoker.plugin import Failure

Real: TypeAlias = dict[str, Any]
"""One thing, as its service describes it."""


@dataclass(frozen=True)
class Kind:
    noun: str
    service: str
    path: str
    """With {} for the id of its parent, if it has one."""
    one: str | None
    """The key around one, in requests and answers."""
    many: str | None
    listing: str = ""
    """What follows the path, to list them in full."""
    key: str = "id"
    change: str = "PUT"
    filters: bool = True
    """Whether a listing can be narrowed by a field's value."""
    project_filter: str | None = None
    """Without it, an admin is given every project's."""
    revised: bool = False
    """Every change to one raises its `revision_number`."""
    query: Mapping[str, str] = field(default_factory=dict, compare=False)
    parent: Kind | None = None
    parent_ids: tuple[str, ...] = ()
    by_url: bool = False
    """Its id is a URL. Only the last step is used, so that the token goes to no other host."""

    def under(self, parent_id: str) -> Kind:
        path = self.path.format(_step(parent_id))
        return dataclasses.replace(self, path=path, parent_ids=(parent_id,))

    def at(self, *steps: str) -> str:
        if self.by_url and steps:
            steps = (steps[0].rstrip("/").rpartition("/")[2], *steps[1:])
        return "/".join([self.path, *map(_step, steps)])

    def wrapped(self, body: Mapping[str, Any]) -> Mapping[str, Any]:
        return {self.one: body} if self.one else body


def _step(text: str) -> str:
    if not text.strip("."):
        raise Failure(f'"{text}" is not an id')
    return quote(text, safe="")


def _neutron(noun: str, one: str, path: str = "", many: str = "") -> Kind:
    many = many or f"{one}s"
    path = path or many.replace("_", "-")
    return Kind(noun, "network", f"/{path}", one, many, project_filter="project_id")


def _octavia(noun: str, one: str, many: str = "", **more: Any) -> Kind:
    many, more = many or f"{one}s", {"project_filter": "project_id", **more}
    return Kind(noun, "load_balancer", f"/lbaas/{many.replace('_', '')}", one, many, **more)


def _part(parent: Kind, noun: str, one: str) -> Kind:
    path = f"{parent.path}/{{}}/{one}s"
    return Kind(noun, parent.service, path, one, f"{one}s", filters=False, parent=parent)


def _barbican(one: str) -> Kind:
    more: dict[str, Any] = {"key": f"{one}_ref", "by_url": True, "query": {"limit": "100"}}
    return Kind(one, "key_manager", f"/{one}s", None, f"{one}s", filters=False, **more)


def _keystone(one: str) -> Kind:
    return Kind(one, "identity", f"/{one}s", one, f"{one}s", change="PATCH")


def _cinder(noun: str, one: str) -> Kind:
    return Kind(noun, "block_storage", f"/{one}s", one, f"{one}s", "/detail")


NETWORK = _neutron("network", "network")
SUBNET = _neutron("subnet", "subnet")
SUBNET_POOL = _neutron("subnet pool", "subnetpool")
SEGMENT = dataclasses.replace(_neutron("segment", "segment"), project_filter=None)
PORT = dataclasses.replace(_neutron("port", "port"), revised=True)
TRUNK = _neutron("trunk", "trunk")
ROUTER = _neutron("router", "router")
SECURITY_GROUP = _neutron("security group", "security_group")
RULE = _neutron("security group rule", "security_group_rule")
FLOATING_IP = _neutron("floating IP", "floatingip")
ADDRESS_SCOPE = _neutron("address scope", "address_scope")
QOS_POLICY = _neutron("QoS policy", "policy", "qos/policies", "policies")
BANDWIDTH_LIMIT = _part(QOS_POLICY, "bandwidth limit", "bandwidth_limit_rule")
DSCP_MARKING = _part(QOS_POLICY, "DSCP marking rule", "dscp_marking_rule")
MINIMUM_BANDWIDTH = _part(QOS_POLICY, "minimum bandwidth rule", "minimum_bandwidth_rule")
MINIMUM_PACKET_RATE = _part(QOS_POLICY, "minimum packet rate rule", "minimum_packet_rate_rule")
RBAC_POLICY = _neutron("RBAC policy", "rbac_policy", many="rbac_policies")
PORT_FORWARDING = _part(FLOATING_IP, "port forwarding", "port_forwarding")
AGENT = _neutron("agent", "agent")

SERVER = Kind("server", "compute", "/servers", "server", "servers", "/detail", filters=False)
FLAVOR = Kind(
    *("flavor", "compute", "/flavors", "flavor", "flavors", "/detail"),
    filters=False,
    query={"is_public": "none"},
)
KEY_PAIR = Kind(
    "key pair", "compute", "/os-keypairs", "keypair", "keypairs", key="name", filters=False
)
SERVER_GROUP = Kind(
    "server group", "compute", "/os-server-groups", "server_group", "server_groups", filters=False
)
AGGREGATE = Kind("aggregate", "compute", "/os-aggregates", "aggregate", "aggregates", filters=False)
IMAGE = Kind("image", "image", "/images", None, "images")
OWN_IMAGE = dataclasses.replace(IMAGE, project_filter="owner", query={"visibility": "all"})

VOLUME = _cinder("volume", "volume")
SNAPSHOT = _cinder("snapshot", "snapshot")
BACKUP = _cinder("backup", "backup")
VOLUME_TYPE = Kind(
    *("volume type", "block_storage", "/types", "volume_type", "volume_types"),
    filters=False,
    query={"is_public": "none"},
)

BALANCER = _octavia("load balancer", "loadbalancer")
LISTENER = _octavia("listener", "listener")
POOL = _octavia("pool", "pool")
MONITOR = _octavia("health monitor", "healthmonitor")
MEMBER = Kind(
    "member", "load_balancer", "/lbaas/pools/{}/members", "member", "members", parent=POOL
)
L7_POLICY = _octavia("L7 policy", "l7policy", "l7policies")
L7_RULE = _part(L7_POLICY, "L7 rule", "rule")
BALANCER_FLAVOR = _octavia("load balancer flavor", "flavor", project_filter=None)
BALANCER_ZONE = _octavia("availability zone", "availability_zone", key="name", project_filter=None)

ZONE = Kind("zone", "dns", "/zones", None, "zones", change="PATCH")
RECORD_SET = Kind("record set", "dns", "/zones/{}/recordsets", None, "recordsets", parent=ZONE)

DOMAIN = _keystone("domain")
PROJECT = _keystone("project")
USER = _keystone("user")
GROUP = _keystone("group")
ROLE = _keystone("role")
REGION = dataclasses.replace(_keystone("region"), filters=False)
SERVICE = _keystone("service")
ENDPOINT = _keystone("endpoint")
ASSIGNMENT = Kind("role assignment", "identity", "/role_assignments", None, "role_assignments")

ALARM = Kind("alarm", "alarm", "/alarms", None, None, key="alarm_id", filters=False)

SECRET = _barbican("secret")
SECRET_CONTAINER = _barbican("container")
ORDER = _barbican("order")

CONTAINER = Kind("container", "object_store", "", None, None, key="name")

BY_CONSTRAINT = {
    "barbican.container": SECRET_CONTAINER,
    "barbican.secret": SECRET,
    "cinder.backup": BACKUP,
    "cinder.snapshot": SNAPSHOT,
    "cinder.volume": VOLUME,
    "cinder.vtype": VOLUME_TYPE,
    "designate.zone": ZONE,
    "glance.image": IMAGE,
    **{f"keystone.{kind.noun}": kind for kind in (DOMAIN, GROUP, PROJECT, ROLE, USER)},
    "keystone.region": REGION,
    "keystone.service": SERVICE,
    "neutron.address_scope": ADDRESS_SCOPE,
    "neutron.network": NETWORK,
    "neutron.port": PORT,
    "neutron.qos_policy": QOS_POLICY,
    "neutron.router": ROUTER,
    "neutron.security_group": SECURITY_GROUP,
    "neutron.segment": SEGMENT,
    "neutron.subnet": SUBNET,
    "neutron.subnetpool": SUBNET_POOL,
    "nova.flavor": FLAVOR,
    "nova.keypair": KEY_PAIR,
    "nova.network": NETWORK,
    "nova.server": SERVER,
    "octavia.availabilityzone": BALANCER_ZONE,
    "octavia.flavor": BALANCER_FLAVOR,
    "octavia.l7policy": L7_POLICY,
    **{
        f"{service}.{kind.one}": kind
        for service in ("octavia", "neutron.lbaas")
        for kind in (BALANCER, LISTENER, POOL)
    },
}
