"""OS::Neutron::Router and OS::Neutron::RouterInterface."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from stoker.plugin import (
    Attribute,
    CustomConstraint,
    Problem,
    ResourceType,
    Schema,
    Sibling,
    Siblings,
    prop,
)
from stoker.providers.schemas.conflicts import at_most_one, exactly_one
from stoker.providers.schemas.ordering import Meaning, entries, meaning, named, subnets_of
from stoker.providers.schemas.references import an_id


class ExternalIP(Schema):
    ip_address: str | None = prop("The address.", constraints=[CustomConstraint("ip_addr")])
    subnet: str | None = an_id("The subnet to take it from.", "neutron.subnet")


class Gateway(Schema):
    network: str = prop("The external network.")
    enable_snat: bool | None = prop(
        "Whether outgoing traffic takes the router's address.", null_is_empty=True
    )
    external_fixed_ips: list[ExternalIP] | None = prop("The router's addresses on that network.")


class RouterProperties(Schema):
    name: str | None = prop("The router's name.", null_is_empty=True)
    external_gateway_info: Gateway | None = prop("Its link to an external network.")
    value_specs: dict[str, Any] = prop("More fields for the request to Neutron.", default={})
    admin_state_up: bool = prop("Whether it carries traffic.", default=True)
    l3_agent_id: str | None = prop("The one L3 agent that hosts it.", status="hidden")
    l3_agent_ids: list[str] | None = prop("The L3 agents that host it.")
    distributed: bool | None = prop(
        "Whether it runs on every compute host.", replaces=True, null_is_empty=True
    )
    ha: bool | None = prop("Whether it has a standby.", replaces=True, null_is_empty=True)
    availability_zone_hints: list[Any] | None = prop("The zones to prefer.")
    tags: list[str] | None = prop("Its tags.")
    tenant_id: str | None = prop("The project that owns it.", replaces=True)


def gateway_network(router: Sibling) -> Meaning:
    texts = entries(router.value("external_gateway_info"), "network")
    return meaning(router, "external_gateway_info", texts)


class Router(ResourceType):
    """Routes between subnets, and to an external network."""

    Properties = RouterProperties
    carries_traffic = True
    attributes: ClassVar[Mapping[str, Attribute]] = {
        "status": Attribute("Its status.", "string"),
        "external_gateway_info": Attribute("Its link to an external network.", "map"),
        "name": Attribute("Its name.", "string"),
        "admin_state_up": Attribute("Whether it carries traffic.", "string"),
        "tenant_id": Attribute("The project that owns it.", "string"),
        "show": Attribute("The router, as the cloud describes it.", "map"),
    }

    def check(self, props: RouterProperties) -> Iterable[Problem]:
        yield from at_most_one(props, "l3_agent_id", "l3_agent_ids")
        if props.distributed:
            yield from at_most_one(props, "distributed", "l3_agent_id", "l3_agent_ids")
            if props.ha:
                yield from at_most_one(props, "distributed", "ha")
        if not props.ha and len(props.l3_agent_ids or ()) > 1:
            yield Problem("l3_agent_ids", "only a router with ha can have several L3 agents")

    def collides(self, props: RouterProperties, old: RouterProperties) -> bool:
        def pinned(gateway: Gateway | None) -> set[tuple[str, str]]:
            if gateway is None:
                return set()
            asked = gateway.external_fixed_ips or ()
            return {(gateway.network, ip.ip_address) for ip in asked if ip.ip_address}

        before = pinned(old.external_gateway_info)
        return bool(before and before & pinned(props.external_gateway_info))

    def implicit_dependencies(self, me: Sibling, siblings: Siblings) -> Iterable[str]:
        return subnets_of(gateway_network(me), siblings)


class RouterInterfaceProperties(Schema):
    router: str = an_id("The router.", "neutron.router", replaces=True, formerly=["router_id"])
    subnet: str | None = an_id(
        "The subnet whose gateway the router becomes.",
        "neutron.subnet",
        replaces=True,
        formerly=["subnet_id"],
    )
    port: str | None = an_id(
        "The port that the router plugs into, in place of subnet.",
        "neutron.port",
        replaces=True,
        formerly=["port_id"],
    )


class RouterInterface(ResourceType):
    """Connects a router to a subnet."""

    Properties = RouterInterfaceProperties
    expendable = True
    attributes: ClassVar[Mapping[str, Attribute]] = {
        "show": Attribute("The interface, as the cloud describes it.", "map"),
    }

    def check(self, props: RouterInterfaceProperties) -> Iterable[Problem]:
        return exactly_one(props, "subnet", "port")

    def claims(self, props: RouterInterfaceProperties) -> Iterable[str]:
        return [f"interface {props.subnet or props.port}"]

    def collides(self, props: RouterInterfaceProperties, old: RouterInterfaceProperties) -> bool:
        # A gateway address has one holder, and one router can't have two subnets that overlap.
        # Whether they do is not known here, and an interface holds nothing that could be lost.
        return props.router == old.router or (props.subnet, props.port) == (old.subnet, old.port)

    def implicit_dependencies(self, me: Sibling, siblings: Siblings) -> Iterable[str]:
        yield from named("OS::Neutron::Router", meaning(me, "router"), siblings)
        yield from named("OS::Neutron::Subnet", meaning(me, "subnet"), siblings)
