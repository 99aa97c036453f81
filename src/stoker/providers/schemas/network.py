"""OS::Neutron::Net."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from stoker.plugin import Attribute, CustomConstraint, ResourceType, Schema, prop
from stoker.providers.schemas.references import an_id


class NetProperties(Schema):
    name: str | None = prop("The network's name, which need not be unique.", null_is_empty=True)
    value_specs: dict[str, Any] = prop("More fields for the request to Neutron.", default={})
    admin_state_up: bool = prop("Whether it carries traffic.", default=True)
    tenant_id: str | None = prop("The project that owns it.", replaces=True)
    shared: bool = prop("Whether other projects may use it.", default=False)
    dhcp_agent_ids: list[Any] | None = prop("The DHCP agents that serve it.")
    port_security_enabled: bool | None = prop("The default for its ports.", null_is_empty=True)
    qos_policy: str | None = an_id("Its QoS policy.", "neutron.qos_policy")
    dns_domain: str | None = prop("Its DNS domain.", constraints=[CustomConstraint("dns_domain")])
    availability_zone_hints: list[Any] | None = prop(
        "The zones to prefer.", replaces=True, null_is_empty=True
    )
    tags: list[str] | None = prop("Its tags.")


class Net(ResourceType):
    """A layer 2 network."""

    Properties = NetProperties
    carries_traffic = True
    attributes: ClassVar[Mapping[str, Attribute]] = {
        "status": Attribute("Its status.", "string"),
        "name": Attribute("Its name.", "string"),
        "subnets": Attribute("The ids of its subnets.", "list"),
        "admin_state_up": Attribute("Whether it carries traffic.", "string"),
        "tenant_id": Attribute("The project that owns it.", "string"),
        "port_security_enabled": Attribute("The default for its ports.", "boolean"),
        "mtu": Attribute("The largest packet that it carries, in bytes.", "integer"),
        "qos_policy_id": Attribute("The id of its QoS policy.", "string"),
        "l2_adjacency": Attribute("Whether all its ports share one segment.", "boolean"),
        "segments": Attribute("Its segments.", "list"),
        "show": Attribute("The network, as the cloud describes it.", "map"),
    }
