"""What both clouds record of a server's image and a volume's backup, under Heat's names."""

from __future__ import annotations

from stoker.plugin import Context, Snapshot


def describe_image(ctx: Context, snapshot: Snapshot, image_id: str) -> None:
    snapshot.id = snapshot.data["snapshot_image_id"] = image_id
    if snapshot.final:
        ctx.stoker.note(f"to get its disk back, give a server `image: {image_id}`")


def describe_backup(
    ctx: Context, snapshot: Snapshot, backup_id: str, size: int, *, bootable: bool
) -> None:
    snapshot.id = backup_id
    snapshot.data |= {"backup_id": backup_id, "size": size, "bootable": bootable}
    if snapshot.final:
        ctx.stoker.note(f"to get its data back, give a volume `backup_id: {backup_id}`")
