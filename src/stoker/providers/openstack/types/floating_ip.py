"""Floating IPs and their associations, by Neutron's names and by Nova's older ones."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, ClassVar

from stoker.plugin import Failure
from stoker.providers.openstack import kinds
from stoker.providers.openstack.fields import Field, Ref, canonical
from stoker.providers.openstack.kinds import Real
from stoker.providers.openstack.link import Ends, Link
from stoker.providers.openstack.rest import Rest, Values
from stoker.providers.openstack.site import Site, unless_gone
from stoker.providers.openstack.statuses import Statuses
from stoker.providers.openstack.types.neutron import NEUTRON_FIELDS
from stoker.providers.schemas import compute, floating_ip


class _Floating(Rest):
    kind, longest_name = kinds.FLOATING_IP, 0
    # It is DOWN while it points at no port, and Neutron's table allows it no status at all.
    statuses = Statuses(serving=("ACTIVE", "DOWN", None), broken=("ERROR",))


class FloatingIP(_Floating, floating_ip.FloatingIP):
    """An address by which a port is reached from outside."""

    fields: ClassVar = {
        **NEUTRON_FIELDS,
        "floating_network": Ref("floating_network_id", of=kinds.NETWORK),
        "floating_subnet": Ref("subnet_id", of=kinds.SUBNET),
        "port_id": Ref(of=kinds.PORT, unset=None),
        "fixed_ip_address": Field(),
    }

    def put(self, site: Site, props: Any, real: Real, changed: Collection[str], old: Any) -> None:
        together = ("port_id", "fixed_ip_address")
        moves = props.port_id and not set(together).isdisjoint(changed)
        super().put(site, props, real, {*changed, *(together if moves else ())}, old)

    def collides(self, props: Any, old: Any) -> bool:
        """Neutron gives a fixed address only one floating IP from each external network."""
        place = ("port_id", "floating_network", "fixed_ip_address")
        same = bool(old.port_id) and all(getattr(props, k) == getattr(old, k) for k in place)
        return same or super().collides(props, old)


class NovaFloatingIP(_Floating, compute.FloatingIP):
    """A floating IP, by its older name."""

    fields: ClassVar = {"pool": Ref("floating_network_id", of=kinds.NETWORK)}

    def body(self, site: Site, props: Any, names: Collection[str]) -> Values:
        if site.id or props.pool:
            return super().body(site, props, names)
        outer = site.session.every(kinds.NETWORK, **{"router:external": True})
        if len(outer) != 1:
            choices = ", ".join(each["name"] or each["id"] for each in outer) or "there is none"
            raise Failure(f"pool must name an external network: {choices}")
        return {"floating_network_id": outer[0]["id"]}

    def more_attributes(self, site: Site, real: Real) -> Values:
        return {"pool": real["floating_network_id"], "ip": real["floating_ip_address"]}


class _Association(Link):
    noun, tolerant = "the association", True

    def present(self, site: Site, ends: Ends) -> Real | None:
        found = site.get(kinds.FLOATING_IP, ends["floating"])
        if found is None or found["port_id"] != ends["port"]:
            return None
        asked = ends.get("address")
        return (
            found if not asked or canonical(asked) == canonical(found["fixed_ip_address"]) else None
        )

    def tie(self, site: Site, ends: Ends) -> None:
        address = {"fixed_ip_address": ends["address"]} if ends.get("address") else {}
        site.change(kinds.FLOATING_IP, ends["floating"], {"port_id": ends["port"], **address})

    def untie(self, site: Site, ends: Ends) -> None:
        with unless_gone():
            site.change(kinds.FLOATING_IP, ends["floating"], {"port_id": None})


def floating_id(site: Site, text: str) -> str:
    """A floating IP has no name, and goes by its address."""
    if "." in text:
        listed = site.where(kinds.FLOATING_IP, floating_ip_address=text)
    else:
        listed = [found] if text and (found := site.get(kinds.FLOATING_IP, text)) else []
    if len(listed) != 1:
        raise Failure(f'the cloud {site.session.cloud} has no floating IP "{text}"')
    return str(listed[0]["id"])


class FloatingIPAssociation(_Association, floating_ip.FloatingIPAssociation):
    """Points a floating IP at a port."""

    def ends(self, site: Site, props: floating_ip.FloatingIPAssociationProperties) -> Ends:
        return {
            "floating": floating_id(site, props.floatingip_id),
            "port": site.id_of(kinds.PORT, props.port_id),
            "address": props.fixed_ip_address or "",
        }

    def collides(self, props: Any, old: Any) -> bool:
        return bool(props.floatingip_id == old.floatingip_id)


class NovaAssociation(_Association, compute.FloatingIPAssociation):
    """Points a floating IP at a server's first port."""

    def ends(self, site: Site, props: compute.FloatingIPAssociation.Properties) -> Ends:
        server = site.resolve(kinds.SERVER, props.server_id)
        order = [each["addr"] for found in server["addresses"].values() for each in found]
        ports = site.where(kinds.PORT, device_id=server["id"])
        by_address = {ip["ip_address"]: port["id"] for port in ports for ip in port["fixed_ips"]}
        first = next(
            (each for each in (*order, *by_address) if each in by_address and "." in each), None
        )
        if first is None:
            raise Failure(f"the server {server['id']} has no IPv4 address to point at")
        return {
            "floating": floating_id(site, props.floating_ip),
            "port": by_address[first],
            "address": first,
        }

    def collides(self, props: Any, old: Any) -> bool:
        return bool(props.floating_ip == old.floating_ip)


class FloatingIPPortForward(Rest, floating_ip.FloatingIPPortForward):
    """Leads one port number of a floating IP to a port."""

    kind, parent, marked, longest_name = kinds.PORT_FORWARDING, "floating_ip", None, 0
    likeness = ("external_port", "protocol")
    fields: ClassVar = {
        "internal_port": Ref("internal_port_id", of=kinds.PORT),
        "internal_port_number": Field("internal_port"),
    }

    def body(self, site: Site, props: Any, names: Collection[str]) -> Values:
        inside = props.internal_port_number or props.external_port
        return super().body(site, props, names) | {"internal_port": inside}

    def parent_id(self, site: Site, props: Any) -> str:
        if "." in (text := props.floating_ip or ""):
            for each in site.where(kinds.FLOATING_IP, floating_ip_address=text):
                return str(each["id"])
        return super().parent_id(site, props)
