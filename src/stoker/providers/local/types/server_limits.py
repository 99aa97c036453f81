"""What the local cloud says about a server's properties before it is made."""

from __future__ import annotations

from collections.abc import Iterator

from stoker.plugin import Problem
from stoker.providers.local.boot import user_data
from stoker.providers.local.types import limits
from stoker.providers.schemas.server import ServerProperties, names_a_config

_NO_LOGINS = "nobody logs in; use stoker exec"
_NO_VOLUMES = "a server boots from no volume; attach one with attached_to"
_IGNORED = {
    "admin_pass": _NO_LOGINS,
    "admin_user": _NO_LOGINS,
    "block_device_mapping": _NO_VOLUMES,
    "block_device_mapping_v2": _NO_VOLUMES,
    "diskConfig": "a server's disk has no partitions",
    "config_drive": "metadata is always in /run/stoker/meta_data.json",
    "scheduler_hints": limits.ONE_MACHINE,
    "reservation_id": limits.ONE_MACHINE,
    "deployment_swift_data": "it has no Swift",
}


def ignored(props: ServerProperties) -> Iterator[Problem]:
    return limits.ignored(props, _IGNORED)


def about_networks(props: ServerProperties) -> Iterator[Problem]:
    for index, interface in enumerate(props.networks or ()):
        inside = f"networks.{index}."
        if interface.has("port"):
            unused = dict.fromkeys(("subnet", "port_extra_properties"), "the port exists already")
            yield from limits.ignored(interface, unused, inside)
        elif interface.port_extra_properties is not None:
            extra = interface.port_extra_properties
            yield from limits.port_options(extra, f"{inside}port_extra_properties.")


def about_user_data(props: ServerProperties) -> Iterator[Problem]:
    if not names_a_config(props):
        for warning in warnings(props, user_data.read(props.user_data), props.user_data):
            yield Problem("user_data", warning, warning=True)


def warnings(props: ServerProperties, read: user_data.UserData, text: str) -> Iterator[str]:
    yield from read.warnings
    understood = read.scripts or read.config.files or read.config.runcmd or read.config.bootcmd
    if understood and props.user_data_format == "HEAT_CFNTOOLS" and text.lstrip()[:2] != "#!":
        yield "this user_data runs here, but on OpenStack only with user_data_format: RAW"
