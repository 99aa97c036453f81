"""Ports: their addresses and groups, and what is plugged into them."""

from __future__ import annotations

import itertools
import secrets
from collections.abc import Sequence
from typing import Any, NamedTuple

from stoker.plugin import Failure
from stoker.providers.local.model import subnets
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.edit import DEFAULT_GROUP, Edit
from stoker.providers.local.model.records import Network, Port, Record, Subnet
from stoker.providers.schemas.mac_addresses import as_neutron_writes, names_one_host
from stoker.providers.schemas.port import PortOptions


class AddressRequest(NamedTuple):
    """One address for a port. Either part may be left to the cloud."""

    subnet: str | None = None
    address: str | None = None


def new_port(edit: Edit, network: Network, mac: str | None = None, **fields: Any) -> Port:
    port = Port(**fields, network=network.id, port_security=network.port_security)
    port.mac = _mac(mac) if mac else _random_mac()
    _check_free(edit.records, port)
    return edit.records.add(port)


def set_options(edit: Edit, port: Port, options: PortOptions, groups: Sequence[Any] | None) -> None:
    """`groups` is None for the project's default group."""
    network = edit.records.need(Network, port.network)
    secured = options.port_security_enabled
    port.port_security = network.port_security if secured is None else secured
    port.up = options.admin_state_up
    port.pairs = [
        {"ip_address": pair.ip_address, "mac_address": pair.mac_address or port.mac}
        for pair in options.allowed_address_pairs or ()
    ]
    for pair in port.pairs:
        subnets.block(pair["ip_address"])
    if not port.port_security and (groups or port.pairs):
        what = "security groups" if groups else "allowed_address_pairs"
        raise Failure(f"a port with port security off cannot have {what}")
    if groups is None:
        groups = [DEFAULT_GROUP] if port.port_security else []
    found = [edit.group(reference) for reference in groups if reference not in (None, "")]
    if len({group.stateful for group in found}) > 1:
        raise Failure("a port cannot have both stateful and stateless security groups")
    port.groups = list(dict.fromkeys(group.id for group in found))
    port.details["binding:vnic_type"] = options.vnic_type


def set_addresses(edit: Edit, port: Port, desired: Sequence[AddressRequest] | None) -> None:
    """Give a port addresses, keeping those that still fit. None asks for one of each version."""
    network = edit.records.need(Network, port.network)
    before, port.addresses = port.addresses, {}
    if desired is None:
        port.addresses = before or _automatic(edit, port, network)
        return
    chosen: dict[int, tuple[str, str]] = {}
    # Addresses that are asked for by number come first, so that no other entry draws them.
    for index, entry in sorted(enumerate(desired), key=lambda pair: not pair[1].address):
        number = subnets.address(entry.address) if entry.address else None
        subnet = subnets.subnet_named(edit, entry.subnet, network, number) if entry.subnet else None
        if number is not None:
            text, subnet_id = str(number), _subnet_holding(edit, network, subnet, number).id
            if text in port.addresses:
                raise Failure(f"the address {text} is asked for twice")
        else:
            choices = [subnet] if subnet else _subnets(edit, network)
            kept = [
                (old, where)
                for old, where in before.items()
                if old not in port.addresses and any(where == each.id for each in choices)
            ]
            text, subnet_id = kept[0] if kept else _draw(edit.records, port, network, choices)
        port.addresses[text] = subnet_id
        chosen[index] = (text, subnet_id)
    port.addresses = dict(chosen[index] for index in sorted(chosen))
    _check_free(edit.records, port)


def plug(records: Records, port: Port, device: Record) -> None:
    if port.device == device.id:
        return
    if port.device is not None:
        raise Failure(f"{port} is in use by {records.need(Record, port.device)}")
    used = {other.slot for other in records.where(Port, device=device.id)}
    port.device = device.id
    port.slot = next(slot for slot in itertools.count() if slot not in used)


def release(port: Port) -> None:
    """Free the port's MAC and addresses for a replacement."""
    if port.released is None:
        port.released = {"mac": port.mac, "addresses": port.addresses}
        port.mac, port.addresses = _random_mac(), {}


def restore(records: Records, port: Port) -> None:
    if port.released is not None:
        port.mac, port.addresses = port.released["mac"], port.released["addresses"]
        port.released = None
        _check_free(records, port)


def _subnets(edit: Edit, network: Network) -> list[Subnet]:
    found = edit.records.where(Subnet, network=network.id)
    if not found and network.automatic:
        return [subnets.stand_in_subnet(edit, network, f"{network.name}-subnet", None)]
    return found


def _automatic(edit: Edit, port: Port, network: Network) -> dict[str, str]:
    choices = _subnets(edit, network)
    by_version = [[each for each in choices if (":" in each.cidr) == six] for six in (False, True)]
    return dict(_draw(edit.records, port, network, some) for some in by_version if some)


def _draw(
    records: Records, port: Port, network: Network, choices: Sequence[Subnet]
) -> tuple[str, str]:
    taken: set[str] = set()
    for other in records.peek(Port, network.id):
        if other.network == network.id:
            taken.update(other.addresses, other.released["addresses"] if other.released else ())
    for subnet in choices:
        if found := subnets.free_address(subnet, taken, port.mac):
            return found, subnet.id
    raise Failure(f"{network} has no free address" if choices else f"{network} has no subnet")


def _subnet_holding(
    edit: Edit, network: Network, subnet: Subnet | None, number: subnets.Address
) -> Subnet:
    on_network = edit.records.where(Subnet, network=network.id)
    for each in [subnet] if subnet else on_network:
        if subnets.holds(subnets.block(each.cidr), number):
            return each
    if subnet is None and network.automatic:
        made = subnets.stand_in_subnet(edit, network, f"{network.name}-{number}", number)
        return _subnet_holding(edit, network, made, number)
    where = f"{subnet} ({subnet.cidr})" if subnet else f"any subnet of {network}"
    raise Failure(f"{number} is not a host's address in {where}")


def _check_free(records: Records, port: Port) -> None:
    for address in sorted((port.mac, *port.addresses)):
        for other in records.peek(Port, address):
            is_neighbour = other.network == port.network and other.id != port.id
            if is_neighbour and address in (other.mac, *other.addresses):
                holder = records.get(Record, other.owner) or other
                raise Failure(f"the address {address} is in use by {holder}")


def _mac(text: str) -> str:
    mac = as_neutron_writes(text)
    if not names_one_host(mac):
        raise Failure(f'"{text}" is not the MAC address of a single host')
    return mac


def _random_mac() -> str:
    return "fa:16:" + secrets.token_bytes(4).hex(":")
