"""Saving a server as a Glance image and a volume as a Cinder backup, and bringing them back.

Each is found by its name, which ends with its snapshot's token. Both services list it from before
they answer the request that makes it.
"""

from __future__ import annotations

import contextlib
import time
import uuid
from collections.abc import Callable
from typing import Any

from stoker.plugin import Context, Failure, Gone, Ready, Snapshot
from stoker.providers.openstack import kinds
from stoker.providers.openstack.kinds import Kind, Real
from stoker.providers.openstack.refusals import PATIENCE, Busy, NoAnswer, Refusal
from stoker.providers.openstack.site import Site, commit
from stoker.providers.schemas import snapshots as schema
from stoker.providers.schemas.server import ServerProperties

_PROCESS = uuid.uuid4().hex
_DOUBT_SECONDS = 30.0
"""How long a request that was not answered may still take effect."""
_IMAGE_UNDER_WAY = ("queued", "saving", "uploading", "importing")
_BACKUP_UNDER_WAY = ("creating", "restoring", "deleting")
_ATTACHMENTS = "os-volume_attachments"


def refusal(props: ServerProperties, *, final: bool) -> str | None:
    """An image holds the root disk alone, and a volume that Nova makes is no stack's resource."""
    for name in ("block_device_mapping", "block_device_mapping_v2"):
        for index, disk in enumerate(getattr(props, name) or ()):
            at = f"{name}.{index}"
            if disk.has("ephemeral_size") or disk.has("ephemeral_format"):
                return f"{at} is an ephemeral disk, which Nova's images leave out"
            if disk.has("snapshot_id") or disk.has("image"):
                return (
                    f"{at} is a volume that Nova makes: give the volume_id of an OS::Cinder::Volume"
                )
            if final and disk.has("volume_id") and disk.delete_on_termination:
                return f"{at} has delete_on_termination, so Nova would delete that volume unsaved"
    return None


def save_server(site: Site, server: Real | None, snapshot: Snapshot) -> Ready | Gone:
    def ask(name: str) -> str:
        assert server is not None
        if server.get("OS-EXT-STS:task_state"):
            raise Busy("waiting for the server")
        asked = {"createImage": {"name": name}}
        return str(site.send("POST", kinds.SERVER, site.id, "action", json=asked)["image_id"])

    if server and not server["image"]:
        return Ready()  # it boots from a volume
    if not _begun(site, kinds.IMAGE, snapshot, ask if server else None):
        return Gone()
    image = site.get(kinds.IMAGE, snapshot.id or "")
    if image and image["status"] in _IMAGE_UNDER_WAY:
        idle = server is None or not server.get("OS-EXT-STS:task_state")
        raise Busy("waiting for its image", patience=PATIENCE if idle else None)
    if image is None or image["status"] != "active":  # Nova deletes the image when it fails
        raise Failure(
            f"Nova could not image the server: the image is {image['status'] if image else 'gone'}"
        )
    if server and str(server.get("OS-EXT-STS:task_state")).startswith("image_"):
        raise Busy("waiting for the server")
    schema.describe_image(site.ctx, snapshot, image["id"])
    return Ready()


def save_volume(site: Site, volume: Real | None, snapshot: Snapshot) -> Ready | Gone:
    def ask(name: str) -> str:
        assert volume is not None
        if volume["status"] not in ("available", "in-use"):
            if volume["status"].startswith("error"):
                raise Failure(f"Cinder backs up no volume in the state {volume['status']}")
            raise Busy(f"the volume is {volume['status']}")
        return str(
            site.make(kinds.BACKUP, {"volume_id": site.id, "name": name, "force": True})["id"]
        )

    if not _begun(site, kinds.BACKUP, snapshot, ask if volume else None):
        return Gone()
    backup = site.need(kinds.BACKUP, snapshot.id or "")
    if backup["status"] == "creating":
        raise Busy("waiting for its backup")
    if backup["status"] not in ("available", "restoring"):
        with contextlib.suppress(Refusal, Busy):  # it holds nothing, and counts against the quota
            site.remove(kinds.BACKUP, backup["id"])
        why = backup.get("fail_reason") or f"the backup is {backup['status']}"
        raise Failure(f"Cinder could not back up the volume: {why}")
    if volume and volume["status"] == "backing-up":
        raise Busy("waiting for the volume")
    bootable = bool(volume and volume["bootable"] == "true")
    schema.describe_backup(site.ctx, snapshot, backup["id"], backup["size"], bootable=bootable)
    return Ready()


def delete(site: Site, kind: Kind, snapshot: Snapshot) -> Ready:
    progress = site.ctx.progress
    if not (key := snapshot.id or progress.get("id") or _find(site, kind, snapshot)):
        if not snapshot.data.get("refused"):
            _doubt(site.ctx)
        return Ready()
    progress["id"] = key
    if (real := site.get(kind, key)) is None or real["status"] in ("deleted", "pending_delete"):
        return Ready()
    if kind is kinds.BACKUP and real["status"] in _BACKUP_UNDER_WAY:
        raise Busy(f"the backup {key} is {real['status']}")
    if progress.get("erased"):
        why = real.get("fail_reason") or f"it is {real['status']}"
        raise Busy(f"the {kind.noun} {key} could not be deleted: {why}", patience=5)
    site.remove(kind, key)
    progress["erased"] = True
    raise Busy(f"waiting for the {kind.noun} to go")


def saved_image(site: Site) -> str | None:
    """In a restore, the image to boot in place of the template's."""
    source = site.ctx.restore_from
    return str(_whole(site, kinds.IMAGE, source.id or "")["id"]) if source else None


def remember_image(site: Site, props: ServerProperties) -> None:
    """The template's name stands for the saved image from now on, so that it is no drift."""
    if (source := site.ctx.restore_from) and source.id:
        site.remember(kinds.IMAGE, props.image, source.id)
        site.ctx.data["saved_image"] = source.id


def fill_volume(site: Site, volume: Real, props: Any, old: Any) -> None:
    """In an update, overwrite it with the backup of a restore, or with a new `backup_id`.

    Going back to the `backup_id` that it has, as after a refused change, overwrites nothing.
    """
    ctx = site.ctx
    has = ctx.data.setdefault("backup", old.backup_id)
    asked = props.backup_id if props.backup_id not in (old.backup_id, has) else None
    if (ctx.restore_from or asked) and not ctx.progress.get("restored"):
        backup = ctx.restore_from.id if ctx.restore_from else site.id_of(kinds.BACKUP, asked)
        _whole(site, kinds.BACKUP, backup or "")
        for each in volume["attachments"]:
            _detach(site, each["server_id"])
        if volume["status"] != "available":
            raise Busy(f"the volume is {volume['status']}", patience=PATIENCE)
        try:
            body = {"restore": {"volume_id": site.id}}
            site.send("POST", kinds.BACKUP, backup or "", "restore", json=body)
        except Refusal as error:  # it must still go back to its servers
            ctx.progress["refusal"] = str(error)
        else:
            ctx.data["backup"] = props.backup_id
        ctx.progress["restored"] = True
        raise Busy("waiting for the volume")
    _reattach(site, volume)
    if "refusal" in ctx.progress:
        raise Failure(ctx.progress["refusal"])


def _reattach(site: Site, volume: Real) -> None:
    """Cinder restores no attached volume. If one fails midway, the next update comes here."""
    detached: dict[str, Real] = site.ctx.data.get("detached", {})
    for server_id, asked in list(detached.items()):
        back = any(each["server_id"] == server_id for each in volume["attachments"])
        if (back and volume["status"] == "in-use") or site.get(kinds.SERVER, server_id) is None:
            del detached[server_id]
        elif volume["status"] not in ("available", "in-use"):
            raise Busy("waiting for the volume to be attached")
        elif server_id in site.ctx.progress.setdefault("attached", []):
            raise Failure(f"Nova could not attach the volume to the server {server_id} again")
        else:
            site.send(
                "POST", kinds.SERVER, server_id, _ATTACHMENTS, json={"volumeAttachment": asked}
            )
            site.ctx.progress["attached"].append(server_id)
            raise Busy("waiting for the volume to be attached")


def _detach(site: Site, server_id: str) -> None:
    detached = site.ctx.data.setdefault("detached", {})
    if server_id not in detached:
        found = site.ask(kinds.SERVER, server_id, _ATTACHMENTS, site.id)["volumeAttachment"]
        kept = ("volumeId", "device", "tag", "delete_on_termination")
        detached[server_id] = {key: found[key] for key in kept if found.get(key)}
        raise commit()
    if server_id not in site.ctx.progress.setdefault("detaching", []):
        try:
            site.remove(kinds.SERVER, server_id, _ATTACHMENTS, site.id)
        except Refusal:
            if site.need(kinds.VOLUME, site.id)["status"] not in ("detaching", "available"):
                del detached[server_id]
                raise
        site.ctx.progress["detaching"].append(server_id)
    raise Busy("waiting for the volume to be detached", patience=4 * PATIENCE)


def _whole(site: Site, kind: Kind, key: str) -> Real:
    real = site.need(kind, key)
    if real["status"] == "restoring":
        raise Busy(f"the backup {key} is being restored")
    if real["status"] not in ("active", "available"):
        raise Failure(f"the {kind.noun} {key} is in the state {real['status']}")
    return real


def _begun(site: Site, kind: Kind, snapshot: Snapshot, ask: Callable[[str], str] | None) -> bool:
    """Set the snapshot's id, asking for it at most once. False if there is nothing to save."""
    progress = site.ctx.progress
    if snapshot.id:
        return True
    if "sender" not in progress:  # a later process must know that this one may have asked
        progress["sender"] = _PROCESS
        raise commit()
    snapshot.id = _find(site, kind, snapshot)
    if snapshot.id is None and progress["sender"] != _PROCESS:
        _doubt(site.ctx)
        del progress["doubted"]
        progress["sender"] = _PROCESS
        raise commit()
    if snapshot.id is None and ask:
        try:
            snapshot.id = ask(f"{site.ctx.physical_name[:200]}-{snapshot.token}")
        except (NoAnswer, LookupError, TypeError):
            progress["sender"] = "unanswered"
            raise
        except Failure:
            snapshot.data["refused"] = True
            raise
        raise commit()
    return snapshot.id is not None


def _find(site: Site, kind: Kind, snapshot: Snapshot) -> str | None:
    """The resource may have been renamed since, so its part of the name proves nothing."""
    query: dict[str, Any] = (
        {"owner": site.project} if kind is kinds.IMAGE else {"volume_id": site.id}
    )
    listed = site.session.every(kind, **query)
    return next((e["id"] for e in listed if (e["name"] or "").endswith(snapshot.token)), None)


def _doubt(ctx: Context) -> None:
    if time.time() < ctx.progress.setdefault("doubted", time.time()) + _DOUBT_SECONDS:
        raise Busy("making sure that an interrupted request has saved nothing", 2)
