"""A load balancer's records as HAProxy's configuration. No I/O.

Sections and servers are named by their ids. Of a template's text, only a monitor's path and a
cookie's name get in: the one is percent-encoded, and the other has a checked alphabet.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from urllib.parse import quote

from stoker.providers.local.model import balancing
from stoker.providers.local.model.records import (
    Balancer,
    Listener,
    Member,
    Monitor,
    Pool,
    Port,
    Records,
)
from stoker.providers.local.model.subnets import address, block

COOKIE_NAME = re.compile(r"[A-Za-z0-9_.-]+")
_LONGEST_SECONDS = 2_000_000  # HAProxy counts milliseconds in 31 bits
_ALGORITHMS = {"ROUND_ROBIN": "roundrobin", "LEAST_CONNECTIONS": "leastconn"}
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


def layout(records: Records, balancer: Balancer) -> Layout:
    listeners = [each for each in records.all(Listener) if each.balancer == balancer.id]
    pools = balancing.pools_of(records, balancer.id)
    return Layout(
        next(iter(records.need(Port, balancer.vip_port).addresses)),
        {
            each.port: _section("frontend", each.id, _frontend(records, each))
            for each in listeners
            if each.up and balancer.up
        },
        {each.id: _section("backend", each.id, _backend(records, each)) for each in pools},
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
    plan: Layout, members: Collection[Server], sockets: Mapping[int, int], head: Collection[str]
) -> str:
    """`sockets` gives the descriptor for each port, and `head` the lines of the global section."""
    parts = ["global\n", *(f"  {line}\n" for line in head), _DEFAULTS]
    parts += [f"{section}  bind fd@{sockets[port]}\n" for port, section in plan.frontends.items()]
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
    yield "mode http" if listener.protocol == "HTTP" else "mode tcp"
    if listener.protocol == "HTTP":
        yield "option idle-close-on-response"  # or a reload would cut idle connections
    if listener.limit > 0:
        yield f"maxconn {min(listener.limit, 1_000_000):d}"
    for cidr in listener.cidrs:
        yield f"acl allowed src {block(cidr)}"
    if listener.cidrs:
        yield "tcp-request connection reject unless allowed"
    if (pool := balancing.pool_of(records, listener)) and pool.up:
        yield f"default_backend {pool.id}"


def _backend(records: Records, pool: Pool) -> Iterator[str]:
    fronts = {listener.protocol for listener in balancing.listeners_of(records, pool)}
    speaks_http = pool.protocol == "HTTP" or "HTTP" in fronts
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
