"""A volume on a server: OS::Cinder::VolumeAttachment, and the relationship `attached_to`."""

from __future__ import annotations

from stoker.plugin import Failure
from stoker.providers.openstack import kinds
from stoker.providers.openstack.kinds import Real
from stoker.providers.openstack.link import Ends, Link
from stoker.providers.openstack.refusals import PATIENCE, Busy, Refusal
from stoker.providers.openstack.site import Site
from stoker.providers.schemas import volumes as schema

_UNDER_SERVER = "os-volume_attachments"
_MOVING = ("reserved", "attaching", "detaching")


class _Attachment(Link):
    noun = "the attachment"

    def present(self, site: Site, ends: Ends) -> Real | None:
        """Nova knows of it first, and Cinder last."""
        volume = site.get(kinds.VOLUME, ends["volume"])
        if volume is None or (server := site.get(kinds.SERVER, ends["server"])) is None:
            return None
        found = next((e for e in volume["attachments"] if e["server_id"] == ends["server"]), None)
        if found is None and server.get("status") == "UNKNOWN":
            raise Busy("Nova cannot reach the server's cell, so its volumes are not known")
        listed = server.get("os-extended-volumes:volumes_attached", ())
        begun = any(each["id"] == ends["volume"] for each in listed)
        return found or (
            {"volume_id": ends["volume"], "server_id": ends["server"]} if begun else None
        )

    def under_way(self, found: Real) -> str | None:
        return (
            None if "attachment_id" in found else "Nova lists the attachment, and Cinder does not"
        )

    def tie(self, site: Site, ends: Ends) -> None:
        volume = site.need(kinds.VOLUME, ends["volume"])
        if volume["status"] != "available" and not (
            volume["multiattach"] and volume["status"] == "in-use"
        ):
            raise Busy(f"the volume {volume['id']} is {volume['status']}", 1, PATIENCE)
        asked: Real = {
            "volumeId": ends["volume"],
            **({"device": ends["device"]} if ends["device"] else {}),
        }
        if ends.get("delete_on_termination"):
            asked["delete_on_termination"] = True
        site.send(
            "POST", kinds.SERVER, ends["server"], _UNDER_SERVER, json={"volumeAttachment": asked}
        )

    def complete(self, site: Site, ends: Ends) -> Real:
        found, state = self.present(site, ends), site.need(kinds.VOLUME, ends["volume"])["status"]
        if found and "attachment_id" in found and state == "in-use":
            return found
        if found or state in _MOVING:
            raise Busy("waiting for the volume to be attached")
        raise Failure(f"Nova could not attach the volume, which is {state}")

    def untie(self, site: Site, ends: Ends) -> None:
        try:
            site.remove(kinds.SERVER, ends["server"], _UNDER_SERVER, ends["volume"])
        except Refusal as refusal:
            if site.need(kinds.VOLUME, ends["volume"])["status"] in _MOVING:
                raise Busy("waiting for the volume") from None
            broken = site.need(kinds.SERVER, ends["server"])["status"] == "ERROR"
            hint = ": Nova detaches nothing from a server in ERROR, so delete that first"
            raise Failure(f"{refusal}{hint * broken}") from None

    def _ends(self, site: Site, volume: str, server: str, device: str | None) -> Ends:
        ids = site.id_of(kinds.VOLUME, volume), site.id_of(kinds.SERVER, server)
        return {"volume": ids[0], "server": ids[1], "device": device or ""}


class VolumeAttachment(_Attachment, schema.VolumeAttachment):
    """Attaches a volume to a server."""

    def ends(self, site: Site, props: schema.VolumeAttachment.Properties) -> Ends:
        return self._ends(site, props.volume_id, props.instance_uuid, props.mountpoint)

    def id_for(self, site: Site, ends: Ends) -> str:
        return ends["volume"]


class Attached(_Attachment, schema.AttachedTo):
    """From a volume to a server. It is detached before the server is rebuilt or deleted."""

    def ends(self, site: Site, props: schema.AttachedTo.Properties) -> Ends:
        return self._ends(site, props.source, props.target, props.mountpoint)
