"""Nova's types other than servers and key pairs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, ClassVar

from stoker.plugin import (
    AllowedValues,
    Attribute,
    ResourceType,
    Schema,
    Sibling,
    Siblings,
    prop,
)
from stoker.providers.schemas.references import an_id

_POLICIES = ["anti-affinity", "affinity", "soft-anti-affinity", "soft-affinity"]


class PlacementRules(Schema):
    max_server_per_host: float | None = prop("The most members on one host, under anti-affinity.")


class ServerGroup(ResourceType):
    """Servers that are kept together, or apart."""

    class Properties(Schema):
        name: str | None = prop("Its name.", replaces=True)
        policies: list[str] = prop(
            "How its members are placed.",
            default=["anti-affinity"],
            constraints=[AllowedValues(_POLICIES)],
            replaces=True,
        )
        rules: PlacementRules | None = prop(
            "Limits on the policy.", replaces=True, null_is_empty=True
        )


class Flavor(ResourceType):
    """A size of server."""

    class Properties(Schema):
        tenants: list[str] = prop("The projects that may use a private one.", default=[])
        flavorid: str | None = prop("Its id.", replaces=True)
        name: str | None = prop("Its name.", replaces=True)
        ram: int = prop("Memory, in MB.", replaces=True)
        vcpus: int = prop("Processors.", replaces=True)
        disk: int = prop("The root disk, in GB; 0 is the image's size.", default=0, replaces=True)
        swap: int = prop("Swap, in MB.", default=0, replaces=True)
        ephemeral: int = prop("A second disk, in GB.", default=0, replaces=True)
        rxtx_factor: float = prop("Its share of bandwidth.", default=1.0, replaces=True)
        extra_specs: dict[str, Any] | None = prop("Settings for the scheduler and the hypervisor.")
        is_public: bool = prop("Whether every project may use it.", default=True, replaces=True)

    attributes: ClassVar = {
        "is_public": Attribute("Whether every project may use it.", "boolean"),
        "extra_specs": Attribute("Its settings.", "map"),
    }

    def collides(self, props: Properties, old: Properties) -> bool:
        return any(
            props.has(k) and getattr(props, k) == getattr(old, k) for k in ("name", "flavorid")
        )


class FloatingIP(ResourceType):
    """A floating IP, by its older name."""

    class Properties(Schema):
        pool: str | None = prop("The external network.", replaces=True)

    role = "floating IP"
    lends: ClassVar = {"address": "ip"}
    carries_traffic = True
    attributes: ClassVar = {
        "pool": Attribute("The external network.", "string"),
        "ip": Attribute("The address.", "string"),
    }


class FloatingIPAssociation(ResourceType):
    """Points a floating IP at a server's first port."""

    class Properties(Schema):
        server_id: str = an_id("The server.", "nova.server")
        floating_ip: str = prop("The floating IP's id.")

    expendable = True

    def claims(self, props: Properties) -> Iterable[str]:
        return [f"point {props.floating_ip}"]

    def implicit_dependencies(self, me: Sibling, siblings: Siblings) -> Iterable[str]:
        return [each.name for each in siblings.of_type("OS::Neutron::RouterInterface")]


class HostAggregate(ResourceType):
    """Hosts that the scheduler treats alike, and that may be an availability zone."""

    class Properties(Schema):
        name: str = prop("Its name.")
        availability_zone: str | None = prop("The zone that its hosts are in.")
        hosts: list[str] | None = prop("Its hosts.")
        metadata: dict[str, Any] = prop("Keys and values for the scheduler.", default={})
