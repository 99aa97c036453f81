"""Cinder's volumes and attachments on the local cloud."""

from __future__ import annotations

import re
import string
from collections.abc import Iterator, Mapping
from typing import Any

from stoker.plugin import Context, Failure, Gone, Problem, Ready, Snapshot
from stoker.providers.local.disks import VolumeFolder
from stoker.providers.local.model import images
from stoker.providers.local.model import records as model
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.edit import Edit
from stoker.providers.local.types import limits, snapshots
from stoker.providers.local.types.recorded import P, Recorded, cloud_of
from stoker.providers.schemas import volumes as schema

_IGNORED = {
    "scheduler_hints": limits.ONE_MACHINE,
    "multiattach": "a volume has one server",
}
_NO_IMAGE = (
    'no image "{}" is registered, so the volume starts empty, and a server that boots from it is a '
    "sandbox; see `stoker image build --help`"
)
_REFUSED = ("snapshot_id", "source_volid", "read_only")
_DEVICE = re.compile(r"(?:/dev/)?([a-z]{2,8})")


class Volume(Recorded[model.Volume, schema.Volume.Properties], schema.Volume):
    """A folder that outlives its servers."""

    kind = model.Volume
    readable = ("name", "description", "size", "metadata")
    simulated = "it is a folder, with no block device and no limit on its size"

    def check(self, props: schema.Volume.Properties) -> Iterator[Problem]:
        yield from limits.ignored(props, _IGNORED)
        for name in filter(props.has, _REFUSED):
            if name != "read_only" or props.read_only:
                yield Problem(name, f'the local cloud does not support "{name}"', undeployable=True)
        yield from super().check(props)
        if props.image and not (
            snapshots.is_saved_id(props.image) or limits.is_registered(props.image)
        ):
            yield Problem("image", _NO_IMAGE.format(props.image), warning=True)

    def make(self, edit: Edit, props: schema.Volume.Properties) -> model.Volume:
        volume = edit.records.add(model.Volume(**edit.own()))
        saved = _saved_source(edit.ctx, edit.records, props)
        image = images.named(edit.records, saved.id if saved else props.image)
        images.lay_over(edit, volume, image)
        if saved:
            volume.details["size"] = props.size or saved.details["size"]
        elif props.image and image is None:
            edit.notes.append(_NO_IMAGE.format(props.image))
        return volume

    def create(self, ctx: Context, props: schema.Volume.Properties) -> Ready:
        made = self.record_once(ctx, props)
        self._fill(ctx, props)
        return made

    def update(
        self, ctx: Context, props: schema.Volume.Properties, old: schema.Volume.Properties
    ) -> Ready:
        """Going back to the `backup_id` that it has, as after a refused change, erases nothing."""
        has = ctx.data.setdefault("backup", old.backup_id)
        if fills := ctx.restore_from or props.backup_id not in (None, "", old.backup_id, has):
            _saved_source(ctx, cloud_of(ctx).ledger.read(), props)  # which may refuse it
        super().update(ctx, props, old)
        if fills:
            self._fill(ctx, props)
            ctx.data["backup"] = props.backup_id
        return self.settle(ctx)

    def snapshot(self, ctx: Context, props: Any, snapshot: Snapshot) -> Ready | Gone:
        return snapshots.save(ctx, self.record(ctx, cloud_of(ctx).ledger.read()), snapshot)

    def verify_snapshot(self, ctx: Context, props: Any, snapshot: Snapshot) -> Ready | Gone:
        return snapshots.verify(ctx, snapshot)

    def delete_snapshot(self, ctx: Context, props: Any, snapshot: Snapshot) -> Ready:
        return snapshots.delete(ctx, snapshot)

    def _fill(self, ctx: Context, props: schema.Volume.Properties) -> None:
        records = cloud_of(ctx).ledger.read()
        if saved := _saved_source(ctx, records, props):
            snapshots.fill(ctx, self.living(ctx, records), saved)

    def configure(self, edit: Edit, record: model.Volume, props: Any, old: Any) -> None:
        size = props.size or record.details.get("size", 0)
        if size < record.details.get("size", 0):
            raise Failure(f"Shrinking volume is not supported: it has {record.details['size']} GB")
        record.name = props.name or record.name or edit.ctx.physical_name
        shown = ("description", "size", "metadata", "volume_type", "availability_zone")
        record.details = {name: getattr(props, name) for name in shown} | {"size": size}

    def delete(self, ctx: Context, props: schema.Volume.Properties) -> Ready:
        cloud = cloud_of(ctx)
        if record := self.record(ctx, cloud.ledger.read()):
            with self.editing(ctx) as edit:  # the files go first, so that a crash strands none
                self.remove(edit, record)
                VolumeFolder(cloud.state_dir, record.id).erase()
        return Ready()

    def describe(self, ctx: Context, records: Records, record: model.Volume) -> dict[str, Any]:
        attached = [_shown(each) for each in records.where(model.Attachment, volume=record.id)]
        status = "in-use" if attached else "available"
        return {
            "id": record.id,
            "name": record.name,
            "status": status,
            "attachments": attached,
            **record.details,
        }

    def more_attributes(
        self, ctx: Context, records: Records, record: model.Volume, show: Mapping[str, Any]
    ) -> Mapping[str, Any]:
        bootable = "true" if images.under(records, record.id) else "false"
        return schema.older_attributes({"bootable": bootable, "encrypted": False, **show})


def _saved_source(
    ctx: Context, records: Records, props: schema.Volume.Properties
) -> model.SavedDisk | None:
    if not (backup := ctx.restore_from.id if ctx.restore_from else props.backup_id):
        image = props.image or ""
        return (
            snapshots.find(ctx, records, image, model.Server)
            if snapshots.is_saved_id(image)
            else None
        )
    saved = snapshots.find(ctx, records, backup, model.Volume)
    if props.size and props.size < saved.details["size"]:
        raise Failure(f"{saved.id} needs a volume of {saved.details['size']} GB or more")
    return saved


def attach(
    edit: Edit, record: model.Attachment, volume: str, server: str, device: str | None
) -> None:
    record.volume = edit.existing(model.Volume, volume).id
    record.server = edit.existing(model.Server, server).id
    for other in edit.records.where(model.Attachment, volume=record.volume):
        if other is not record:
            raise Failure(f"the volume is attached already, by {other}")
    on_server = edit.records.where(model.Attachment, server=record.server)
    taken = {each.device for each in on_server if each is not record}
    if not device:
        free = (f"vd{letter}" for letter in string.ascii_lowercase[1:])
        record.device = next((name for name in free if name not in taken), "")
    elif asked := _DEVICE.fullmatch(device):
        record.device = asked[1]
    else:
        raise Failure("mountpoint is the name of a device, such as /dev/vdb")
    if not record.device or record.device in taken:
        raise Failure(f"the server has no free device {device or 'left'}")
    if images.under(edit.records, record.volume) and not record.boots:
        edit.notes.append("the volume's image is seen only by a server that boots from it")


def _shown(attachment: model.Attachment) -> dict[str, Any]:
    ends = {"volume_id": attachment.volume, "server_id": attachment.server}
    path = "/" if attachment.boots else attachment.path
    return {**ends, "device": f"/dev/{attachment.device}", "path": path}


class _Attachment(Recorded[model.Attachment, P]):
    kind = model.Attachment
    simulated = "the volume is mounted, at /mnt/vdb for /dev/vdb, and there is no device"

    def ends(self, props: P) -> tuple[str, str]:
        """The volume and the server."""
        raise NotImplementedError

    def make(self, edit: Edit, props: P) -> model.Attachment:
        return edit.records.add(model.Attachment(**edit.own(), name=edit.ctx.name))

    def configure(self, edit: Edit, record: model.Attachment, props: Any, old: Any) -> None:
        attach(edit, record, *self.ends(props), props.mountpoint)

    def settle(self, ctx: Context) -> Ready:
        done = super().settle(ctx)
        if problem := done.attributes["show"].get("fault"):
            raise Failure(problem["message"])
        return done

    def describe(self, ctx: Context, records: Records, record: model.Attachment) -> dict[str, Any]:
        status = cloud_of(ctx).keeper.ask("status", id=record.server) or {}
        mounted = not status.get("pid") or record.id in status.get("volumes", ())
        why = status.get("volume_errors", {}).get(
            record.id, "the local cloud is too old to mount it"
        )
        return _shown(record) | ({} if mounted else {"fault": {"message": why}})


class VolumeAttachment(_Attachment[schema.VolumeAttachment.Properties], schema.VolumeAttachment):
    """Mounts a volume's folder in a server."""

    def ends(self, props: schema.VolumeAttachment.Properties) -> tuple[str, str]:
        return props.volume_id, props.instance_uuid


class Attached(_Attachment[schema.AttachedTo.Properties], schema.AttachedTo):
    """From a volume to a server. It is unmounted before the server is rebuilt or deleted."""

    def ends(self, props: schema.AttachedTo.Properties) -> tuple[str, str]:
        return props.source, props.target
