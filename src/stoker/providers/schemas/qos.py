"""Neutron's quality of service."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, ClassVar

from stoker.plugin import AllowedValues, Attribute, Range, ResourceType, Schema, prop
from stoker.providers.schemas.references import an_id

_MARKS = [0, *range(8, 41, 2), 46, 48, 56]


def _direction(*more: str) -> Any:
    allowed = AllowedValues([*more, "egress", "ingress"])
    return prop("Out of the port, or into it.", default="egress", constraints=[allowed])


class QoSPolicy(ResourceType):
    """Rules for the traffic of the networks and ports that name it."""

    class Properties(Schema):
        name: str | None = prop("Its name.")
        description: str | None = prop("What it is for.")
        shared: bool = prop("Whether other projects may use it.", default=False)
        tenant_id: str | None = prop("The project that owns it.", replaces=True)

    attributes: ClassVar = {"rules": Attribute("Its rules.", "list")}


class InPolicy(Schema):
    policy: str = an_id("The policy.", "neutron.qos_policy", replaces=True)
    tenant_id: str | None = prop("The project that owns it.", replaces=True)


class _Rule(ResourceType):
    """A policy has one rule of each sort for each direction."""

    expendable = True

    def claims(self, props: InPolicy) -> Iterable[str]:
        return [f"{type(self).__name__} of {props.policy} {getattr(props, 'direction', '')}"]

    def collides(self, props: InPolicy, old: InPolicy) -> bool:
        return self.claims(props) == self.claims(old)


class QoSBandwidthLimitRule(_Rule):
    """The most bandwidth that a port may use."""

    class Properties(InPolicy):
        max_kbps: int = prop("Kilobits a second.", constraints=[Range(0)])
        max_burst_kbps: int = prop("Kilobits in a burst.", default=0, constraints=[Range(0)])
        direction: str = _direction()


class QoSDscpMarkingRule(_Rule):
    """Marks the packets that leave a port."""

    class Properties(InPolicy):
        dscp_mark: int = prop("The mark.", constraints=[AllowedValues(_MARKS)])


class QoSMinimumBandwidthRule(_Rule):
    """The bandwidth that a port is guaranteed."""

    class Properties(InPolicy):
        min_kbps: int = prop("Kilobits a second.", constraints=[Range(0)])
        direction: str = _direction()


class QoSMinimumPacketRateRule(_Rule):
    """The rate of packets that a port is guaranteed."""

    class Properties(InPolicy):
        min_kpps: int = prop("Thousands of packets a second.", constraints=[Range(0)])
        direction: str = _direction("any")
