"""OS::Neutron::SecurityGroup and OS::Neutron::SecurityGroupRule on the local cloud."""

from __future__ import annotations

from typing import Any

from stoker.plugin import Context, Failure
from stoker.providers.local.model import records as model
from stoker.providers.local.model import subnets, views
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.edit import Edit
from stoker.providers.local.types.recorded import Recorded
from stoker.providers.schemas import security_group as schema
from stoker.providers.schemas.security_group import (
    PROTOCOLS,
    InlineRule,
    SecurityGroupProperties,
    SecurityGroupRuleProperties,
)

_WITH_PORTS = [PROTOCOLS[name] for name in ("tcp", "udp", "sctp", "dccp", "udplite")]
_ICMP = {4: PROTOCOLS["icmp"], 6: PROTOCOLS["icmpv6"]}


def _traffic(rule: InlineRule | SecurityGroupRuleProperties) -> dict[str, Any]:
    """What a rule matches, as fields of its record. Refuses what Neutron would."""
    version, low, high = int(rule.ethertype[-1]), rule.port_range_min, rule.port_range_max
    protocol = PROTOCOLS.get(rule.protocol or "") or int(rule.protocol or 0) or None
    if protocol == _ICMP[6] and version == 4:
        raise Failure(f"the protocol {rule.protocol} needs ethertype: IPv6")
    if protocol in _ICMP.values():
        protocol = _ICMP[version]
        if max(low or 0, high or 0) > 255 or (low is None and high is not None):
            raise Failure("for ICMP, port_range_min is a type and port_range_max a code, to 255")
    elif (low, high) != (None, None):
        if protocol not in _WITH_PORTS:
            raise Failure("a range of ports needs a protocol that has ports, such as tcp")
        if low is None or high is None or low > high or high == 0:
            raise Failure("port_range_min and port_range_max must both be set, and in order")
    prefix = subnets.block(rule.remote_ip_prefix) if rule.remote_ip_prefix else None
    if prefix is not None and prefix.version != version:
        raise Failure(f"{prefix} needs ethertype: IPv{prefix.version}")
    return {
        "direction": rule.direction,
        "version": version,
        "protocol": protocol,
        "low": low,
        "high": high,
        "prefix": None if prefix is None else str(prefix),
        "details": {"description": rule.description or ""},
    }


def _members(records: Records, group_id: str) -> list[str]:
    return [port.id for port in records.all(model.Port, group_id) if group_id in port.groups]


class SecurityGroup(Recorded[model.SecurityGroup, SecurityGroupProperties], schema.SecurityGroup):
    """Rules that allow traffic to and from ports. nftables drops all else."""

    kind = model.SecurityGroup
    readable = ("name", "description", "stateful")

    def make(self, edit: Edit, props: SecurityGroupProperties) -> model.SecurityGroup:
        return edit.records.add(model.SecurityGroup(**edit.own()))

    def configure(
        self,
        edit: Edit,
        record: model.SecurityGroup,
        props: SecurityGroupProperties,
        old: SecurityGroupProperties | None,
    ) -> None:
        records, stateful = edit.records, props.stateful is not False
        if stateful != record.stateful and _members(records, record.id):
            raise Failure(f"stateful cannot change while ports are in {record}")
        record.name, record.stateful = edit.name(props.name), stateful
        record.details = {"description": props.description or ""}
        for rule in records.where(model.Rule, group=record.id):
            if rule.inline:
                records.remove(rule)
        rules: list[dict[str, Any]] = []
        for index, given in enumerate(props.rules):
            try:
                rules.append(_traffic(given))
            except Failure as why:
                raise Failure(f"rules.{index}: {why}") from None
            if given.remote_mode == "remote_group_id":
                remote = edit.group(given.remote_group_id) if given.remote_group_id else record
                rules[-1] |= {"remote_group": remote.id, "prefix": None}
        if not any(rule["direction"] == "egress" for rule in rules):
            rules += [{"direction": "egress", "version": version} for version in (4, 6)]
        for fields in rules:
            records.add(model.Rule(**edit.part(), **fields, group=record.id, inline=True))

    def ports(self, records: Records, record: model.SecurityGroup) -> list[str]:
        return _members(records, record.id)

    def describe(
        self, ctx: Context, records: Records, record: model.SecurityGroup
    ) -> dict[str, Any]:
        return views.security_group(records, record)


class SecurityGroupRule(
    Recorded[model.Rule, SecurityGroupRuleProperties], schema.SecurityGroupRule
):
    """One rule, added to a security group."""

    kind = model.Rule

    def collides(
        self, props: SecurityGroupRuleProperties, old: SecurityGroupRuleProperties
    ) -> bool:
        return False  # here a group may hold the same rule twice

    def make(self, edit: Edit, props: SecurityGroupRuleProperties) -> model.Rule:
        rule = model.Rule(
            **edit.own(), **_traffic(props), group=edit.group(props.security_group).id
        )
        rule.name = edit.ctx.name
        rule.remote_group = edit.group(props.remote_group).id if props.remote_group else None
        return edit.records.add(rule)

    def ports(self, records: Records, record: model.Rule) -> list[str]:
        return _members(records, record.group)

    def describe(self, ctx: Context, records: Records, record: model.Rule) -> dict[str, Any]:
        return views.rule(record)
