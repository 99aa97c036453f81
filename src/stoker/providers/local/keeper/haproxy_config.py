"""A load balancer's records as HAProxy's configuration. No I/O.

Sections and servers are named by their ids. Of a template's text, a monitor's path is
percent-encoded, the names of cookies and headers have a checked alphabet, and the rest is escaped.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import quote

from stoker.providers.local.model import balancing
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.records import (
    Balancer,
    Certificates,
    L7Rule,
    Listener,
    Member,
    Monitor,
    Pool,
    Port,
)
from stoker.providers.local.model.subnets import address, block

COOKIE_NAME = re.compile(r"[A-Za-z0-9_.-]+")
_LONGEST_SECONDS = 2_000_000  # HAProxy counts milliseconds in 31 bits
_ALGORITHMS = {"ROUND_ROBIN": "roundrobin", "LEAST_CONNECTIONS": "leastconn"}
_COMPARISONS = {
    "REGEX": "reg",
    "STARTS_WITH": "beg",
    "ENDS_WITH": "end",
    "CONTAINS": "sub",
    "EQUAL_TO": "str",
}
_SAMPLES = {
    "HOST_NAME": "req.hdr(host) -i",
    "PATH": "path",
    "FILE_TYPE": "path,field(-1,/),field(2,.,0),field(-1,.)",
    "HEADER": "req.hdr({})",
    "COOKIE": "req.cook({})",
}
_DEFAULTS = """\
defaults
  retries 3
  option redispatch 1
  timeout connect 5s
  timeout client 50s
  timeout server 50s
  timeout tunnel 1h
"""


@dataclass(frozen=True)
class Server:
    """One member, as HAProxy should have it."""

    name: str
    """BACKEND/SERVER."""
    address: str
    port: int
    options: str
    weight: int
    enabled: bool
    checked: bool
    sticky: bool

    @property
    def words(self) -> str:
        host = f"[{self.address}]" if ":" in self.address else self.address
        return f"{host}:{self.port} weight {self.weight}{self.options}"


@dataclass(frozen=True)
class Layout:
    """All that takes a reload to change."""

    address: str
    frontends: Mapping[int, str]
    """By port."""
    backends: Mapping[str, str]
    certificates: Mapping[int, Sequence[str]] = field(repr=False)
    """By port, as PEM."""


def layout(records: Records, balancer: Balancer) -> Layout:
    listeners = records.where(Listener, balancer=balancer.id)
    pools = balancing.pools_of(records, balancer.id)
    pems = {each.owner: each.pems for each in records.all(Certificates)}
    return Layout(
        next(iter(records.need(Port, balancer.vip_port).addresses)),
        {
            each.port: _section("frontend", each.id, _frontend(records, each))
            for each in listeners
            if each.up and balancer.up
        },
        {each.id: _section("backend", each.id, _backend(records, each)) for each in pools},
        {each.port: pems[each.id] for each in listeners if each.id in pems},
    )


def servers(records: Records, balancer: Balancer) -> dict[str, Server]:
    found = {}
    for pool in balancing.pools_of(records, balancer.id):
        monitor = balancing.monitor_of(records, pool)
        for member in balancing.members_of(records, pool):
            found[member.id] = Server(
                f"{pool.id}/{member.id}",
                str(address(member.address)),
                member.port,
                "".join(f" {each}" for each in _options(pool, monitor, member)),
                0 if member.draining else member.weight,
                member.up,
                monitor is not None,
                pool.persistence == "HTTP_COOKIE",
            )
    return found


def text(
    plan: Layout,
    members: Collection[Server],
    sockets: Mapping[int, int],
    pems: Mapping[int, Sequence[int]],
    head: Collection[str],
) -> str:
    """`sockets` and `pems` give the descriptors for each port, and `head` the global section."""
    parts = ["global\n", *(f"  {line}\n" for line in head), _DEFAULTS]
    for port, section in plan.frontends.items():
        tls = "".join(f" crt /proc/self/fd/{number}" for number in pems.get(port, ()))
        parts.append(f"{section}  bind fd@{sockets[port]}{tls and ' ssl'}{tls}\n")
    for pool_id, section in plan.backends.items():
        parts.append(section)
        for member in members:
            backend, _, name = member.name.partition("/")
            if backend == pool_id:
                parts.append(
                    f"  server {name} {member.words}{'' if member.enabled else ' disabled'}\n"
                )
    return "".join(parts)


def check_interval(monitor: Monitor) -> float:
    """The seconds from the end of one check of a member that is up to the start of the next."""
    return min(monitor.delay, _LONGEST_SECONDS) or 0.25


def _section(kind: str, name: str, lines: Iterator[str]) -> str:
    return f"{kind} {name}\n" + "".join(f"  {line}\n" for line in lines)


def _frontend(records: Records, listener: Listener) -> Iterator[str]:
    speaks_http = listener.protocol in balancing.SPEAKING_HTTP
    yield "mode http" if speaks_http else "mode tcp"
    if speaks_http:
        yield "option idle-close-on-response"  # or a reload would cut idle connections
    if listener.limit > 0:
        yield f"maxconn {min(listener.limit, 1_000_000):d}"
    for cidr in listener.cidrs:
        yield f"acl allowed src {block(cidr)}"
    if listener.cidrs:
        yield "tcp-request connection reject unless allowed"
    yield from _policies(records, listener)
    if (pool := balancing.pool_of(records, listener)) and pool.up:
        yield f"default_backend {pool.id}"


def _policies(records: Records, listener: Listener) -> Iterator[str]:
    """As in Octavia, rejections come before redirects, and those before pools."""
    rejections, redirects, pools = [], [], []
    for policy in balancing.policies_of(records, listener):
        rules = [rule for rule in balancing.rules_of(records, policy) if rule.up]
        if not (policy.up and rules):
            continue
        yield from map(_acl, rules)
        condition = " ".join("!" * rule.invert + rule.id for rule in rules)
        if policy.action == "REJECT":
            rejections.append(f"http-request deny if {condition}")
        elif policy.url:
            location = _escaped(policy.url.replace("%", "%%"))
            redirects.append(f"http-request redirect code 302 location {location} if {condition}")
        elif (pool := records.get(Pool, policy.pool)) and pool.up:
            pools.append(f"use_backend {pool.id} if {condition}")
    yield from (*rejections, *redirects, *pools)


def _acl(rule: L7Rule) -> str:
    sample = _SAMPLES[rule.type].format(quote(rule.key or "", safe=""))
    return f"acl {rule.id} {sample} -m {_COMPARISONS[rule.comparison]} -- {_escaped(rule.value)}"


def _escaped(word: str) -> str:
    return "".join(f"\\x{byte:02x}" for byte in word.encode(errors="replace"))


def _backend(records: Records, pool: Pool) -> Iterator[str]:
    fronts = {listener.protocol for listener in balancing.listeners_of(records, pool)}
    speaks_http = pool.protocol == "HTTP" or bool(fronts & {*balancing.SPEAKING_HTTP})
    yield "mode http" if speaks_http else "mode tcp"
    if speaks_http:
        yield "option http-server-close"  # so that an open connection is an open request
    yield f"balance {_ALGORITHMS.get(pool.algorithm, 'source')}"
    yield "hash-type consistent"  # members cannot be added to a map-based hash
    if pool.persistence == "SOURCE_IP":
        yield from ("stick-table type ipv6 size 10k", "stick on src")
    elif pool.persistence == "HTTP_COOKIE":
        yield from ("cookie SRV insert indirect nocache dynamic", f"dynamic-cookie-key {pool.id}")
    elif pool.persistence == "APP_COOKIE" and COOKIE_NAME.fullmatch(pool.cookie):
        yield "stick-table type string len 64 size 10k"
        yield f"stick store-response res.cook({pool.cookie})"
        yield f"stick match req.cook({pool.cookie})"
    if monitor := balancing.monitor_of(records, pool):
        yield f"timeout check {_time(monitor.timeout)}"
    if monitor and monitor.type in ("HTTP", "HTTPS"):
        path = quote(monitor.path, safe="/?&=%:@+,;!*()", errors="replace")
        yield "option httpchk"
        yield f"http-check send meth {quote(monitor.method)} uri '{path}'"
        yield "http-check expect status " + ",".join(f"{a:d}-{b:d}" for a, b in monitor.codes)


def _options(pool: Pool, monitor: Monitor | None, member: Member) -> Iterator[str]:
    if pool.protocol == "PROXY":
        yield "send-proxy"
    if pool.tls:
        yield "ssl verify none"
    if monitor is None:
        return
    yield f"check inter {_time(monitor.delay)} rise {monitor.retries:d} fall {monitor.retries:d}"
    yield "downinter 250ms"
    if monitor.type == "HTTPS":
        yield "check-ssl" if pool.tls else "check-ssl verify none"
    if member.check_address:
        host = address(member.check_address)
        yield f"addr [{host}]:0" if host.version == 6 else f"addr {host}"
    if member.check_port or member.check_address:
        yield f"port {member.check_port or member.port:d}"


def _time(seconds: int) -> str:
    return f"{min(seconds, _LONGEST_SECONDS):d}s" if seconds else "250ms"
