"""CloudFormation's instance and security group."""

from __future__ import annotations

from typing import Any

from stoker.providers.openstack import kinds
from stoker.providers.openstack.kinds import Real
from stoker.providers.openstack.rest import Values
from stoker.providers.openstack.site import Site
from stoker.providers.openstack.types import security_group, server
from stoker.providers.schemas import ec2 as schema


class _Server(server.Server):
    def take_over(self, site: Site, props: Any, real: Real, given: Values) -> Values:
        """The port that Heat makes on a SubnetId has no name."""
        made = given.get("port_id")
        if not made and any(each.subnet for each in props.networks or ()):
            ports = [e["id"] for e in site.where(kinds.PORT, device_id=site.id) if not e["name"]]
            made = ports[0] if len(ports) == 1 else None
        return super().take_over(site, props, real, {"internal_ports": made or "", **given})


class Instance(schema.Instance):
    """A server, in CloudFormation's spelling."""

    inner = _Server()


class SecurityGroup(schema.SecurityGroup):
    """A security group, in CloudFormation's spelling."""

    inner = security_group.SecurityGroup()
