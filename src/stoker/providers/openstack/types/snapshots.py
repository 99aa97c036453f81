"""Saving a server as a Glance image and a volume as a Cinder backup, and deleting those.

Each is found by its name, which ends with its snapshot's token. A root volume that Nova has made
for a server is backed up too: Nova would image it as a Cinder snapshot, which pins the volume.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable

from stoker.plugin import Failure, Gone, Ready, Snapshot
from stoker.providers.openstack import kinds, once
from stoker.providers.openstack.kinds import Kind, Real
from stoker.providers.openstack.refusals import PATIENCE, Busy, Refusal
from stoker.providers.openstack.site import Site, commit
from stoker.providers.openstack.types import disks, restores
from stoker.providers.schemas import snapshots as schema
from stoker.providers.schemas.block_devices import BlockDeviceV2
from stoker.providers.schemas.server import ServerProperties, block_devices

_IMAGE_UNDER_WAY = ("queued", "saving", "uploading", "importing")
_BACKUP_UNDER_WAY = ("creating", "restoring", "deleting")
_EPHEMERAL = ("ephemeral_size", "ephemeral_format")
_ROOT_DEVICES = ("/dev/vda", "/dev/sda", "/dev/xvda", "/dev/hda")


def refusal(props: ServerProperties, *, final: bool) -> str | None:
    """Only the root disk is saved. Any other must be a resource, which is saved by itself."""
    for at, disk, boots in block_devices(props):
        if isinstance(disk, BlockDeviceV2) and any(map(disk.has, _EPHEMERAL)):
            return f"{at} is an ephemeral disk, which Nova's images leave out"
        if disks.is_made_by_nova(disk) and not boots:
            return f"{at} is a volume that Nova makes: give the volume_id of an OS::Cinder::Volume"
        if final and disk.has("volume_id") and disk.delete_on_termination:
            return f"{at} has delete_on_termination, so Nova would delete that volume unsaved"
    return None


def require_nothing_unsaved(site: Site, doomed: list[str]) -> None:
    """Refuse volumes that would go with a server, and whose own policy is to be saved first."""
    for volume_id in doomed:
        if site.ctx.stoker.deletion_policy_of(volume_id) == "Snapshot":
            raise Failure(
                f"the volume {volume_id} has deletion_policy: Snapshot, and delete_on_termination "
                "would have Nova delete it unsaved: drop one of the two"
            )


def save_server(
    site: Site, props: ServerProperties, server: Real | None, snapshot: Snapshot
) -> Ready | Gone:
    def make(name: str) -> str:
        if server and server.get("OS-EXT-STS:task_state"):
            raise Busy("waiting for the server")
        asked = {"createImage": {"name": name}}
        return str(site.send("POST", kinds.SERVER, site.id, "action", json=asked)["image_id"])

    if disks.own_root(props):
        if server and "volume_id" not in snapshot.data:
            snapshot.data["volume_id"] = _root_volume(site)
        volume_id = snapshot.data.get("volume_id")
        return save_volume(site, volume_id, snapshot) if volume_id else Gone()
    if server and not server["image"]:
        return Ready()
    if server is None and snapshot.id is None:
        return Gone()
    image = site.get(kinds.IMAGE, _begin(site, kinds.IMAGE, snapshot, make))
    task = server.get("OS-EXT-STS:task_state") if server else None
    if image and image["status"] in _IMAGE_UNDER_WAY:
        raise Busy("waiting for its image", patience=None if task else PATIENCE)
    if image is None or image["status"] != "active":  # Nova deletes the image when it fails
        state = image["status"] if image else "gone"
        raise Failure(f"Nova could not image the server: the image is {state}")
    if str(task).startswith("image_"):
        raise Busy("waiting for the server")
    schema.describe_image(site.ctx, snapshot, image["id"])
    return Ready()


def save_volume(site: Site, volume_id: str, snapshot: Snapshot) -> Ready | Gone:
    volume = site.get(kinds.VOLUME, volume_id)
    status = volume["status"] if volume else "gone"

    def make(name: str) -> str:
        if status.startswith("error"):
            raise Failure(f"Cinder backs up no volume in the state {status}")
        if status not in ("available", "in-use"):
            raise Busy(f"the volume is {status}")
        asked = {"volume_id": volume_id, "name": name, "force": True}
        return str(site.make(kinds.BACKUP, asked)["id"])

    if volume is None and snapshot.id is None:
        return Gone()
    backup = site.need(kinds.BACKUP, _begin(site, kinds.BACKUP, snapshot, make))
    if backup["status"] == "creating":
        raise Busy("waiting for its backup")
    if backup["status"] not in ("available", "restoring"):
        with contextlib.suppress(Refusal, Busy):  # it holds nothing, and counts against the quota
            site.remove(kinds.BACKUP, backup["id"])
        why = backup.get("fail_reason") or f"the backup is {backup['status']}"
        raise Failure(f"Cinder could not back up the volume: {why}")
    if status == "backing-up":
        raise Busy("waiting for the volume", patience=PATIENCE)
    bootable = bool(volume and volume["bootable"] == "true")
    schema.describe_backup(site.ctx, snapshot, backup["id"], backup["size"], bootable=bootable)
    return Ready()


def kind_saved_of(props: ServerProperties) -> Kind:
    return kinds.BACKUP if disks.own_root(props) else kinds.IMAGE


def verify(site: Site, kind: Kind, snapshot: Snapshot) -> Ready:
    _enter_region(site, snapshot)
    restores.usable(site, kind, snapshot.id or "")
    return Ready()


def delete(site: Site, kind: Kind, snapshot: Snapshot) -> Ready:
    """With it goes any other that has its token, from a request that took effect late."""
    _enter_region(site, snapshot)
    erased = site.ctx.progress.setdefault("erased", [])
    keys = dict.fromkeys(filter(None, (snapshot.id, *erased, *_with_token(site, kind, snapshot))))
    if not keys and not snapshot.data.get("refused"):
        once.doubt(site.ctx)
    for key in keys:
        if (real := site.get(kind, key)) is None or real["status"] in ("deleted", "pending_delete"):
            continue
        if kind is kinds.BACKUP and real["status"] in _BACKUP_UNDER_WAY:
            raise Busy(f"the backup {key} is {real['status']}")
        if key in erased:
            why = real.get("fail_reason") or f"it is {real['status']}"
            raise Busy(f"the {kind.noun} {key} could not be deleted: {why}", patience=5)
        site.remove(kind, key)
        erased.append(key)
        raise Busy(f"waiting for the {kind.noun} to go")
    return Ready()


def _begin(site: Site, kind: Kind, snapshot: Snapshot, make: Callable[[str], str]) -> str:
    """The snapshot's id, once that is stored."""

    def named() -> str:
        try:
            return make(f"{site.ctx.physical_name[:200]}-{snapshot.token}")
        except Failure:
            snapshot.data["refused"] = True
            raise

    if snapshot.id is None:
        snapshot.data["region"] = site.ctx.stoker.location["region"]
        snapshot.id = once.find_or_make(
            site.ctx, lambda: next(iter(_with_token(site, kind, snapshot)), None), named
        )
        raise commit()
    return snapshot.id


def _enter_region(site: Site, snapshot: Snapshot) -> None:
    """A saved disk outlives its nested stack, so only its own data tells where it is."""
    site.session = site.session.in_region(snapshot.data.get("region"))


def _with_token(site: Site, kind: Kind, snapshot: Snapshot) -> list[str]:
    """The resource may have been renamed since, so its part of the name proves nothing."""
    listed = site.session.every(kind, **{"owner": site.project} if kind is kinds.IMAGE else {})
    return [each["id"] for each in listed if (each["name"] or "").endswith(snapshot.token)]


def _root_volume(site: Site) -> str:
    attached = site.ask(kinds.SERVER, site.id, "os-volume_attachments")["volumeAttachments"]
    roots = [each["volumeId"] for each in attached if each.get("device") in _ROOT_DEVICES]
    if len(roots) > 1:  # on two buses
        roots = [key for key in roots if site.need(kinds.VOLUME, key)["bootable"] == "true"]
    if len(roots) != 1:
        raise Failure("Nova does not tell which of its volumes the server boots from")
    return str(roots[0])
