"""Which registered image a name means, and which disks lie over one."""

from __future__ import annotations

import fnmatch

from stoker.plugin import Failure
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.edit import Edit
from stoker.providers.local.model.records import Attachment, Image, ImageUse, Record, SavedDisk


def named(records: Records, reference: str | None) -> Image | None:
    """By its name or id, and failing that by an alias. None means a sandbox."""
    if not reference:
        return None
    if SavedDisk.ID.fullmatch(reference):
        return under(records, reference)
    images = list(records.all(Image))
    found = [image for image in images if reference in (image.name, image.id)] or [
        image
        for image in images
        if any(fnmatch.fnmatchcase(reference, alias) for alias in image.aliases)
    ]
    if len(found) > 1:
        names = " and ".join(image.name for image in found)
        raise Failure(f'"{reference}" fits aliases of {names}: see `stoker image alias --help`')
    return found[0] if found else None


def under(records: Records, owner: str) -> Image | None:
    """The image under the disk of a server or a volume, or under a saved one."""
    use = next(iter(records.where(ImageUse, owner=owner)), None)
    return records.need(Image, use.image) if use else None


def lay_over(edit: Edit, owner: Record, image: Image | None) -> None:
    for use in edit.records.where(ImageUse, owner=owner.id):
        edit.records.remove(use)
    if image is not None:
        edit.records.add(ImageUse(**edit.part(), owner=owner.id, image=image.id))


def root_volume(records: Records, server_id: str) -> str | None:
    attached = records.where(Attachment, server=server_id)
    return next((each.volume for each in attached if each.boots), None)


def booted_by(records: Records, server_id: str) -> Image | None:
    return under(records, root_volume(records, server_id) or server_id)
