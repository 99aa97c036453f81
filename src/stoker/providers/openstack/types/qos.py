"""Neutron's quality of service."""

from __future__ import annotations

from stoker.providers.openstack import kinds
from stoker.providers.openstack.kinds import Real
from stoker.providers.openstack.rest import Rest, Values
from stoker.providers.openstack.site import Site
from stoker.providers.schemas import qos as schema


class QoSPolicy(Rest, schema.QoSPolicy):
    """Rules for the traffic of the networks and ports that name it."""

    kind = kinds.QOS_POLICY

    def more_attributes(self, site: Site, real: Real) -> Values:
        rules = sorted(real["rules"], key=lambda rule: rule["id"])
        return {"rules": rules, "show": real | {"rules": rules}}


class _Rule(Rest):
    parent, marked, longest_name, likeness = "policy", None, 0, ("direction",)


class QoSBandwidthLimitRule(_Rule, schema.QoSBandwidthLimitRule):
    """The most bandwidth that a port may use."""

    kind = kinds.BANDWIDTH_LIMIT


class QoSDscpMarkingRule(_Rule, schema.QoSDscpMarkingRule):
    """Marks the packets that leave a port."""

    kind, likeness = kinds.DSCP_MARKING, ("dscp_mark",)


class QoSMinimumBandwidthRule(_Rule, schema.QoSMinimumBandwidthRule):
    """The bandwidth that a port is guaranteed."""

    kind = kinds.MINIMUM_BANDWIDTH


class QoSMinimumPacketRateRule(_Rule, schema.QoSMinimumPacketRateRule):
    """The rate of packets that a port is guaranteed."""

    kind = kinds.MINIMUM_PACKET_RATE
