"""Neutron's types for operators, trunks and routes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

from stoker.plugin import (
    AllowedValues,
    Attribute,
    CustomConstraint,
    Length,
    Problem,
    Range,
    ResourceType,
    Schema,
    Sibling,
    Siblings,
    prop,
)
from stoker.providers.schemas.ordering import meaning, subnets_of
from stoker.providers.schemas.references import an_id

_NETWORK_TYPES = ["local", "vlan", "vxlan", "gre", "geneve", "flat"]
_SHARABLE = ["network", "qos_policy", "security_group", "address_scope", "subnetpool"]


class ProviderNet(ResourceType):
    """A network that is tied to a physical one."""

    class Properties(Schema):
        name: str | None = prop("Its name.", null_is_empty=True)
        network_type: str = prop("How it is carried.", constraints=[AllowedValues(_NETWORK_TYPES)])
        physical_network: str | None = prop("The physical network.")
        segmentation_id: str | None = prop("Its VLAN or tunnel number.")
        admin_state_up: bool = prop("Whether it carries traffic.", default=True)
        shared: bool = prop("Whether other projects may use it.", default=True)
        port_security_enabled: bool | None = prop("The default for its ports.", null_is_empty=True)
        router_external: bool = prop("Whether routers may use it as a gateway.", default=False)
        tags: list[str] | None = prop("Its tags.")
        dns_domain: str | None = prop(
            "Its DNS domain.", constraints=[CustomConstraint("dns_domain")]
        )
        availability_zone_hints: list[Any] | None = prop("The zones to prefer.")
        tenant_id: str | None = prop("The project that owns it.", replaces=True)

    carries_traffic = True
    attributes: ClassVar = {
        "status": Attribute("Its status.", "string"),
        "subnets": Attribute("The ids of its subnets.", "list"),
        "segments": Attribute("Its segments.", "list"),
    }

    def check(self, props: Properties) -> Iterator[Problem]:
        if props.has("segmentation_id") and props.network_type in ("flat", "local"):
            yield Problem(
                "segmentation_id", f"a {props.network_type} network has no segmentation_id"
            )


class SubnetPool(ResourceType):
    """Ranges from which subnets are cut."""

    class Properties(Schema):
        name: str | None = prop("Its name.", null_is_empty=True)
        prefixes: list[str] = prop("The ranges.", constraints=[Length(1)])
        address_scope: str | None = an_id(
            "Where its addresses are unique.", "neutron.address_scope"
        )
        default_quota: int | None = prop(
            "How much a project may take.", constraints=[Range(0)], null_is_empty=True
        )
        default_prefixlen: int | None = prop("A subnet's usual prefix.", constraints=[Range(0)])
        min_prefixlen: int | None = prop(
            "The shortest prefix.", constraints=[Range(0)], null_is_empty=True
        )
        max_prefixlen: int | None = prop("The longest prefix.", constraints=[Range(0)])
        is_default: bool = prop("Whether it is the default for its IP version.", default=False)
        tenant_id: str | None = prop("The project that owns it.", replaces=True)
        shared: bool = prop("Whether other projects may use it.", default=False, replaces=True)
        tags: list[str] | None = prop("Its tags.")

    def check(self, props: Properties) -> Iterator[Problem]:
        given = (props.min_prefixlen, props.default_prefixlen, props.max_prefixlen)
        lengths = [length for length in given if length is not None]
        if lengths != sorted(lengths):
            yield Problem(
                "", "min_prefixlen, default_prefixlen and max_prefixlen must be in that order"
            )
        for index, prefix in enumerate(props.prefixes):
            if fault := CustomConstraint("net_cidr").violation(prefix, prefix):
                yield Problem(f"prefixes.{index}", fault)


class SubPort(Schema):
    port: str = an_id("The port.", "neutron.port")
    segmentation_type: str = prop(
        "How its frames are tagged.", constraints=[AllowedValues(["vlan"])]
    )
    segmentation_id: int = prop("Its VLAN.", constraints=[Range(1, 4094)])


class Trunk(ResourceType):
    """Carries several ports, each as a VLAN, on one."""

    class Properties(Schema):
        name: str | None = prop("Its name.", null_is_empty=True)
        port: str = an_id("The port that carries the others.", "neutron.port", immutable=True)
        sub_ports: list[SubPort] | None = prop("The ports that it carries.")
        description: str | None = prop("What it is for.")
        admin_state_up: bool | None = prop("Whether its ports may be changed.", null_is_empty=True)

    carries_traffic = True
    attributes: ClassVar = {"port_id": Attribute("The port that carries the others.", "string")}


class RouterGateway(ResourceType):
    """Connects a router to an external network."""

    class Properties(Schema):
        router_id: str = an_id("The router.", "neutron.router", replaces=True)
        network: str = an_id(
            "The network.", "neutron.network", formerly=["network_id"], replaces=True
        )

    expendable = True

    def collides(self, props: Properties, old: Properties) -> bool:
        return props.router_id == old.router_id

    def implicit_dependencies(self, me: Sibling, siblings: Siblings) -> Iterable[str]:
        return [*_interfaces(me, siblings), *subnets_of(meaning(me, "network"), siblings)]


class ExtraRoute(ResourceType):
    """One static route of a router."""

    class Properties(Schema):
        router_id: str = an_id("The router.", "neutron.router", replaces=True)
        destination: str = prop("The range that it leads to.", replaces=True)
        nexthop: str = prop("The address that it goes by.", replaces=True)

    expendable = True

    def collides(self, props: Properties, old: Properties) -> bool:
        return props == old

    def implicit_dependencies(self, me: Sibling, siblings: Siblings) -> Iterable[str]:
        router, gateways = meaning(me, "router_id"), siblings.of_type("OS::Neutron::RouterGateway")
        yield from _interfaces(me, siblings)
        yield from (each.name for each in gateways if router & meaning(each, "router_id"))


class Route(Schema):
    destination: str = prop(
        "The range that it leads to.", constraints=[CustomConstraint("net_cidr")]
    )
    nexthop: str = prop("The address that it goes by.", constraints=[CustomConstraint("ip_addr")])


class ExtraRouteSet(ResourceType):
    """Static routes of a router, which may have others too."""

    class Properties(Schema):
        router: str = an_id("The router.", "neutron.router", replaces=True)
        routes: list[Route] = prop("The routes.", default=[])

    expendable = True

    def implicit_dependencies(self, me: Sibling, siblings: Siblings) -> Iterable[str]:
        return _interfaces(me, siblings, "router")


class AddressScope(ResourceType):
    """Subnet pools whose addresses are unique among them, and are routed without NAT."""

    class Properties(Schema):
        name: str | None = prop("Its name.")
        shared: bool = prop("Whether other projects may use it.", default=False)
        tenant_id: str | None = an_id(
            "The project that owns it.", "keystone.project", replaces=True
        )
        ip_version: int = prop(
            "The IP version.", default=4, constraints=[AllowedValues([4, 6])], replaces=True
        )


class RBACPolicy(ResourceType):
    """Lets another project use one of Neutron's objects."""

    class Properties(Schema):
        object_type: str = prop(
            "The sort of object.", constraints=[AllowedValues(_SHARABLE)], replaces=True
        )
        target_tenant: str = prop("The id of the project, or * for all.")
        action: str = prop(
            "How it may use it.",
            constraints=[AllowedValues(["access_as_shared", "access_as_external"])],
            replaces=True,
        )
        object_id: str = prop("The object.", replaces=True)
        tenant_id: str | None = prop("The project that owns the policy.", replaces=True)

    expendable = True

    def check(self, props: Properties) -> Iterator[Problem]:
        if props.action == "access_as_external" and props.object_type != "network":
            yield Problem("action", "access_as_external is only for a network")

    def collides(self, props: Properties, old: Properties) -> bool:
        same = ("object_id", "action", "target_tenant")
        return all(getattr(props, name) == getattr(old, name) for name in same)


def _interfaces(me: Sibling, siblings: Siblings, prop_name: str = "router_id") -> list[str]:
    router, every = meaning(me, prop_name), siblings.of_type("OS::Neutron::RouterInterface")
    return [each.name for each in every if router & meaning(each, "router")]
