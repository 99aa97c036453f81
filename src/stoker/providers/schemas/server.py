"""OS::Nova::Server."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

from stoker.plugin import (
    AllowedValues,
    Attribute,
    Change,
    Context,
    CustomConstraint,
    Failure,
    Length,
    Problem,
    ResourceType,
    Schema,
    Sibling,
    Siblings,
    Snapshot,
    prop,
)
from stoker.providers.schemas.agent import SECRET_PART, TRANSPORTS
from stoker.providers.schemas.block_devices import (
    BlockDevice,
    BlockDeviceV2,
    check_disks,
    takes_a_volume,
)
from stoker.providers.schemas.conflicts import at_least_one, at_most_one
from stoker.providers.schemas.ordering import entries, meaning, named, subnets_of
from stoker.providers.schemas.port import PortOptions, check_options
from stoker.providers.schemas.references import an_id

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Interface(Schema):
    network: str | None = an_id(
        "The network to make a port on.", "neutron.network", formerly=["uuid"]
    )
    allocate_network: str | None = prop(
        "No network at all, or one that the cloud chooses.",
        constraints=[AllowedValues(["none", "auto"])],
    )
    fixed_ip: str | None = prop("The address.", constraints=[CustomConstraint("ip_addr")])
    port: str | None = an_id("A port that exists.", "neutron.port")
    port_extra_properties: PortOptions | None = prop("More about the port to make.")
    subnet: str | None = prop("The subnet to take an address from.")
    floating_ip: str | None = prop("The id of a floating IP to point at the port.")
    tag: str | None = prop("A label for the interface, in the server's metadata.")


class SwiftData(Schema):
    container: str | None = prop("The container.", constraints=[Length(1)])
    object: str | None = prop("The object.", constraints=[Length(1)])


class ServerProperties(Schema):
    name: str | None = prop("The server's name.")
    image: str | None = an_id("The image to boot.", "glance.image")
    block_device_mapping: list[BlockDevice] | None = prop(
        "Its volumes.", replaces=True, null_is_empty=True
    )
    block_device_mapping_v2: list[BlockDeviceV2] | None = prop(
        "Its disks.", replaces=True, null_is_empty=True
    )
    flavor: str = an_id("Its size.", "nova.flavor")
    flavor_update_policy: str = prop(
        "What a new flavor does.",
        default="RESIZE",
        constraints=[AllowedValues(["RESIZE", "REPLACE"])],
    )
    image_update_policy: str = prop(
        "What a new image does.",
        default="REBUILD",
        constraints=[AllowedValues(["REBUILD", "REPLACE", "REBUILD_PRESERVE_EPHEMERAL"])],
    )
    key_name: str | None = an_id("The key pair for logging in.", "nova.keypair", replaces=True)
    admin_user: str | None = prop("The user to create.", replaces=True, status="hidden")
    availability_zone: str | None = prop("The zone to run in.", replaces=True)
    security_groups: list[Any] = prop(
        "The security groups of the ports that are made for it.", default=[], replaces=True
    )
    networks: list[Interface] | None = prop("Its network interfaces, in order.")
    scheduler_hints: dict[str, Any] | None = prop(
        "Advice on where to run it.", replaces=True, null_is_empty=True
    )
    metadata: dict[str, Any] = prop("Keys and values that the server can read.", default={})
    user_data_format: str = prop(
        "How user_data is wrapped. RAW passes it on as it is.",
        default="HEAT_CFNTOOLS",
        replaces=True,
        constraints=[AllowedValues(["HEAT_CFNTOOLS", "RAW", "SOFTWARE_CONFIG"])],
    )
    software_config_transport: str = prop(
        "Whichever is named, its agent is given a URL to poll for deployments.",
        default="POLL_SERVER_CFN",
        constraints=[AllowedValues(TRANSPORTS)],
    )
    user_data_update_policy: str = prop(
        "What new user_data does.",
        default="REPLACE",
        constraints=[AllowedValues(["REPLACE", "IGNORE", "REBUILD"])],
    )
    user_data: str = prop("What to run at first boot, or a software config's id.", default="")
    reservation_id: str | None = prop("The id of a set of servers.", replaces=True)
    config_drive: bool | None = prop(
        "Whether its metadata is also on a disk.", replaces=True, null_is_empty=True
    )
    disk_config: str | None = prop(
        "Whether the root partition grows to fill the disk.",
        name="diskConfig",
        replaces=True,
        constraints=[AllowedValues(["AUTO", "MANUAL"])],
    )
    personality: dict[str, Any] = prop(
        "Files to write, by their paths.", default={}, replaces=True, status="deprecated"
    )
    admin_pass: str | None = prop("The administrator's password.", secret=True)
    tags: list[str] | None = prop("Its tags.")
    deployment_swift_data: SwiftData = prop("Where POLL_TEMP_URL keeps its data.", default={})


class Server(ResourceType):
    """A server, with its network interfaces and what it runs at first boot."""

    Properties = ServerProperties
    has_disk, role = True, "server"
    only_interrupts = ("flavor",)
    lends: ClassVar[Mapping[str, str]] = {"address": "first_address"}
    attributes: ClassVar[Mapping[str, Attribute]] = {
        "name": Attribute("Its name.", "string"),
        "addresses": Attribute("Its addresses in full, by network name and by network id.", "map"),
        "networks": Attribute("Its IP addresses, by network name and by network id.", "map"),
        "first_address": Attribute("Its first IP address."),
        "instance_name": Attribute("Its name on its host.", "string"),
        "accessIPv4": Attribute("A public IPv4 address that was set by hand.", "string"),
        "accessIPv6": Attribute("A public IPv6 address that was set by hand.", "string"),
        "console_urls": Attribute(
            "The URLs of its consoles, by kind.", "map", secret=True, volatile=True, costly=True
        ),
        "tags": Attribute("Its tags.", "list"),
        "os_collect_config": Attribute(
            "The settings of its agent.", "map", secret=SECRET_PART, volatile=True
        ),
        "show": Attribute("The server, as the cloud describes it.", "map"),
    }

    def check(self, props: ServerProperties) -> Iterable[Problem]:
        yield from at_most_one(props, "block_device_mapping", "block_device_mapping_v2")
        yield from check_disks(
            props.has("image") or (props.image == "" and not props.has("block_device_mapping_v2")),
            props.block_device_mapping or (),
            props.block_device_mapping_v2 or (),
        )
        interfaces = props.networks or []
        for index, interface in enumerate(interfaces):
            yield from _check_interface(interface, f"networks.{index}.", len(interfaces))
        if props.has("security_groups") and any(each.has("port") for each in interfaces):
            yield Problem(
                "security_groups",
                "Cannot define the following properties at the same time: "
                "security_groups, networks/port.",
                "put the security groups on the port",
            )
        for index, interface in enumerate(interfaces):
            if options := interface.port_extra_properties:
                yield from check_options(options, f"networks.{index}.port_extra_properties.")

    def change(self, name: str, props: ServerProperties, old: ServerProperties) -> Change:
        if name not in ("flavor", "image", "user_data"):
            return super().change(name, props, old)
        policy = getattr(props, f"{name}_update_policy")
        return {"REPLACE": Change.REPLACING, "IGNORE": Change.HARMLESS}.get(
            policy, Change.DISRUPTIVE
        )

    def rebuilt_for(self, props: ServerProperties, old: ServerProperties) -> list[str]:
        """The changed properties whose policies ask for a rebuild."""
        return [
            name
            for name in ("image", "user_data")
            if getattr(props, name) != getattr(old, name)
            and self.change(name, props, old) is Change.DISRUPTIVE
        ]

    def deletes_data(self, props: ServerProperties) -> bool:
        return takes_a_volume(props.block_device_mapping or (), props.block_device_mapping_v2 or ())

    def deleted_with(self, props: ServerProperties) -> Iterable[str]:
        disks = _disks(props)
        return [each.volume_id for each in disks if each.volume_id and each.delete_on_termination]

    def restore_replaces(
        self, props: ServerProperties, old: ServerProperties, snapshot: Snapshot
    ) -> bool:
        return props.image_update_policy == "REPLACE"

    def claims(self, props: ServerProperties) -> Iterable[str]:
        for each in props.networks or ():
            if each.port:
                yield f"plug {each.port}"
            if each.fixed_ip:
                yield f"address {each.fixed_ip} on {each.network or each.subnet}"

    def collides(self, props: ServerProperties, old: ServerProperties) -> bool:
        if any(map(_pins_an_address, props.networks or ())) or shared_volumes(props, old):
            return True
        held = {each.port for each in old.networks or () if each.port}
        return bool(held) and any(each.port in held for each in props.networks or ())

    def part_ids(self, attributes: Mapping[str, Any]) -> Iterable[str]:
        networks = (attributes.get("addresses") or {}).values()
        return [each["port"] for addresses in networks for each in addresses if each.get("port")]

    def implicit_dependencies(self, me: Sibling, siblings: Siblings) -> Iterable[str]:
        networks = meaning(me, "networks", entries(me.value("networks"), "network", "uuid"))
        yield from subnets_of(networks, siblings)
        yield from named("OS::Neutron::SecurityGroup", meaning(me, "security_groups"), siblings)
        yield from named("OS::Nova::KeyPair", meaning(me, "key_name"), siblings)


def block_devices(
    props: ServerProperties,
) -> Iterator[tuple[str, BlockDevice | BlockDeviceV2, bool]]:
    """Each block device, with its path in the template, and whether the server boots from it."""
    for index, old in enumerate(props.block_device_mapping or ()):
        boots = not props.has("image") and old.device_name.removeprefix("/dev/") == "vda"
        yield f"block_device_mapping.{index}", old, boots
    for index, new in enumerate(props.block_device_mapping_v2 or ()):
        has_source = any(map(new.has, ("volume_id", "snapshot_id", "image")))
        boots = not props.has("image") and has_source and not new.boot_index
        yield f"block_device_mapping_v2.{index}", new, boots


def shared_volumes(props: ServerProperties, old: ServerProperties) -> set[str]:
    """The volumes that the block device mappings of both give."""
    held = {each.volume_id for each in _disks(old) if each.volume_id}
    return held and held & {each.volume_id for each in _disks(props)}


def _disks(props: ServerProperties) -> list[BlockDevice | BlockDeviceV2]:
    return [*(props.block_device_mapping or ()), *(props.block_device_mapping_v2 or ())]


def address_attributes(addresses: Mapping[str, list[dict[str, Any]]]) -> dict[str, Any]:
    """`addresses`, and the two attributes that are shorter forms of it."""
    networks = {key: [each["addr"] for each in found] for key, found in addresses.items()}
    return {
        "addresses": addresses,
        "networks": networks,
        "first_address": next((ip for found in networks.values() for ip in found), ""),
    }


def listing_order(networks: Mapping[str, str], before: Sequence[str]) -> list[str]:
    """The order of ports in `addresses`, from each port's network in the template's order.

    Ports that stay on a network keep their order among themselves, so that rewriting the entries
    of `networks` swaps no addresses for their readers.
    """
    staying = [port for port in before if port in networks]
    turns = {n: iter([p for p in staying if networks[p] == n]) for n in set(networks.values())}
    return [next(turns[on]) if port in staying else port for port, on in networks.items()]


def names_a_config(props: ServerProperties) -> bool:
    """Whether user_data is the id of a software config."""
    return props.user_data_format != "HEAT_CFNTOOLS" and bool(_UUID.fullmatch(props.user_data))


def user_data_digest(props: ServerProperties) -> str:
    """What a server records of the user data that it was built with, which may be secret."""
    return hashlib.sha256(props.user_data.encode(errors="replace")).hexdigest()


def boot_text(ctx: Context, props: ServerProperties) -> str:
    config = ctx.stoker.config(props.user_data) if names_a_config(props) else None
    if config is None:
        return props.user_data
    text = config.get("config") or ""
    if not isinstance(text, str):
        raise Failure("user_data names a software config whose config is not text")
    return text


def _check_interface(interface: Interface, inside: str, count: int) -> Iterator[Problem]:
    has = interface.has
    yield from at_least_one(
        interface, "network", "port", "subnet", "allocate_network", inside=inside
    )
    yield from at_most_one(interface, "port", "fixed_ip", inside=inside)
    others = (
        "network",
        "fixed_ip",
        "port",
        "port_extra_properties",
        "subnet",
        "floating_ip",
        "tag",
    )
    if has("allocate_network") and (count > 1 or any(map(has, others))):
        yield Problem(inside + "allocate_network", "allocate_network must be alone in networks")
    own_port = any(map(has, ("port", "subnet", "port_extra_properties")))
    if has("floating_ip") and has("network") and not own_port:
        yield Problem(inside + "floating_ip", "floating_ip needs port or subnet beside network")


def _pins_an_address(interface: Interface) -> bool:
    extra = interface.port_extra_properties
    pinned = interface.has("fixed_ip") or interface.has("floating_ip")
    return pinned or (extra is not None and extra.has("mac_address"))
