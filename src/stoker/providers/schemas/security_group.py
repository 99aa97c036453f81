"""OS::Neutron::SecurityGroup and OS::Neutron::SecurityGroupRule."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from stoker.plugin import (
    AllowedValues,
    Attribute,
    CustomConstraint,
    Problem,
    Range,
    ResourceType,
    Schema,
    Sibling,
    Siblings,
    prop,
)
from stoker.providers.schemas.conflicts import at_most_one
from stoker.providers.schemas.ordering import meaning, named
from stoker.providers.schemas.references import an_id

PROTOCOLS = {
    "ah": 51,
    "dccp": 33,
    "egp": 8,
    "esp": 50,
    "gre": 47,
    "icmp": 1,
    "icmpv6": 58,
    "igmp": 2,
    "ipv6-encap": 41,
    "ipv6-frag": 44,
    "ipv6-icmp": 58,
    "ipv6-nonxt": 59,
    "ipv6-opts": 60,
    "ipv6-route": 43,
    "ospf": 89,
    "pgm": 113,
    "rsvp": 46,
    "sctp": 132,
    "tcp": 6,
    "udp": 17,
    "udplite": 136,
    "vrrp": 112,
}

_PROTOCOL = [
    AllowedValues(
        [*map(str, range(256)), *PROTOCOLS],
        f"protocol must be a number from 0 to 255, or one of {', '.join(PROTOCOLS)}",
    )
]
_DIRECTION = [AllowedValues(["ingress", "egress"])]
_ETHERTYPE = [AllowedValues(["IPv4", "IPv6"])]
_PORT = [Range(0, 65535)]
_CIDR = [CustomConstraint("net_cidr")]


def _is_icmp(rule: Mapping[str, Any]) -> bool:
    """Heat sends a null port as 0, which Neutron takes only as an ICMP type or code."""
    protocol = str(rule.get("protocol"))
    return "icmp" in protocol or protocol in ("1", "58")


class InlineRule(Schema):
    direction: str = prop("Into or out of the port.", default="ingress", constraints=_DIRECTION)
    ethertype: str = prop("The IP version.", default="IPv4", constraints=_ETHERTYPE)
    port_range_min: int | None = prop(
        "The first port, or the ICMP type.", constraints=_PORT, null_is_empty=_is_icmp
    )
    port_range_max: int | None = prop(
        "The last port, or the ICMP code.", constraints=_PORT, null_is_empty=_is_icmp
    )
    protocol: str | None = prop("The protocol. By default, any.", constraints=_PROTOCOL)
    remote_mode: str = prop(
        "Which key says who is at the other end.",
        default="remote_ip_prefix",
        constraints=[AllowedValues(["remote_ip_prefix", "remote_group_id"])],
    )
    remote_group_id: str | None = an_id(
        "The group at the other end. By default, this one.", "neutron.security_group"
    )
    remote_ip_prefix: str | None = prop("The addresses at the other end.", constraints=_CIDR)
    description: str | None = prop("What the rule is for.")


class SecurityGroupProperties(Schema):
    name: str | None = prop("The group's name.", null_is_empty=True)
    description: str | None = prop("What the group is for.")
    rules: list[InlineRule] = prop(
        "What is allowed. With no egress rule here, all egress is.", default=[]
    )
    stateful: bool | None = prop("Whether replies are allowed without a rule.", null_is_empty=True)


class SecurityGroup(ResourceType):
    """A set of rules that allow traffic to and from ports. All else is dropped."""

    Properties = SecurityGroupProperties
    attributes: ClassVar[Mapping[str, Attribute]] = {
        "show": Attribute("The group and its rules, as the cloud describes them.", "map"),
    }

    def check(self, props: SecurityGroupProperties) -> Iterable[Problem]:
        if props.name == "default":
            yield Problem("name", 'the name "default" belongs to the project\'s own group')
        for index, rule in enumerate(props.rules):
            if rule.has("remote_group_id") and not rule.has("remote_mode"):
                unused = "remote_group_id"
            elif rule.has("remote_ip_prefix") and rule.remote_mode == "remote_group_id":
                unused = "remote_ip_prefix"
            else:
                continue
            message = f"{unused} is ignored, as in Heat, unless remote_mode is {unused}"
            yield Problem(f"rules.{index}.{unused}", message, warning=True)


class SecurityGroupRuleProperties(Schema):
    security_group: str = an_id("The group to add it to.", "neutron.security_group", replaces=True)
    description: str | None = prop("What the rule is for.", replaces=True)
    direction: str = prop(
        "Into or out of the port.", default="ingress", replaces=True, constraints=_DIRECTION
    )
    ethertype: str = prop("The IP version.", default="IPv4", replaces=True, constraints=_ETHERTYPE)
    port_range_min: int | None = prop(
        "The first port, or the ICMP type.",
        replaces=True,
        constraints=_PORT,
        null_is_empty=_is_icmp,
    )
    port_range_max: int | None = prop(
        "The last port, or the ICMP code.", replaces=True, constraints=_PORT, null_is_empty=_is_icmp
    )
    protocol: str = prop("The protocol.", default="tcp", replaces=True, constraints=_PROTOCOL)
    remote_group: str | None = an_id(
        "The group at the other end.", "neutron.security_group", replaces=True
    )
    remote_ip_prefix: str | None = prop(
        "The addresses at the other end.", replaces=True, constraints=_CIDR
    )


class SecurityGroupRule(ResourceType):
    """One rule, added to a security group."""

    Properties = SecurityGroupRuleProperties
    expendable = True
    attributes: ClassVar[Mapping[str, Attribute]] = {
        "show": Attribute("The rule, as the cloud describes it.", "map"),
    }

    def check(self, props: SecurityGroupRuleProperties) -> Iterable[Problem]:
        yield from at_most_one(props, "remote_group", "remote_ip_prefix")
        low, high = props.port_range_min, props.port_range_max
        if low is not None and high is not None and high < low and "icmp" not in props.protocol:
            yield Problem("port_range_min", "port_range_min is above port_range_max")

    def collides(
        self, props: SecurityGroupRuleProperties, old: SecurityGroupRuleProperties
    ) -> bool:
        # Neutron refuses a rule that differs from another only in its description.
        blank = {"description": None}
        return props.as_dict() | blank == old.as_dict() | blank

    def implicit_dependencies(self, me: Sibling, siblings: Siblings) -> Iterable[str]:
        groups = meaning(me, "security_group") | meaning(me, "remote_group")
        return named("OS::Neutron::SecurityGroup", groups, siblings)
