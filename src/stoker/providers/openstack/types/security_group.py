"""OS::Neutron::SecurityGroup and OS::Neutron::SecurityGroupRule."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from stoker.providers.openstack import kinds
from stoker.providers.openstack.fields import Apart, Field, Ref
from stoker.providers.openstack.kinds import Kind, Real
from stoker.providers.openstack.refusals import PATIENCE, Busy, Refusal
from stoker.providers.openstack.rest import Rest, Values
from stoker.providers.openstack.site import Site, commit
from stoker.providers.schemas import security_group as schema
from stoker.providers.schemas.security_group import PROTOCOLS

_RULES = "security_group_rules"
_MATCHED = ("direction", "ethertype", "protocol", "port_range_min", "port_range_max")
_ALL_EGRESS = [{"direction": "egress", "ethertype": version} for version in ("IPv4", "IPv6")]


def traffic(rule: Mapping[str, Any]) -> tuple[Any, ...]:
    """What a rule allows, however it is spelt."""
    name = str(rule.get("protocol") or "").lower()
    protocol = PROTOCOLS.get(name) or (int(name) if name.isdecimal() else name) or None
    if protocol == PROTOCOLS["icmp"] and rule["ethertype"] == "IPv6":
        protocol = PROTOCOLS["icmpv6"]
    ports = rule.get("port_range_min"), rule.get("port_range_max")
    prefix = ipaddress.ip_network(rule.get("remote_ip_prefix") or "::/0", strict=False)
    return (
        *(rule["direction"], rule["ethertype"], protocol),
        (None, None) if ports == (1, 65535) else ports,
        prefix if prefix.prefixlen else None,
        rule.get("remote_group_id") or rule.get("remote_address_group_id"),
    )


def _as_sent(site: Site, rule: Mapping[str, Any], *, afresh: bool) -> Real:
    sent = {key: rule.get(key) for key in (*_MATCHED, "description")}
    if rule.get("remote_mode") != "remote_group_id":
        sent["remote_ip_prefix"] = rule.get("remote_ip_prefix")
    elif text := rule.get("remote_group_id"):
        meaning = site.id_of if afresh else site.last_id_of
        sent["remote_group_id"] = meaning(kinds.SECURITY_GROUP, text)
    else:
        sent["remote_group_id"] = site.id
    return {key: value for key, value in sent.items() if value not in (None, "")}


def _as_written(rule: Real) -> Real:
    remote = "remote_group_id" if rule["remote_group_id"] else "remote_ip_prefix"
    written = {key: rule[key] for key in (*_MATCHED, remote) if rule[key] is not None}
    return written | {"remote_mode": remote}


def _is_marked(rule: Real) -> bool:
    """It is an OS::Neutron::SecurityGroupRule of some stack."""
    return "stoker:" in (rule["description"] or "")


def _has_egress(rules: Iterable[Mapping[str, Any]]) -> bool:
    return any(rule["direction"] == "egress" for rule in rules)


def _add(site: Site, rules: list[Real]) -> None:
    """One may have come since the group was read, by a request of ours that had no answer."""
    try:
        site.send("POST", kinds.RULE, json={_RULES: rules})
    except Refusal as refusal:
        if refusal.status == 409 and "already exists" in str(refusal):
            raise Busy(str(refusal), 1, PATIENCE) from None
        raise


@dataclass(frozen=True)
class _Rules(Apart):
    """The cloud's default rules are not the template's, nor are other resources' rules."""

    def read(self, site: Site, name: str, real: Real, desired: Any) -> Any:
        present = {traffic(rule): rule for rule in real[_RULES]}
        asked = [(traffic(_as_sent(site, rule, afresh=False)), rule) for rule in desired]
        expected = {key for key, _ in asked} | {
            *([] if _has_egress(desired) else map(traffic, _ALL_EGRESS))
        }
        extra = (rule for key, rule in present.items() if key not in expected)
        return [rule for key, rule in asked if key in present] + [
            _as_written(rule) for rule in extra if not self._is_foreign(site, rule)
        ]

    def apply(self, site: Site, kind: Kind, real: Real, desired: Any, old: Any) -> None:
        before = {traffic(s): s for s in (_as_sent(site, rule, afresh=False) for rule in old or ())}
        after = {traffic(s): s for s in (_as_sent(site, rule, afresh=True) for rule in desired)}
        if not _has_egress(old or ()):
            before |= {traffic(rule): rule for rule in _ALL_EGRESS}
        if not _has_egress(desired) and _has_egress(old or ()):
            after |= {traffic(rule): rule for rule in _ALL_EGRESS}
        elif not _has_egress(desired):
            before = {key: rule for key, rule in before.items() if key[0] != "egress"}
        present = {traffic(rule): rule for rule in real[_RULES]}
        for key in present.keys() & after.keys() & before.keys():
            text = after[key].get("description", "")
            if text != before[key].get("description", "") and text != present[key]["description"]:
                site.remove(kinds.RULE, present.pop(key)["id"])
        if coming := [
            {**rule, "security_group_id": site.id} for k, rule in after.items() if k not in present
        ]:
            _add(site, coming)
        for key in present.keys() & before.keys() - after.keys():
            if not _is_marked(present[key]):
                site.remove(kinds.RULE, present[key]["id"])

    def _is_foreign(self, site: Site, rule: Real) -> bool:
        given = rule["id"] in site.ctx.data.get("given", ())
        unwritable = rule.get("remote_address_group_id")  # no template can have asked for it
        return given or bool(unwritable) or _is_marked(rule) or site.is_sibling(rule["id"])


class SecurityGroup(Rest, schema.SecurityGroup):
    """A set of rules that allow traffic to and from ports. All else is dropped."""

    kind = kinds.SECURITY_GROUP
    fields: ClassVar = {"rules": _Rules(), "stateful": Field(unset=True)}

    def finish(self, site: Site, props: Any, real: Real, old: Any) -> None:
        if "given" not in site.ctx.data:
            site.ctx.data["given"] = [rule["id"] for rule in real[_RULES]]
            raise commit()
        super().finish(site, props, real, old)

    def take_over(self, site: Site, props: Any, real: Real, given: Values) -> Values:
        asked = {traffic(_as_sent(site, rule, afresh=True)) for rule in props.as_dict()["rules"]}
        site.ctx.data["given"] = [rule["id"] for rule in real[_RULES] if traffic(rule) not in asked]
        return {}

    def more_attributes(self, site: Site, real: Real) -> Values:
        return {"show": real | {_RULES: sorted(real[_RULES], key=lambda rule: rule["id"])}}


class SecurityGroupRule(Rest, schema.SecurityGroupRule):
    """One rule, added to a security group."""

    kind, longest_name = kinds.RULE, 0
    fields: ClassVar = {
        "security_group": Ref("security_group_id", of=kinds.SECURITY_GROUP),
        "remote_group": Ref("remote_group_id", of=kinds.SECURITY_GROUP),
    }

    def unmark(self, site: Site, props: Any, description: str) -> None:
        """A rule cannot be changed, and its mark tells its group whose it is."""
