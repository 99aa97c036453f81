"""The names that a server can resolve with no way out."""

from __future__ import annotations

from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.records import HostName, Port, Server, Subnet

RESOLVER = "127.0.0.53"
"""Where a server asks. systemd-resolved has the same address, so its resolv.conf works too."""
DOMAIN = "novalocal"


def ports(records: Records, server: Server) -> list[Port]:
    return list(filter(None, (records.get(Port, each["port"]) for each in server.interfaces)))


def listed_ports(server: Server) -> list[str]:
    """The ids of its ports, in the order of the attribute `addresses`."""
    return [each["port"] for each in sorted(server.interfaces, key=lambda e: e.get("listed", 0))]


def name_servers(records: Records, server: Server) -> list[str]:
    subnets = (where for port in ports(records, server) for where in port.addresses.values())
    listed = (each for where in subnets for each in records.need(Subnet, where).nameservers)
    return [each for each in dict.fromkeys(listed) if each != RESOLVER]


def addresses(records: Records, server: Server, name: str) -> list[str]:
    """Of a name in full, with its last dot."""
    name = name.lower()
    if name in (f"{server.hostname}.", f"{server.hostname}.{DOMAIN}."):
        return [ip for port in ports(records, server) for ip in port.addresses] or ["127.0.1.1"]
    named = (each for each in records.all(HostName) if each.project == server.project)
    return list(dict.fromkeys(each.address for each in named if each.name == name))
