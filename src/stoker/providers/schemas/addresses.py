"""The addresses that a new resource draws from its networks, and how many those have left."""

from __future__ import annotations

import ipaddress
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from stoker.plugin import ResourceType
from stoker.providers.schemas.balancing import LoadBalancer
from stoker.providers.schemas.port import Port
from stoker.providers.schemas.server import Server


class Draw(NamedTuple):
    """One address that the cloud chooses. Both are names or ids, and at least one is given."""

    network: str | None
    subnet: str | None


class Range(NamedTuple):
    """A subnet."""

    cidr: str
    pools: Sequence[Sequence[str]]
    """First and last addresses."""


def draws(kind: ResourceType, props: Any) -> Iterator[Draw]:
    """An address that the template names is not drawn: the old resource hands it over."""
    if isinstance(kind, Server):
        for each in props.networks or ():
            options = each.port_extra_properties
            given = each.has("port") or each.has("fixed_ip") or (options and options.no_fixed_ips)
            if not given and (each.network or each.subnet):
                yield Draw(each.network, each.subnet)
    elif isinstance(kind, Port) and not props.no_fixed_ips:
        chosen = [each.subnet for each in props.fixed_ips or () if not each.has("ip_address")]
        for subnet in chosen if props.fixed_ips else [None]:
            yield Draw(props.network, subnet)
    elif isinstance(kind, LoadBalancer) and not props.has("vip_address"):
        yield Draw(None, props.vip_subnet)


def need(ranges: Sequence[Range], taken: Collection[str], network: str) -> tuple[str, int, int]:
    """One address from any of a network's subnets. IPv4 runs out first, so only it counts."""
    ranges = [each for each in ranges if ":" not in each.cidr] or ranges
    numbers = [int(ipaddress.ip_address(each)) for each in taken]
    free = 0
    for first, last in (map(ipaddress.ip_address, pool) for each in ranges for pool in each.pools):
        span = range(int(first), int(last) + 1)
        free += span.stop - span.start - sum(number in span for number in numbers)
    where = " or ".join(sorted(each.cidr for each in ranges))
    return f"addresses in {where}, on the network {network}", 1, free
