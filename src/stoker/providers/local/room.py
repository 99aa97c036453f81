"""What is limited on the local cloud. It has no quotas, so that is the addresses of its subnets."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

from stoker.plugin import ResourceType
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.edit import look_up
from stoker.providers.local.model.records import Network, Port, Subnet
from stoker.providers.schemas import addresses


class Room:
    def __init__(self, records: Records, project: str) -> None:
        self._records, self._project = records, project
        self._address = functools.cache(self._count_addresses)

    def needs(self, kind: ResourceType, props: Any) -> Iterator[tuple[str, int, int]]:
        return filter(None, map(self._address, addresses.draws(kind, props)))

    def _count_addresses(self, draw: addresses.Draw) -> tuple[str, int, int] | None:
        records, project = self._records, self._project
        subnet = look_up(records, project, Subnet, draw.subnet) if draw.subnet else None
        network = look_up(
            records, project, Network, subnet.network if subnet else draw.network or ""
        )
        if network is None or (draw.subnet and not subnet):
            return None
        subnets = [subnet] if subnet else records.where(Subnet, network=network.id)
        ports = records.where(Port, network=network.id)
        taken = [address for port in ports for address in port.addresses]
        ranges = [addresses.Range(each.cidr, each.pools) for each in subnets]
        return addresses.need(ranges, taken, network.name or network.id) if ranges else None
