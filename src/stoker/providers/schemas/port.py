"""OS::Neutron::Port."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

from stoker.plugin import (
    AllowedValues,
    Attribute,
    CustomConstraint,
    Problem,
    ResourceType,
    Schema,
    Sibling,
    Siblings,
    prop,
)
from stoker.providers.schemas.conflicts import at_most_one
from stoker.providers.schemas.mac_addresses import A_MAC, as_neutron_writes, check_mac
from stoker.providers.schemas.ordering import meaning, named, subnets_of
from stoker.providers.schemas.references import an_id

_VNIC_TYPES = "normal direct macvtap direct-physical baremetal virtio-forwarder smart-nic"


class AddressPair(Schema):
    mac_address: str | None = prop("The MAC address.", constraints=[A_MAC])
    ip_address: str = prop("An address or a range.", constraints=[CustomConstraint("ip_or_cidr")])


class FixedIP(Schema):
    subnet: str | None = an_id(
        "The subnet to take an address from.", "neutron.subnet", formerly=["subnet_id"]
    )
    ip_address: str | None = prop("The address.", constraints=[CustomConstraint("ip_addr")])


class PortOptions(Schema):
    """What a server can also ask of the ports that are made for it."""

    value_specs: dict[str, Any] = prop("More fields for the request to Neutron.", default={})
    admin_state_up: bool = prop("Whether it carries traffic.", default=True)
    mac_address: str | None = prop("Its MAC address.", replaces=True, constraints=[A_MAC])
    allowed_address_pairs: list[AddressPair] | None = prop("Other addresses that it may send from.")
    vnic_type: str = prop(
        "How it is bound to its host.",
        name="binding:vnic_type",
        default="normal",
        constraints=[AllowedValues(_VNIC_TYPES.split())],
    )
    port_security_enabled: bool | None = prop(
        "Whether security groups and anti-spoofing apply.", null_is_empty=True
    )
    qos_policy: str | None = an_id("Its QoS policy.", "neutron.qos_policy")
    propagate_uplink_status: bool | None = prop(
        "Whether it goes down with its physical link.", null_is_empty=True
    )
    no_fixed_ips: bool = prop("Give it no address.", default=False)


def check_options(options: PortOptions, inside: str = "") -> Iterator[Problem]:
    yield from check_mac(options.mac_address, f"{inside}mac_address")
    for index, pair in enumerate(options.allowed_address_pairs or ()):
        yield from check_mac(pair.mac_address, f"{inside}allowed_address_pairs.{index}.mac_address")
    yield from check_mac(options.value_specs.get("mac_address"), f"{inside}value_specs.mac_address")


class PortProperties(PortOptions):
    name: str | None = prop("The port's name.", null_is_empty=True)
    network: str = an_id(
        "The network that it is on.", "neutron.network", replaces=True, formerly=["network_id"]
    )
    device_id: str = prop("The id of what uses it.", default="")
    device_owner: str = prop("The kind of thing that uses it.", default="")
    fixed_ips: list[FixedIP] | None = prop("Its addresses. By default, one is chosen.")
    security_groups: list[Any] | None = prop(
        'Its security groups. By default, "default".', null_is_empty=True
    )
    replacement_policy: str = prop(
        "REPLACE_ALWAYS makes a new port in each update of the stack.",
        default="AUTO",
        constraints=[AllowedValues(["REPLACE_ALWAYS", "AUTO"])],
        status="hidden",
    )
    dns_name: str | None = prop("Its DNS name.", constraints=[CustomConstraint("dns_name")])
    tags: list[str] | None = prop("Its tags.")


class Port(ResourceType):
    """A place on a network, with addresses, for a server or a router to plug into."""

    Properties = PortProperties
    role = "port"
    lends: ClassVar[Mapping[str, str]] = {"address": "fixed_ips.0.ip_address"}
    carries_traffic = True
    attributes: ClassVar[Mapping[str, Attribute]] = {
        "admin_state_up": Attribute("Whether it carries traffic.", "string"),
        "device_id": Attribute("The id of what uses it.", "string"),
        "device_owner": Attribute("The kind of thing that uses it.", "string"),
        "fixed_ips": Attribute("Its addresses, each with subnet_id and ip_address.", "list"),
        "mac_address": Attribute("Its MAC address.", "string"),
        "name": Attribute("Its name.", "string"),
        "network_id": Attribute("The id of its network.", "string"),
        "security_groups": Attribute("The ids of its security groups.", "list"),
        "status": Attribute("Its status.", "string"),
        "tenant_id": Attribute("The project that owns it.", "string"),
        "allowed_address_pairs": Attribute("Other addresses that it may send from.", "list"),
        "subnets": Attribute("The subnet of each address, in full.", "list"),
        "port_security_enabled": Attribute("Whether security groups apply.", "boolean"),
        "qos_policy_id": Attribute("The id of its QoS policy.", "string"),
        "dns_assignment": Attribute("The DNS names of its addresses.", "map"),
        "network": Attribute("Its network, in full.", "map"),
        "propagate_uplink_status": Attribute("Whether it follows its physical link.", "boolean"),
        "show": Attribute("The port, as the cloud describes it.", "map"),
    }

    def check(self, props: PortProperties) -> Iterable[Problem]:
        if props.no_fixed_ips:
            yield from at_most_one(props, "fixed_ips", "no_fixed_ips")
        yield from check_options(props)

    def replaced_by_every_update(self, props: PortProperties) -> bool:
        return props.replacement_policy == "REPLACE_ALWAYS"

    def claims(self, props: PortProperties) -> Iterable[str]:
        mac = props.mac_address and as_neutron_writes(props.mac_address)
        pinned = [mac, *(entry.ip_address for entry in props.fixed_ips or ())]
        return [f"address {each} on {props.network}" for each in pinned if each]

    def collides(self, props: PortProperties, old: PortProperties) -> bool:
        # The old port may have been given the requested address without asking for it.
        pinned = props.has("mac_address") or any(
            entry.has("ip_address") for entry in props.fixed_ips or ()
        )
        return pinned and props.network == old.network

    def implicit_dependencies(self, me: Sibling, siblings: Siblings) -> Iterable[str]:
        yield from subnets_of(meaning(me, "network"), siblings)
        yield from named("OS::Neutron::SecurityGroup", meaning(me, "security_groups"), siblings)
