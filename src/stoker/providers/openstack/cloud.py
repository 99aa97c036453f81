"""An OpenStack cloud, as Stoker sees it."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from stoker.plugin import (
    Credentials,
    Location,
    Login,
    Made,
    RemoteCloud,
    ResourceType,
    SignedRequest,
)
from stoker.providers import schemas

if TYPE_CHECKING:
    from stoker.providers.openstack.keystone import Keystone

_BALANCING = {
    "balancer": "LoadBalancer Listener Pool HealthMonitor",
    "member": "PoolMember",
    "l7": "L7Policy L7Rule",
}
_MODULES = {
    "AWS::EC2": {"ec2": "Instance SecurityGroup"},
    "OS::Aodh": {
        "alarms": "EventAlarm GnocchiResourcesAlarm GnocchiAggregationByMetricsAlarm "
        "GnocchiAggregationByResourcesAlarm LBMemberHealthAlarm CompositeAlarm PrometheusAlarm"
    },
    "OS::Barbican": {"secrets": "Secret Order GenericContainer CertificateContainer RSAContainer"},
    "OS::Cinder": {
        "volumes": "Volume VolumeType EncryptedVolumeType",
        "attachment": "VolumeAttachment",
    },
    "OS::Designate": {"zones": "Zone RecordSet"},
    "OS::Glance": {"images": "WebImage"},
    "OS::Heat": {"swift_signals": "SwiftSignal SwiftSignalHandle"},
    "OS::Keystone": {
        "identity": "Project User Group Role Domain Region Service Endpoint",
        "grants": "UserRoleAssignment GroupRoleAssignment",
    },
    "OS::Neutron": {
        "networks": "Net ProviderNet Subnet SubnetPool Trunk AddressScope RBACPolicy",
        "qos": "QoSPolicy QoSBandwidthLimitRule QoSDscpMarkingRule QoSMinimumBandwidthRule "
        "QoSMinimumPacketRateRule",
        "route_set": "ExtraRouteSet",
        "port": "Port",
        "router": "Router RouterInterface RouterGateway ExtraRoute",
        "security_group": "SecurityGroup SecurityGroupRule",
        "floating_ip": "FloatingIP FloatingIPAssociation FloatingIPPortForward",
    },
    "OS::Neutron::LBaaS": _BALANCING,
    "OS::Nova": {"server": "Server", "compute": "KeyPair ServerGroup Flavor HostAggregate"},
    "OS::Octavia": _BALANCING,
    "OS::Swift": {"containers": "Container"},
}
_TYPES = "stoker.providers.openstack.types"


class OpenStackCloud(RemoteCloud):
    """Nova, Neutron, Cinder, Octavia, Designate, Keystone, Glance, Barbican, Swift and Aodh."""

    types: ClassVar[Mapping[str, str]] = {
        **schemas.TYPES,
        **{
            f"{service}::{name}": f"{_TYPES}.{module}:{name}"
            for service, modules in _MODULES.items()
            for module, names in modules.items()
            for name in names.split()
        },
        **{
            f"OS::{service}::Quota": f"{_TYPES}.quotas:{service}Quota"
            for service in ("Cinder", "Neutron", "Nova", "Octavia")
        },
        "OS::Nova::FloatingIP": f"{_TYPES}.floating_ip:NovaFloatingIP",
        "OS::Nova::FloatingIPAssociation": f"{_TYPES}.floating_ip:NovaAssociation",
        "Stoker::Relationship::member_of": f"{_TYPES}.member:Membership",
        "Stoker::Relationship::attached_to": f"{_TYPES}.attachment:Attached",
        "Stoker::Relationship::named_in": f"{_TYPES}.named_in:NamedIn",
    }

    _region: str | None = None

    @functools.cached_property
    def keystone(self) -> Keystone:
        from stoker.providers.openstack.keystone import Keystone

        return Keystone(self.settings.name)

    def verify(self, *, as_trustee: bool) -> None:
        self.keystone.verify(as_trustee=as_trustee)

    def own_login(self) -> Login:
        return self.keystone.own_login()

    def identify(self, token: str) -> Login | None:
        return self.keystone.identify(token)

    def identify_signed(self, request: SignedRequest) -> Login | None:
        return self.keystone.identify_signed(request)

    def acts_as(self, credentials: Credentials) -> Login:
        return self.keystone.acts_as(credentials)

    def delegate(self, login: Login) -> Credentials:
        return self.keystone.delegate(login)

    def revoke(self, credentials: Credentials) -> None:
        """The engine queues Heat's stack users for removal in the same way as trusts."""
        from stoker.providers.openstack import stack_users

        if "trust" in credentials:
            self.keystone.revoke(credentials)
        else:
            stack_users.remove(self.keystone.session(None), credentials)

    def locate(self, resources: Sequence[Made], credentials: Credentials | None) -> Location:
        from stoker.providers.openstack.regions import locate

        return locate(self.keystone.session(credentials), resources)

    def at(self, location: Location) -> OpenStackCloud:
        there = copy.copy(self)
        there.keystone, there._region = self.keystone, location.get("region")
        return there

    def objection(self, constraint: str, value: str, credentials: Credentials | None) -> str | None:
        from stoker.providers.openstack.naming import objection

        session = self.keystone.session(credentials).in_region(self._region)
        return objection(session, constraint, value)

    def needs(
        self, project: str, credentials: Credentials | None
    ) -> Callable[[ResourceType, Any], Iterator[tuple[str, int, int]]]:
        from stoker.providers.openstack.room import Room

        return Room(self.keystone.session(credentials).in_region(self._region)).needs

    def open_connections(self, ctx: Any, pool: str) -> int:
        from stoker.providers.openstack.connections import open_connections

        session = self.keystone.session(ctx.stoker.credentials)
        return open_connections(session.in_region(ctx.stoker.location["region"]), pool)

    def read(self, service: str, path: str, **query: Any) -> Any:
        session = self.keystone.session(None).in_region(self._region)
        return session.request(service, "GET", path, params=query)
