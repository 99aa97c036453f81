"""Cinder's types."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

from stoker.plugin import (
    AllowedValues,
    Attribute,
    Change,
    Problem,
    Range,
    RelationshipType,
    ResourceType,
    Schema,
    Snapshot,
    prop,
)
from stoker.providers.schemas.conflicts import at_least_one, at_most_one
from stoker.providers.schemas.references import an_id


class Volume(ResourceType):
    """A disk that outlives its servers."""

    class Properties(Schema):
        availability_zone: str | None = prop("Its zone.", replaces=True)
        size: int | None = prop("Its size in GB, which can only grow.", constraints=[Range(1)])
        snapshot_id: str | None = an_id(
            "A snapshot to start from.", "cinder.snapshot", replaces=True
        )
        backup_id: str | None = an_id("A backup to restore.", "cinder.backup")
        name: str | None = prop("Its name.")
        description: str | None = prop("What it is for.")
        volume_type: str | None = an_id("Its class of storage.", "cinder.vtype")
        metadata: dict[str, Any] = prop("Keys and values.", default={})
        image: str | None = an_id(
            "An image to start from.", "glance.image", formerly=["imageRef"], replaces=True
        )
        source_volid: str | None = an_id("A volume to copy.", "cinder.volume", replaces=True)
        scheduler_hints: dict[str, Any] | None = prop(
            "Advice on where to put it.", replaces=True, null_is_empty=True
        )
        read_only: bool | None = prop("Whether writes are refused.")
        multiattach: bool = prop(
            "Whether servers can share it.", default=False, status="hidden", replaces=True
        )

    attributes: ClassVar = {
        "availability_zone": Attribute("Its zone.", "string"),
        "size": Attribute("Its size in GB.", "string"),
        "snapshot_id": Attribute("The snapshot that it started from.", "string"),
        "display_name": Attribute("Its name.", "string"),
        "display_description": Attribute("What it is for.", "string"),
        "volume_type": Attribute("Its class of storage.", "string"),
        "metadata": Attribute("Its keys and values, as JSON.", "string"),
        "metadata_values": Attribute("Its keys and values.", "map"),
        "source_volid": Attribute("The volume that it is a copy of.", "string"),
        "status": Attribute("Its status.", "string"),
        "created_at": Attribute("When it was made.", "string"),
        "bootable": Attribute("Whether a server can boot from it.", "string"),
        "encrypted": Attribute("Whether it is encrypted.", "string"),
        "attachments": Attribute("Where it is attached, as text.", "string"),
        "attachments_list": Attribute("Where it is attached.", "list"),
        "multiattach": Attribute("Whether servers can share it.", "boolean"),
    }
    holds_data, role = True, "volume"

    def change(self, name: str, props: Properties, old: Properties) -> Change:
        overwrites = name == "backup_id" and props.backup_id
        return Change.DISRUPTIVE if overwrites else super().change(name, props, old)

    def restore_replaces(self, props: Properties, old: Properties, snapshot: Snapshot) -> bool:
        """A volume cannot shrink, nor be taken from under the server that boots from it."""
        size = props.size or snapshot.data["size"]
        return bool(snapshot.data["bootable"] or size < (old.size or 0))

    def check(self, props: Properties) -> Iterator[Problem]:
        if not props.has("backup_id"):
            yield from at_most_one(props, "image", "snapshot_id", "source_volid")
        yield from at_least_one(props, "size", "backup_id", "snapshot_id", "source_volid")


def older_attributes(show: Mapping[str, Any]) -> dict[str, Any]:
    """Those that Heat gives under other names than Cinder does, or as text."""
    return {
        **{name: str(show.get(name)) for name in ("size", "bootable", "encrypted", "attachments")},
        "display_name": show["name"],
        "display_description": show["description"],
        "metadata": json.dumps(show["metadata"]),
        "metadata_values": show["metadata"],
        "attachments_list": show["attachments"],
    }


class VolumeAttachment(ResourceType):
    """Attaches a volume to a server."""

    class Properties(Schema):
        instance_uuid: str = prop("The server.")
        volume_id: str = an_id("The volume.", "cinder.volume")
        mountpoint: str | None = prop("The device to ask for, such as /dev/vdb.")

    expendable = True

    def claims(self, props: Properties) -> Iterable[str]:
        return [f"attach {props.volume_id}"]

    def collides(self, props: Properties, old: Properties) -> bool:
        return props.volume_id == old.volume_id


class AttachedTo(RelationshipType):
    """From a volume to a server. It is detached before the server is rebuilt or deleted."""

    class Properties(Schema):
        source: str = prop("The volume.", replaces=True)
        target: str = prop("The server.", replaces=True)
        mountpoint: str | None = prop("The device to ask for, such as /dev/vdb.", replaces=True)

    sources, targets = ("volume",), ("server",)

    def claims(self, props: Properties) -> Iterable[str]:
        return [f"attach {props.source}"]

    def collides(self, props: Properties, old: Properties) -> bool:
        return props.source == old.source


class VolumeType(ResourceType):
    """A class of storage."""

    class Properties(Schema):
        name: str = prop("Its name.")
        metadata: dict[str, Any] | None = prop("Settings for the scheduler and the driver.")
        is_public: bool = prop("Whether every project may use it.", default=True)
        description: str | None = prop("What it is for.")
        projects: list[str] = prop("The projects that may use a private one.", default=[])

    def check(self, props: Properties) -> Iterator[Problem]:
        if props.has("projects") and props.is_public:
            yield Problem(
                "projects", "a public volume type has no projects", "set is_public: false"
            )


class EncryptedVolumeType(ResourceType):
    """Has the volumes of a type encrypted. Its id is that type's."""

    class Properties(Schema):
        provider: str = prop("What encrypts them, such as luks.")
        control_location: str = prop(
            "Whether Nova or Cinder does it.",
            default="front-end",
            constraints=[AllowedValues(["front-end", "back-end"])],
        )
        cipher: str | None = prop(
            "The cipher.", constraints=[AllowedValues(["aes-xts-plain64", "aes-cbc-essiv"])]
        )
        key_size: int | None = prop("The key's length in bits.")
        volume_type: str = an_id("The volume type.", "cinder.vtype", replaces=True)

    def collides(self, props: Properties, old: Properties) -> bool:
        return props.volume_type == old.volume_type
