"""Glance's images."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from stoker.plugin import AllowedPattern, AllowedValues, Problem, Range, ResourceType, Schema, prop

_AMAZON = ["ami", "ari", "aki"]
_DISKS = [*_AMAZON, "vhd", "vhdx", "vmdk", "raw", "qcow2", "vdi", "iso", "ploop"]
_CONTAINERS = [*_AMAZON, "bare", "ovf", "ova", "docker"]
_AN_ID = [AllowedPattern("[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}", "It must be an id.")]


class WebImage(ResourceType):
    """An image that Glance downloads from a URL."""

    class Properties(Schema):
        name: str | None = prop("Its name.", replaces=True)
        id: str | None = prop("Its id.", replaces=True)
        min_disk: int = prop(
            "The gigabytes of disk that it needs.", default=0, constraints=[Range(0)], replaces=True
        )
        min_ram: int = prop(
            "The megabytes of memory that it needs.",
            default=0,
            constraints=[Range(0)],
            replaces=True,
        )
        protected: bool = prop("Whether Glance refuses to delete it.", default=False)
        disk_format: str = prop("Its format.", constraints=[AllowedValues(_DISKS)], replaces=True)
        container_format: str = prop(
            "What the disk is wrapped in.", constraints=[AllowedValues(_CONTAINERS)], replaces=True
        )
        location: str = prop("The URL.", replaces=True)
        tags: list[Any] | None = prop("Its tags.")
        architecture: str | None = prop("The CPU that it is for.")
        kernel_id: str | None = prop("The image of its kernel.", constraints=_AN_ID)
        os_distro: str | None = prop("Its distribution.")
        os_version: str | None = prop("That distribution's version.")
        owner: str | None = prop("The id of the project that owns it.")
        extra_properties: dict[str, Any] = prop("More keys and values.", default={})
        visibility: str = prop(
            "Who may use it.",
            default="private",
            constraints=[AllowedValues(["public", "private", "community", "shared"])],
        )
        ramdisk_id: str | None = prop("The image of its initial RAM disk.", constraints=_AN_ID)
        active: bool = prop("Whether its data can be downloaded.", default=True)
        members: list[str] | None = prop("The ids of the projects that it is shared with.")

    has_disk = True

    def check(self, props: Properties) -> Iterator[Problem]:
        if props.has("members") and props.visibility != "shared":
            yield Problem("members", "members needs the visibility shared")
        if props.container_format in _AMAZON and props.disk_format != props.container_format:
            yield Problem(
                "disk_format", f"it must be {props.container_format}, as the container is"
            )

    def replacement_refusal(
        self, props: Properties, old: Properties, *, deleted_first: bool
    ) -> str | None:
        same = props.has("id") and props.id == old.id
        return "Glance never gives an id to a second image: change id too" if same else None
