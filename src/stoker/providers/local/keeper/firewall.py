"""Security groups as nftables rules. Only numbers and parsed addresses go into them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from stoker.providers.local.keeper.egress import LINK_LOCAL, Egress
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.names import RESOLVER
from stoker.providers.local.model.records import Port, Rule, SecurityGroup
from stoker.providers.local.model.subnets import address, block

OUTSIDE = "192.0.0.8"
"""Where traffic through a floating IP seems to come from: IANA's dummy address, in no subnet."""

UPLINK = "uplink"
UPLINK_RANGE, UPLINK_GATEWAY, UPLINK_SOURCE = "192.0.0.128/25", "192.0.0.130", "192.0.0.228"
"""Between a server and its slirp4netns. IANA keeps these too from use on any network."""

RESOLVER_PORT = 61053
"""Where questions to the resolver are sent on to, so that a server may use port 53 itself."""

TCP, UDP = 6, 17
_ICMP = {1: "icmp", 58: "icmpv6"}
_FAMILY = {4: "ip", 6: "ip6"}
_LINK_LOCAL_6 = "{ fe80::/10, fd00:ec2::/32 }"
"""The second holds the metadata address of EC2."""
_NEIGHBOURS = "icmpv6 type { nd-neighbor-solicit, nd-neighbor-advert } accept"


def interface_name(port: Port) -> str:
    return f"eth{port.slot}"


def router_ruleset(uplink: Port | None) -> str:
    """`uplink` is the port whose address outgoing traffic takes."""
    if uplink is None:
        return "flush ruleset\n"
    rules = [
        "type nat hook postrouting priority 100",
        f"oifname {interface_name(uplink)} masquerade",
    ]
    return _table("ip", {"outgoing": rules})


class Groups:
    def __init__(self, records: Records) -> None:
        self._records = records
        self._rules: dict[str, list[Rule]] = defaultdict(list)
        for rule in records.all(Rule):
            self._rules[rule.group].append(rule)
        members: dict[tuple[str, int], list[str]] = defaultdict(list)
        for port in records.all(Port):
            for version in _FAMILY:
                for group in port.groups:
                    members[group, version] += _sources(port, version)
        self._members = {key: _set(ranges) for key, ranges in members.items() if ranges}

    def ruleset(self, ports: Sequence[Port], way_out: tuple[Port, Egress] | None = None) -> str:
        """The rules of a server with these ports. They replace the old ones in one step.

        The way out has the security groups of the port that is given with it.
        """
        chains = {hook: [f"type filter hook {hook} priority 0"] for hook in ("input", "output")}
        chains["output"] += [
            f"ip daddr {LINK_LOCAL} reject",
            f"meta l4proto != icmpv6 ip6 daddr {_LINK_LOCAL_6} reject",
            *_way_out(way_out),
        ]
        if way_out and way_out[0].port_security:
            chains["input"].append(f"iifname {UPLINK} jump to_{interface_name(way_out[0])}")
        chains["resolver"] = [
            "type nat hook output priority -100",
            f"ip daddr {RESOLVER} meta l4proto {{ tcp, udp }} th dport 53 "
            f"dnat ip to {RESOLVER}:{RESOLVER_PORT}",
        ]
        chains["leaving"] = [
            "type nat hook postrouting priority 100",
            f"oifname {UPLINK} snat ip to {UPLINK_SOURCE}",
        ]
        for port in (port for port in ports if port.port_security):
            name = interface_name(port)
            chains["input"].append(f"iifname {name} jump to_{name}")
            chains["output"].append(f"oifname {name} jump from_{name}")
            if own := [ip for ip in port.addresses if ":" not in ip]:
                floating = f"ip saddr {OUTSIDE} ip daddr {_set(own)}"
                chains["input"].append(f"iifname lo {floating} jump to_{name}")
                replies = f"ip daddr {OUTSIDE} ip saddr {_set(own)}"
                chains["output"].append(f"oifname lo {replies} jump from_{name}")
            chains[f"to_{name}"] = [_NEIGHBOURS, *self._allowed(port, "ingress"), "drop"]
            chains[f"from_{name}"] = [
                _NEIGHBOURS,
                *_against_spoofing(port),
                *self._allowed(port, "egress"),
                "drop",
            ]
        return _table("inet", chains)

    def open_to_outside(self, port: Port, protocol: int) -> list[range]:
        """The port numbers that traffic through a floating IP may reach."""
        if not port.port_security:
            return [range(1, 65536)]
        return [
            range(rule.low or 1, (rule.high or 65535) + 1)
            for group in port.groups
            for rule in self._rules[group]
            if (rule.direction, rule.version, rule.remote_group) == ("ingress", 4, None)
            and rule.protocol in (None, protocol)
            and (rule.prefix is None or address(OUTSIDE) in block(rule.prefix))
        ]

    def _allowed(self, port: Port, direction: str) -> Iterator[str]:
        if all(self._records.need(SecurityGroup, group).stateful for group in port.groups):
            # Only replies pass unexamined, so that removing a rule cuts its open connections.
            yield "ct state related accept"
            yield "ct state established ct direction reply accept"
        end = "saddr" if direction == "ingress" else "daddr"
        for group in port.groups:
            for rule in (rule for rule in self._rules[group] if rule.direction == direction):
                tests = [f"meta nfproto ipv{rule.version}", *_protocol_tests(rule)]
                if rule.remote_group is not None:
                    if not (members := self._members.get((rule.remote_group, rule.version))):
                        continue
                    tests.append(f"{_FAMILY[rule.version]} {end} {members}")
                elif rule.prefix is not None and block(rule.prefix).prefixlen:
                    tests.append(f"{_FAMILY[rule.version]} {end} {block(rule.prefix)}")
                yield " ".join([*tests, "accept"])


def _way_out(way_out: tuple[Port, Egress] | None) -> Iterator[str]:
    if way_out is None:
        yield f"oifname {UPLINK} reject"
        return
    port, egress = way_out
    yield f"oifname {UPLINK} meta nfproto ipv6 drop"
    yield f"oifname {UPLINK} ip daddr {_set(egress.refused)} reject"
    yield f"oifname {UPLINK} ip daddr != {_set(egress.allowed)} reject"
    if port.port_security:
        yield f"oifname {UPLINK} jump from_{interface_name(port)}"


def _protocol_tests(rule: Rule) -> Iterator[str]:
    if rule.protocol is None:
        return
    yield f"meta l4proto {rule.protocol:d}"
    if rule.protocol in _ICMP:
        for field, value in (("type", rule.low), ("code", rule.high)):
            if value is not None:
                yield f"{_ICMP[rule.protocol]} {field} {value:d}"
    elif rule.low is not None:
        yield f"th dport >= {rule.low:d} th dport <= {rule.high or rule.low:d}"


def _against_spoofing(port: Port) -> Iterator[str]:
    for version, family in _FAMILY.items():
        own = _sources(port, version)
        yield f"{family} saddr != {_set(own)} drop" if own else f"meta nfproto ipv{version} drop"


def _sources(port: Port, version: int) -> list[str]:
    ranges = map(block, [*port.addresses, *(pair["ip_address"] for pair in port.pairs)])
    return [str(each) for each in ranges if each.version == version]


def _set(ranges: Iterable[str]) -> str:
    """nftables refuses a set whose ranges overlap, so those inside another are left out."""
    kept: list[str] = []
    end = -1
    for each in sorted(map(block, ranges), key=lambda each: (int(each[0]), each.prefixlen)):
        if int(each[0]) > end:
            kept.append(str(each).removesuffix(f"/{each.max_prefixlen}"))
            end = int(each[-1])
    return "{ " + ", ".join(kept) + " }"


def _table(family: str, chains: dict[str, list[str]]) -> str:
    lines = ["flush ruleset", f"table {family} stoker {{"]
    for name, rules in chains.items():
        lines += [f"chain {name} {{", *(f"{rule};" for rule in rules), "}"]
    return "\n".join([*lines, "}", ""])
