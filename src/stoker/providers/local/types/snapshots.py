"""Saving the disk of a local server or volume, and giving one a disk that was saved."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from typing import Any

from stoker.plugin import Context, Failure, Gone, Ready, Snapshot
from stoker.providers.local import saved_disks
from stoker.providers.local.disks import Disk, VolumeFolder
from stoker.providers.local.model import images
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.edit import Edit
from stoker.providers.local.model.records import Attachment, SavedDisk, Server, Volume
from stoker.providers.local.saved_disks import SavedFolder
from stoker.providers.local.types.recorded import cloud_of
from stoker.providers.schemas import snapshots as schema


def is_saved_id(reference: str | None) -> bool:
    return bool(reference and SavedDisk.ID.fullmatch(reference))


def find(ctx: Context, records: Records, reference: str, of: type[Server | Volume]) -> SavedDisk:
    saved = records.get(SavedDisk, reference)
    if saved is None or saved.project != ctx.project or not saved.whole:
        raise Failure(f'there is no saved disk "{reference}": see `stoker disk list`')
    if saved.of != of.noun:
        where = "a server's image" if saved.of == Server.noun else "a volume's backup_id"
        raise Failure(f"{saved.id} is the disk of a {saved.of}: give it as {where}")
    return saved


def save(ctx: Context, record: Server | Volume | None, snapshot: Snapshot) -> Ready | Gone:
    cloud, saved_id = cloud_of(ctx), SavedDisk.id_for(snapshot.token)
    if record is None:
        return Gone()
    if images.root_volume(cloud.ledger.read(), record.id):
        return Ready()
    with cloud.change() as records:
        if (saved := records.get(SavedDisk, saved_id)) is None:
            edit = Edit(records, ctx)
            fields: dict[str, Any] = edit.part() | {"id": saved_id, "name": ctx.name}
            saved = SavedDisk(
                **fields, of=record.noun, final=snapshot.final, created_at=time.time()
            )
            records.add(saved)
            saved.details = {"size": record.details.get("size")}
            images.lay_over(edit, saved, images.under(records, record.id))
    if not saved.whole:
        _write(ctx, record, saved)
    if isinstance(record, Server):
        schema.describe_image(ctx, snapshot, saved.id)
    else:
        boots = VolumeFolder(cloud.state_dir, record.id).root_disk.exists()
        bootable = boots or images.under(records, record.id) is not None
        schema.describe_backup(ctx, snapshot, saved.id, record.details["size"], bootable=bootable)
    return Ready()


def verify(ctx: Context, snapshot: Snapshot) -> Ready | Gone:
    cloud = cloud_of(ctx)
    saved = cloud.ledger.read().get(SavedDisk, snapshot.id)
    whole = saved and saved.whole and SavedFolder(cloud.state_dir, saved).folder.exists()
    return Ready() if whole else Gone()


def delete(ctx: Context, snapshot: Snapshot) -> Ready:
    cloud = cloud_of(ctx)
    saved_disks.remove(cloud.state_dir, cloud.ledger, SavedDisk.id_for(snapshot.token))
    return Ready()


def fill(ctx: Context, record: Server | Volume, saved: SavedDisk) -> None:
    """Replace all that a disk holds. A server is left stopped."""
    cloud = cloud_of(ctx)
    if isinstance(record, Volume) and any(each.boots for each in _attachments(ctx, record)):
        raise Failure("a server boots from this volume, so it cannot be overwritten")
    with (
        contextlib.ExitStack() as held,
        SavedFolder(cloud.state_dir, saved).staged(_parts(ctx, record)),
    ):
        if isinstance(record, Server):
            cloud.keeper.ask("stop", server=record.id)
        else:
            held.enter_context(_without_writers(ctx, record))
    with cloud.change() as records:
        images.lay_over(Edit(records, ctx), record, images.under(records, saved.id))


def _write(ctx: Context, record: Server | Volume, saved: SavedDisk) -> None:
    cloud = cloud_of(ctx)
    folder = SavedFolder(cloud.state_dir, saved)
    users = [each.server for each in _attachments(ctx, record)]
    try:
        with contextlib.ExitStack() as held:
            for server_id in [record.id] if isinstance(record, Server) else users:
                held.enter_context(saved_disks.frozen(cloud.state_dir, cloud.keeper, server_id))
            folder.write(_parts(ctx, record))
        size = folder.size()
    except (Failure, OSError) as error:  # half a copy only takes room, of which there may be none
        saved_disks.remove(cloud.state_dir, cloud.ledger, saved.id)
        raise Failure(str(error)) from None
    with cloud.change() as records:
        if (written := records.get(SavedDisk, saved.id)) is None:
            raise Failure(f"{saved.id} was removed while it was written")
        written.whole, written.size = True, size


@contextlib.contextmanager
def _without_writers(ctx: Context, volume: Volume) -> Iterator[None]:
    """A server that the same restore will boot is stopped, so that it writes nothing meanwhile."""
    cloud = cloud_of(ctx)
    records = cloud.ledger.read()
    with contextlib.ExitStack() as held:
        for attachment in _attachments(ctx, volume):
            server = records.need(Server, attachment.server)
            attached_here = ctx.stoker.metadata_of(attachment.id) is not None
            ours = server.stack_id in (ctx.stack_id, attached_here and attachment.stack_id)
            if ctx.restore_from and ours and not images.root_volume(records, server.id):
                cloud.keeper.ask("stop", server=server.id)
            else:
                held.enter_context(saved_disks.frozen(cloud.state_dir, cloud.keeper, server.id))
        yield


def _attachments(ctx: Context, volume: Server | Volume) -> list[Attachment]:
    return cloud_of(ctx).ledger.read().where(Attachment, volume=volume.id)


def _parts(ctx: Context, record: Server | Volume) -> saved_disks.Parts:
    state_dir = cloud_of(ctx).state_dir
    if isinstance(record, Server):
        return saved_disks.parts_of_server(Disk(state_dir, record.id))
    return saved_disks.parts_of_volume(VolumeFolder(state_dir, record.id))
