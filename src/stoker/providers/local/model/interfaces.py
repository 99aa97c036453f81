"""A server's `networks`: the ports that it is given, and those that are made for it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stoker.plugin import Failure
from stoker.providers.local.model import floating, names, ports, subnets, usage
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.edit import Edit
from stoker.providers.local.model.records import FloatingIP, Network, Port, Server
from stoker.providers.schemas.mac_addresses import as_neutron_writes
from stoker.providers.schemas.port import PortOptions
from stoker.providers.schemas.server import Interface, listing_order


def connect(
    edit: Edit, server: Server, desired: Sequence[Interface], groups: Sequence[Any]
) -> None:
    """Give a server these interfaces. One that a port of the server already fits keeps it."""
    records = edit.records
    desired = [each for each in desired or [Interface.of()] if each.allocate_network != "none"]
    spare = [each for each in server.interfaces if records.get(Port, each["port"])]
    kept: list[Port | None] = [None] * len(desired)
    # An unchanged entry keeps its port. Then those that ask for the most choose first.
    by_detail = sorted(enumerate(desired), key=lambda e: -sum(map(bool, _asked(e[1]).values())))
    for exact in (True, False):
        for index, interface in by_detail:
            for each in () if kept[index] else spare:
                port = records.need(Port, each["port"])
                unchanged = each["asked"] == _asked(interface)
                if unchanged or (not exact and _fits(edit, server, interface, port)):
                    kept[index] = port
                    spare.remove(each)
                    break
    floating.unpoint(records, server)
    for each in spare:
        _disconnect(records, server, records.need(Port, each["port"]))
    listed, server.interfaces = names.listed_ports(server), []
    for interface, found in zip(desired, kept, strict=True):
        port = found or _port_for(edit, server, interface)
        if any(each["port"] == port.id for each in server.interfaces):
            raise Failure(f"{port} is in networks twice")
        if port.owner == server.id:
            ports.restore(records, port)
            _configure(edit, port, interface, groups)
        ports.plug(records, port, server)
        if interface.floating_ip:
            outer = edit.existing(FloatingIP, interface.floating_ip)
            floating.point(outer, port, None, server)
        server.interfaces.append({"asked": _asked(interface), "port": port.id})
    order = listing_order({port.id: port.network for port in names.ports(records, server)}, listed)
    for each in server.interfaces:
        each["listed"] = order.index(each["port"])


def release(records: Records, server: Server) -> None:
    """Give up the ports and addresses that a replacement may ask for. `connect` undoes it."""
    floating.unpoint(records, server)
    for each in server.interfaces:
        port = records.get(Port, each["port"])
        if port is None:
            continue
        if port.owner != server.id:
            _disconnect(records, server, port)
        elif each["asked"]["fixed_ip"] or each["asked"]["mac"]:
            ports.release(port)


def _asked(interface: Interface) -> dict[str, str | None]:
    """What decides which port an interface has."""
    extra = interface.port_extra_properties
    return {
        "port": interface.port or None,
        "network": interface.network or None,
        "subnet": interface.subnet or None,
        "fixed_ip": interface.fixed_ip or None,
        "mac": (extra.mac_address or None) if extra is not None else None,
    }


def _fits(edit: Edit, server: Server, interface: Interface, port: Port) -> bool:
    """Whether a port that was made for the server is all that the interface asks for."""
    if interface.port or port.owner != server.id or not port.addresses:
        return False
    mac, network = _asked(interface)["mac"], _network_of(edit, interface)
    if network.id != port.network or (mac and as_neutron_writes(mac) != port.mac):
        return False
    address = subnets.address(interface.fixed_ip) if interface.fixed_ip else None
    subnet = interface.subnet and subnets.subnet_named(edit, interface.subnet, network, address)
    return any(
        (address is None or str(address) == held) and (not subnet or subnet.id == where)
        for held, where in port.addresses.items()
    )


def _disconnect(records: Records, server: Server, port: Port) -> None:
    if port.owner == server.id:
        usage.remove(records, port)
    elif port.device == server.id:
        port.device = None


def _port_for(edit: Edit, server: Server, interface: Interface) -> Port:
    if interface.port:
        return edit.existing(Port, interface.port)
    network = _network_of(edit, interface)
    return ports.new_port(edit, network, _asked(interface)["mac"], **edit.part(), owner=server.id)


def _network_of(edit: Edit, interface: Interface) -> Network:
    if interface.network:
        return edit.network(interface.network)
    if interface.subnet:
        around = subnets.address(interface.fixed_ip) if interface.fixed_ip else None
        subnet = subnets.subnet_named(edit, interface.subnet, None, around)
        return edit.records.need(Network, subnet.network)
    return edit.default_network()


def _configure(edit: Edit, port: Port, interface: Interface, groups: Sequence[Any]) -> None:
    options = interface.port_extra_properties or PortOptions.of()
    # Nova leaves a server's groups off a port that was asked to have no port security.
    ports.set_options(
        edit, port, options, None if options.port_security_enabled is False else groups or None
    )
    if options.no_fixed_ips:
        ports.set_addresses(edit, port, [])
    elif not port.addresses:
        asked = ports.AddressRequest(interface.subnet, interface.fixed_ip)
        ports.set_addresses(edit, port, [asked] if any(asked) else None)
        if not port.addresses:
            network = edit.records.need(Network, port.network)
            raise Failure(f"{network} needs a subnet before a server can be on it")
