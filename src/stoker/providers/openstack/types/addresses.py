"""A server's attribute `addresses`. It is read from Neutron, since Nova's own list lags."""

from __future__ import annotations

from stoker.providers.openstack import kinds
from stoker.providers.openstack.kinds import Real
from stoker.providers.openstack.refusals import NoRoute
from stoker.providers.openstack.site import Site
from stoker.providers.openstack.types import interfaces

_VOLATILE = ("revision_number", "updated_at")
"""Neutron changes these along with other things, and what reads the addresses must not follow."""


def give_in_full(site: Site) -> None:
    """From now on, each fixed address has its `network` and its `subnets`.

    A server of an older release lacks them until its networks change. Otherwise the upgrade alone
    would change all that reads its addresses.
    """
    site.ctx.data["addresses_in_full"] = True


def of_server(site: Site, server: Real) -> dict[str, list[Real]]:
    """Under each network's name, and then under its id."""
    order = interfaces.listed_ports(site)
    attached = interfaces.ports_of(site)
    attached.sort(key=lambda p: (order.index(p["id"]) if p["id"] in order else len(order), p["id"]))
    by_name: dict[str, list[Real]] = {}
    by_id: dict[str, list[Real]] = {}
    for port in attached:
        network = site.get(kinds.NETWORK, port["network_id"]) or {}
        around = (
            _network_and_subnets(site, port, network)
            if site.ctx.data.get("addresses_in_full")
            else {}
        )
        found = [_entry(port, ip["ip_address"], "fixed") | around for ip in port["fixed_ips"]]
        for each in _floating(site, port, server):
            found.append(_entry(port, each["floating_ip_address"], "floating"))
        by_name.setdefault(network.get("name") or port["network_id"], []).extend(found)
        by_id.setdefault(port["network_id"], []).extend(found)
    return by_name | by_id


def _entry(port: Real, address: str, kind: str) -> Real:
    return {
        "addr": address,
        "version": 6 if ":" in address else 4,
        "OS-EXT-IPS:type": kind,
        "OS-EXT-IPS-MAC:mac_addr": port["mac_address"],
        "port": port["id"],
    }


def _network_and_subnets(site: Site, port: Real, network: Real) -> Real:
    subnets = (site.get(kinds.SUBNET, each["subnet_id"]) for each in port["fixed_ips"])
    return {
        "network": _stable(network) if network else None,
        "subnets": [_stable(each) for each in subnets if each],
    }


def _stable(real: Real) -> Real:
    kept = {key: value for key, value in real.items() if key not in _VOLATILE}
    return kept | {key: sorted(kept[key]) for key in ("subnets", "tags") if key in kept}


def _floating(site: Site, port: Real, server: Real) -> list[Real]:
    """If Nova knows of more than a shared listing has, Neutron is asked about this port."""
    known = {
        each["addr"]
        for found in (server.get("addresses") or {}).values()
        for each in found
        if each.get("OS-EXT-IPS:type") == "floating"
        and each.get("OS-EXT-IPS-MAC:mac_addr") == port["mac_address"]
    }
    try:
        listed = site.where(kinds.FLOATING_IP, port_id=port["id"])
    except NoRoute:  # a cloud with provider networks alone has no such collection
        return []
    if site.observing and known - {each["floating_ip_address"] for each in listed}:
        return site.directly().where(kinds.FLOATING_IP, port_id=port["id"])
    return listed
