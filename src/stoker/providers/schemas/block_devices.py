"""A server's two spellings of its disks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from stoker.plugin import AllowedValues, Problem, Range, Schema, prop
from stoker.providers.schemas.conflicts import exactly_one
from stoker.providers.schemas.references import an_id

_BOOTABLE = ("volume_id", "snapshot_id", "image")


class BlockDevice(Schema):
    device_name: str = prop("The device's name in the server. It boots from vda.")
    volume_id: str | None = an_id("The volume to attach.", "cinder.volume")
    snapshot_id: str | None = an_id("The snapshot to make a volume from.", "cinder.snapshot")
    volume_size: int | None = prop("The volume's size in GB.")
    delete_on_termination: bool | None = prop(
        "Whether the volume is deleted with the server.", null_is_empty=True
    )


class BlockDeviceV2(Schema):
    device_name: str | None = prop("The device's name in the server.")
    volume_id: str | None = an_id("The volume to attach.", "cinder.volume")
    image: str | None = an_id(
        "The image to make a volume from.", "glance.image", formerly=["image_id"]
    )
    snapshot_id: str | None = an_id("The snapshot to make a volume from.", "cinder.snapshot")
    swap_size: int | None = prop("The size of a swap disk in MB.")
    ephemeral_size: int | None = prop("The size of a local disk in GB.", constraints=[Range(1)])
    ephemeral_format: str | None = prop(
        "The local disk's file system.",
        constraints=[AllowedValues(["ext2", "ext3", "ext4", "xfs", "ntfs"])],
    )
    device_type: str | None = prop(
        "The kind of device.", constraints=[AllowedValues(["cdrom", "disk"])]
    )
    disk_bus: str | None = prop(
        "The bus that it is on.",
        constraints=[AllowedValues(["ide", "lame_bus", "sata", "scsi", "usb", "virtio"])],
    )
    boot_index: int | None = prop("Its place in the boot order; negative for none.")
    volume_size: int | None = prop("The volume's size in GB.")
    delete_on_termination: bool | None = prop(
        "Whether the volume is deleted with the server.", null_is_empty=True
    )
    volume_type: str | None = an_id("The type of the volume to make.", "cinder.vtype")


def takes_a_volume(devices: Sequence[BlockDevice], devices_v2: Sequence[BlockDeviceV2]) -> bool:
    """Whether a volume is deleted with the server, be it one that was given or one made for it."""
    return any(each.delete_on_termination for each in devices) or any(
        each.delete_on_termination and any(map(each.has, _BOOTABLE)) for each in devices_v2
    )


def check_disks(
    has_image: bool, devices: Sequence[BlockDevice], devices_v2: Sequence[BlockDeviceV2]
) -> Iterator[Problem]:
    for index, device in enumerate(devices):
        inside = f"block_device_mapping.{index}."
        yield from exactly_one(device, "volume_id", "snapshot_id", inside=inside)
    for index, disk in enumerate(devices_v2):
        inside = f"block_device_mapping_v2.{index}."
        local = "ephemeral_size" if disk.has("ephemeral_size") else "ephemeral_format"
        yield from exactly_one(disk, *_BOOTABLE, "swap_size", local, inside=inside)
    sources = has_image + sum(
        any(map(disk.has, _BOOTABLE)) and not disk.boot_index for disk in devices_v2
    )
    if sources > 1:
        hint = "give the other disks boot_index: -1"
        yield Problem("block_device_mapping_v2", "the server has several things to boot from", hint)
    if not sources and not any(device.device_name == "vda" for device in devices):
        yield Problem("", "the server has neither an image nor a volume to boot from", "add image")
