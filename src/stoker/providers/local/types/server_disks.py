"""What a local server boots from, and the volumes that its block device mappings attach."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from stoker.plugin import Context
from stoker.providers.local.model import images
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.edit import Edit
from stoker.providers.local.model.records import Attachment, SavedDisk, Server, Volume
from stoker.providers.local.types import snapshots
from stoker.providers.local.types.volume import attach
from stoker.providers.schemas.server import ServerProperties, block_devices


class Mapped(NamedTuple):
    volume: str
    device: str | None
    boots: bool


def mapped_volumes(props: ServerProperties) -> Iterator[Mapped]:
    for _, disk, boots in block_devices(props):
        if disk.volume_id:
            yield Mapped(disk.volume_id, disk.device_name, boots)


def own_image(props: ServerProperties) -> str | None:
    """A volume that Nova would make from an image is the server's own disk here."""
    disks = (each.image for each in props.block_device_mapping_v2 or () if not each.boot_index)
    return props.image or next(filter(None, disks), None)


def choose_image(edit: Edit, server: Server, props: ServerProperties) -> None:
    saved = saved_source(edit.ctx, edit.records, props)
    images.lay_over(
        edit, server, images.named(edit.records, saved.id if saved else own_image(props))
    )


def saved_source(ctx: Context, records: Records, props: ServerProperties) -> SavedDisk | None:
    """The saved disk that its own starts as, if any."""
    reference = (ctx.restore_from.id if ctx.restore_from else own_image(props)) or ""
    return (
        snapshots.find(ctx, records, reference, Server)
        if snapshots.is_saved_id(reference)
        else None
    )


def attach_volumes(edit: Edit, server: Server, props: ServerProperties) -> None:
    held = {each.volume for each in edit.records.where(Attachment, server=server.id)}
    for mapped in mapped_volumes(props):
        volume = edit.look_up(Volume, mapped.volume)
        if volume is None:
            edit.notes.append(f'there is no volume "{mapped.volume}", so it goes without')
        elif volume.id not in held:
            record = edit.records.add(Attachment(**edit.part(), name=server.name))
            record.details = {"boot_index": 0 if mapped.boots else -1}
            attach(edit, record, volume.id, server.id, "vda" if mapped.boots else mapped.device)


def detach_volumes(edit: Edit, server: Server) -> None:
    for each in edit.records.where(Attachment, server=server.id):
        if "boot_index" in each.details:
            edit.records.remove(each)
