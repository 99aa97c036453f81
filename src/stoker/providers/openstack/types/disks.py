"""A server's block devices, as Nova takes them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from stoker.providers.openstack import kinds
from stoker.providers.openstack.kinds import Real
from stoker.providers.openstack.link import Ends
from stoker.providers.openstack.refusals import PATIENCE, Busy
from stoker.providers.openstack.site import Site
from stoker.providers.openstack.types.attachment import VolumeAttachment
from stoker.providers.schemas.block_devices import BlockDevice, BlockDeviceV2
from stoker.providers.schemas.server import ServerProperties, block_devices, shared_volumes

_SOURCES = {"volume_id": kinds.VOLUME, "snapshot_id": kinds.SNAPSHOT, "image": kinds.IMAGE}
_PASSED_ON = (
    *("device_name", "device_type", "disk_bus", "boot_index"),
    *("volume_size", "delete_on_termination", "volume_type"),
)


def mappings(site: Site, values: Mapping[str, Any], image: str) -> list[Real]:
    found = [_mapping(site, each) for each in values.get("block_device_mapping_v2", ())]
    for each in values.get("block_device_mapping", ()):
        boots = each["device_name"].removeprefix("/dev/") == "vda" and "image" not in values
        found.append(_mapping(site, {**each, "boot_index": 0 if boots else -1}))
    if found and image and all(each["boot_index"] != 0 for each in found):
        # Once there are mappings, Nova wants the disk that it boots from among them.
        root = {"source_type": "image", "uuid": image, "destination_type": "local"}
        found.insert(0, {**root, "boot_index": 0, "delete_on_termination": True})
    return found


def is_made_by_nova(disk: BlockDevice | BlockDeviceV2) -> bool:
    return disk.has("snapshot_id") or (isinstance(disk, BlockDeviceV2) and disk.has("image"))


def own_root(props: ServerProperties) -> str | None:
    """The path of the block device that it boots from, if Nova makes that volume."""
    return next(
        (at for at, disk, boots in block_devices(props) if boots and is_made_by_nova(disk)), None
    )


def replacement_refusal(
    props: ServerProperties, old: ServerProperties, *, deleted_first: bool
) -> str | None:
    shared = shared_volumes(props, old)
    for path, disk, boots in (each for each in block_devices(old) if each[1].volume_id in shared):
        if disk.delete_on_termination and (boots or deleted_first):
            return f"deleting it would delete its volume {path}, which its replacement needs"
        if boots and not deleted_first:
            return (
                "its replacement needs its root volume, which Nova cannot detach: "
                "give it `replacement: delete_first`"
            )
    return None


def detach(site: Site, props: ServerProperties) -> None:
    """Free the volumes that were given to it, other than its root. Raises Busy until then."""
    link, progress = VolumeAttachment(), site.ctx.progress
    for ends in _attachments(site, props):
        if link.present(site, ends):
            if not progress.get(step := f"detach {ends['volume']}"):
                link.untie(site, ends)
                progress[step] = True
            raise Busy("waiting for a volume to be detached", 1, PATIENCE)
        if (site.get(kinds.VOLUME, ends["volume"]) or {}).get("status") == "detaching":
            raise Busy("waiting for a volume to be detached", 1, PATIENCE)


def attach(site: Site, props: ServerProperties) -> None:
    """Undo `detach`."""
    link, progress = VolumeAttachment(), site.ctx.progress
    for ends in _attachments(site, props):
        if not progress.get(step := f"attach {ends['volume']}") and not link.present(site, ends):
            link.tie(site, ends)
        progress[step] = True
        link.complete(site, ends)


def _attachments(site: Site, props: ServerProperties) -> Iterator[Ends]:
    for _, disk, boots in block_devices(props):
        if disk.volume_id and not boots:
            yield {
                "volume": site.last_id_of(kinds.VOLUME, disk.volume_id),
                "server": site.id,
                "device": f"/dev/{disk.device_name.removeprefix('/dev/')}"
                if disk.device_name
                else "",
                "delete_on_termination": "yes" if disk.delete_on_termination else "",
            }


def _mapping(site: Site, given: Mapping[str, Any]) -> Real:
    source = next((key for key in _SOURCES if given.get(key)), None)
    if source:
        kind = _SOURCES[source]
        disk: Real = {"source_type": kind.noun, "uuid": site.id_of(kind, given[source])}
        disk |= {"destination_type": "volume", "boot_index": 0, "delete_on_termination": False}
    else:
        disk = {"source_type": "blank", "destination_type": "local"}
        disk |= {"boot_index": -1, "delete_on_termination": True}
        disk["volume_size"] = given.get("swap_size") or given.get("ephemeral_size")
        disk["guest_format"] = "swap" if given.get("swap_size") else given.get("ephemeral_format")
    disk |= {key: given[key] for key in _PASSED_ON if given.get(key) not in (None, "")}
    return {key: value for key, value in disk.items() if value is not None}
