"""CloudFormation's instance and security group."""

from __future__ import annotations

from stoker.providers.local.types import security_group, server
from stoker.providers.schemas import ec2 as schema


class Instance(schema.Instance):
    """A server, in CloudFormation's spelling."""

    inner = server.Server()


class SecurityGroup(schema.SecurityGroup):
    """A security group, in CloudFormation's spelling."""

    inner = security_group.SecurityGroup()
