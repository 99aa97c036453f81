"""OS::Neutron::FloatingIP and OS::Neutron::FloatingIPAssociation."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from stoker.plugin import (
    AllowedValues,
    Attribute,
    CustomConstraint,
    Problem,
    Range,
    ResourceType,
    Schema,
    Sibling,
    Siblings,
    prop,
)
from stoker.providers.schemas.balancing import listeners_of
from stoker.providers.schemas.ordering import interfaces_serving, meaning, subnets_of
from stoker.providers.schemas.references import an_id
from stoker.providers.schemas.router import gateway_network

_ADDRESS = [CustomConstraint("ip_addr")]


class FloatingIPProperties(Schema):
    floating_network: str = an_id(
        "The external network to take an address from.",
        "neutron.network",
        replaces=True,
        formerly=["floating_network_id"],
    )
    floating_subnet: str | None = an_id(
        "The subnet to take it from.", "neutron.subnet", replaces=True
    )
    value_specs: dict[str, Any] = prop(
        "More fields for the request to Neutron.", default={}, replaces=True
    )
    port_id: str | None = an_id("The port that it leads to.", "neutron.port")
    fixed_ip_address: str | None = prop("Which of the port's addresses.", constraints=_ADDRESS)
    floating_ip_address: str | None = prop(
        "The address to ask for.", replaces=True, constraints=_ADDRESS
    )
    dns_name: str | None = prop("Its DNS name.", constraints=[CustomConstraint("rel_dns_name")])
    dns_domain: str | None = prop("Its DNS domain.", constraints=[CustomConstraint("dns_domain")])


class FloatingIP(ResourceType):
    """An address by which a port is reached from outside."""

    Properties = FloatingIPProperties
    role = "floating IP"
    lends: ClassVar[Mapping[str, str]] = {"address": "floating_ip_address"}
    carries_traffic = True
    attributes: ClassVar[Mapping[str, Attribute]] = {
        "router_id": Attribute("The id of the router that serves it.", "string"),
        "tenant_id": Attribute("The project that owns it.", "string"),
        "floating_network_id": Attribute("The id of its external network.", "string"),
        "fixed_ip_address": Attribute("The address that it leads to.", "string"),
        "floating_ip_address": Attribute("The address itself.", "string"),
        "port_id": Attribute("The id of the port that it leads to.", "string"),
        "show": Attribute("The floating IP, as the cloud describes it.", "map"),
    }

    def check(self, props: FloatingIPProperties) -> Iterable[Problem]:
        if props.has("fixed_ip_address") and props.port_id is None:
            yield Problem("fixed_ip_address", "fixed_ip_address needs port_id")

    def collides(self, props: FloatingIPProperties, old: FloatingIPProperties) -> bool:
        desired = props.floating_ip_address
        return bool(desired) and desired == old.floating_ip_address

    def implicit_dependencies(self, me: Sibling, siblings: Siblings) -> Iterable[str]:
        network = meaning(me, "floating_network")
        yield from subnets_of(network, siblings)
        yield from interfaces_serving(me, siblings)
        yield from listeners_of(me.refers_to("port_id"), siblings)
        for router in siblings.of_type("OS::Neutron::Router"):
            if network & gateway_network(router):
                yield router.name
        for gateway in siblings.of_type("OS::Neutron::RouterGateway"):
            if network & meaning(gateway, "network"):
                yield gateway.name


class FloatingIPAssociationProperties(Schema):
    floatingip_id: str = prop("The floating IP.")
    port_id: str = an_id("The port that it leads to.", "neutron.port")
    fixed_ip_address: str | None = prop("Which of the port's addresses.", constraints=_ADDRESS)


class FloatingIPAssociation(ResourceType):
    """Points a floating IP at a port."""

    Properties = FloatingIPAssociationProperties
    expendable = True
    attributes: ClassVar[Mapping[str, Attribute]] = {
        "show": Attribute("The floating IP, as the cloud describes it.", "map"),
    }

    def claims(self, props: FloatingIPAssociationProperties) -> Iterable[str]:
        return [
            f"point {props.floatingip_id}",
            f"point at {props.port_id} {props.fixed_ip_address}",
        ]

    def implicit_dependencies(self, me: Sibling, siblings: Siblings) -> Iterable[str]:
        return interfaces_serving(me, siblings)


class FloatingIPPortForward(ResourceType):
    """Leads one port number of a floating IP to a port."""

    class Properties(Schema):
        internal_ip_address: str = prop("The address that it leads to.", constraints=_ADDRESS)
        internal_port_number: int | None = prop(
            "The number there; by default the same.", constraints=[Range(1, 65535)]
        )
        external_port: int = prop("The number on the floating IP.", constraints=[Range(1, 65535)])
        internal_port: str = an_id("The port that has that address.", "neutron.port")
        protocol: str = prop(
            "The protocol.",
            constraints=[AllowedValues(["tcp", "udp", "icmp", "icmp6", "sctp", "dccp"])],
        )
        floating_ip: str = prop("The floating IP, by its id or its address.", replaces=True)

    expendable = True

    def claims(self, props: Properties) -> Iterable[str]:
        inside = props.internal_port_number or props.external_port
        return [
            f"forward {props.protocol} from {props.floating_ip} {props.external_port}",
            f"forward {props.protocol} to {props.internal_port} {inside}",
        ]

    def collides(self, props: Properties, old: Properties) -> bool:
        return bool({*self.claims(props)} & {*self.claims(old)})

    def implicit_dependencies(self, me: Sibling, siblings: Siblings) -> Iterable[str]:
        return interfaces_serving(me, siblings, "internal_port")
