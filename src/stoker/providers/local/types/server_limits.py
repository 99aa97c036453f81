"""What the local cloud says about a server's properties before it is made."""

from __future__ import annotations

from collections.abc import Iterator

from stoker.plugin import Problem
from stoker.providers.local.boot import user_data
from stoker.providers.local.types import limits, server_disks
from stoker.providers.schemas.server import ServerProperties, names_a_config

_IGNORED = {
    "admin_pass": "logging in takes a key; use `stoker ssh` or `stoker exec`",
    "diskConfig": "a server's disk has no partitions",
    "scheduler_hints": limits.ONE_MACHINE,
    "reservation_id": limits.ONE_MACHINE,
    "deployment_swift_data": "it has no Swift",
}
_IGNORED_IN_A_SANDBOX = {
    "admin_user": "nobody logs in to a sandbox; use `stoker exec`",
    "config_drive": "a sandbox's metadata is always in /run/stoker/meta_data.json",
}
_IGNORED_OF_A_DISK = {
    "snapshot_id": "it has none of Cinder's snapshots",
    **dict.fromkeys(
        ("swap_size", "ephemeral_size", "ephemeral_format", "device_type", "disk_bus"),
        "a server has no block devices",
    ),
    "volume_type": "every volume is a folder",
}


def ignored(props: ServerProperties) -> Iterator[Problem]:
    return limits.ignored(props, _IGNORED)


def about_disks(props: ServerProperties) -> Iterator[Problem]:
    for name in ("block_device_mapping", "block_device_mapping_v2"):
        for index, disk in enumerate(getattr(props, name) or ()):
            reasons = {k: why for k, why in _IGNORED_OF_A_DISK.items() if k in disk.as_dict()}
            inside, from_an_image = f"{name}.{index}.", bool(getattr(disk, "image", None))
            if from_an_image and disk.boot_index:
                reasons["image"] = "only the disk that a server boots from is made from an image"
            elif from_an_image and not disk.delete_on_termination:
                message = "on the local cloud this volume is deleted with the server"
                hint = "to keep it, boot from an OS::Cinder::Volume"
                yield Problem(f"{inside}image", message, hint, warning=True)
            elif not from_an_image and disk.delete_on_termination:
                reasons["delete_on_termination"] = "a volume goes only with its own resource"
            yield from limits.ignored(disk, reasons, inside)


def about_networks(props: ServerProperties) -> Iterator[Problem]:
    for index, interface in enumerate(props.networks or ()):
        inside = f"networks.{index}."
        if interface.has("port"):
            unused = dict.fromkeys(("subnet", "port_extra_properties"), "the port exists already")
            yield from limits.ignored(interface, unused, inside)
        elif interface.port_extra_properties is not None:
            extra = interface.port_extra_properties
            yield from limits.port_options(extra, f"{inside}port_extra_properties.")


def about_the_image(props: ServerProperties) -> Iterator[Problem]:
    """What a volume was made from is not known yet, so its server is told when it boots."""
    if any(mapped.boots for mapped in server_disks.mapped_volumes(props)):
        return
    found = list(limits.ignored(props, _IGNORED_IN_A_SANDBOX))
    text = "" if names_a_config(props) else props.user_data
    said = list(warnings(props, user_data.read(text), text))
    if (found or said) and limits.is_registered(server_disks.own_image(props)):
        found, said = [], list(warnings_for_an_image(props, text))
    yield from found
    yield from (Problem("user_data", warning, warning=True) for warning in said)


def warnings_for_an_image(props: ServerProperties, text: str) -> Iterator[str]:
    if props.user_data_format == "HEAT_CFNTOOLS" and text.strip() and not text.startswith("#!"):
        yield "user_data does not start with #!, so it runs only with user_data_format: RAW"


def warnings(props: ServerProperties, read: user_data.UserData, text: str) -> Iterator[str]:
    yield from read.warnings
    understood = read.scripts or read.config.files or read.config.runcmd or read.config.bootcmd
    if understood and props.user_data_format == "HEAT_CFNTOOLS" and text.lstrip()[:2] != "#!":
        yield "this user_data runs here, but on OpenStack only with user_data_format: RAW"
