"""Giving a server or a volume the disk that a snapshot has saved."""

from __future__ import annotations

from typing import Any

from stoker.plugin import Failure
from stoker.providers.openstack import kinds, once
from stoker.providers.openstack.kinds import Kind, Real
from stoker.providers.openstack.refusals import PATIENCE, Busy, Refusal
from stoker.providers.openstack.rest import Values, values_of
from stoker.providers.openstack.site import Site, commit
from stoker.providers.openstack.types import disks
from stoker.providers.schemas.server import ServerProperties

_ATTACHMENTS = "os-volume_attachments"
_ROOT = "restored root"
"""In a server's data: the volume that was made for it to boot from, or "" while that is asked."""


def saved_image(site: Site) -> str | None:
    """In a restore, the image to boot in place of the template's."""
    key = _image_id(site)
    return str(usable(site, kinds.IMAGE, key)["id"]) if key else None


def remember_image(site: Site, props: ServerProperties) -> None:
    """The template's name stands for the saved image from now on, so that it is no drift."""
    if key := _image_id(site):
        site.remember(kinds.IMAGE, props.image, key)
        site.ctx.data["saved_image"] = key


def require_rebuilt(site: Site, server: Real) -> None:
    """After some rebuilds that fail, Nova leaves the server ACTIVE on its old disk."""
    if (key := _image_id(site)) is None:
        return
    actions = site.ask(kinds.SERVER, site.id, "os-instance-actions")["instanceActions"]
    failed = next((each["message"] for each in actions if each["action"] == "rebuild"), None)
    if failed or server["image"]["id"] != key:
        raise Failure(f"Nova could not rebuild the server from the image {key}")


def with_saved_root(site: Site, props: ServerProperties) -> Values:
    """Where Nova would make a new server's root volume, make it from the backup, and map that."""
    ctx, values = site.ctx, values_of(props)
    if ctx.restore_from is None or (at := disks.own_root(props)) is None:
        return values
    name, _, index = at.partition(".")
    root = values[name][int(index)]

    def make() -> str:
        backup = usable(site, kinds.BACKUP, (ctx.restore_from and ctx.restore_from.id) or "")
        asked = {"name": _root_name(site), "backup_id": backup["id"]}
        asked |= {"size": max(backup["size"], root.get("volume_size") or 0)}
        asked |= {"volume_type": root["volume_type"]} if root.get("volume_type") else {}
        return str(site.make(kinds.VOLUME, asked)["id"])

    if not ctx.data.setdefault(_ROOT, ""):
        ctx.data[_ROOT] = once.find_or_make(ctx, lambda: _find_root(site), make)
        raise commit()
    status = site.need(kinds.VOLUME, ctx.data[_ROOT])["status"]
    if status.startswith("error"):
        raise Failure(f"Cinder could not restore the volume that it boots from, which is {status}")
    if status != "available":
        raise Busy("waiting for the volume that it boots from")
    dropped = ("image", "snapshot_id", "volume_size", "volume_type")
    mapped = {k: v for k, v in root.items() if k not in dropped} | {"volume_id": ctx.data[_ROOT]}
    return values | {name: [mapped if each is root else each for each in values[name]]}


def drop_unused_root(site: Site) -> None:
    """Delete the root volume of a server that was never made. That of any other is Nova's."""
    if site.id or _ROOT not in site.ctx.data:
        return
    key = site.ctx.data[_ROOT] = site.ctx.data[_ROOT] or _find_root(site) or ""
    if not key:
        once.doubt(site.ctx)
    elif volume := site.get(kinds.VOLUME, key):
        if volume["status"] == "error_deleting":
            raise Failure(f"Cinder could not delete the volume {key} that was made for it")
        if volume["status"] in ("available", "error", "error_restoring"):
            site.remove(kinds.VOLUME, key)
        raise Busy("waiting for the volume that was made for it to go")


def fill_volume(site: Site, volume: Real, props: Any, old: Any) -> None:
    """In an update, overwrite it with the backup of a restore, or with a new `backup_id`.

    Going back to the `backup_id` that it has, as after a refused change, overwrites nothing.
    """
    ctx = site.ctx
    has = ctx.data.setdefault("backup", old.backup_id)
    asked = props.backup_id if props.backup_id not in (old.backup_id, has) else None
    if (ctx.restore_from or asked) and not ctx.progress.get("restored"):
        backup = ctx.restore_from.id if ctx.restore_from else site.id_of(kinds.BACKUP, asked)
        usable(site, kinds.BACKUP, backup or "")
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


def usable(site: Site, kind: Kind, key: str) -> Real:
    """The image or the backup, if a disk can be restored from it now."""
    real = site.need(kind, key)
    if real["status"] == "restoring":
        raise Busy(f"the backup {key} is being restored")
    if real["status"] not in ("active", "available"):
        raise Failure(f"the {kind.noun} {key} is in the state {real['status']}")
    return real


def _image_id(site: Site) -> str | None:
    source = site.ctx.restore_from
    return source.data.get("snapshot_image_id") if source else None


def _root_name(site: Site) -> str:
    return f"{site.ctx.physical_name[-250:]}-root"


def _find_root(site: Site) -> str | None:
    return next((each["id"] for each in site.where(kinds.VOLUME, name=_root_name(site))), None)
