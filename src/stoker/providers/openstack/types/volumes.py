"""Cinder's volumes and volume types."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any, ClassVar

from stoker.plugin import Failure, Gone, Observed, Problem, Ready, Snapshot
from stoker.providers.openstack import kinds
from stoker.providers.openstack.fields import Apart, Field, Pairs, Ref
from stoker.providers.openstack.kinds import Kind, Real
from stoker.providers.openstack.refusals import PATIENCE, Busy
from stoker.providers.openstack.rest import Rest, Values
from stoker.providers.openstack.setting import Setting
from stoker.providers.openstack.site import Site, action
from stoker.providers.openstack.statuses import Statuses
from stoker.providers.openstack.types import restores, snapshots
from stoker.providers.openstack.types.access import Access
from stoker.providers.schemas import volumes as schema

_HELD = ("in-use", "reserved", "attaching", "detaching")


class Volume(Rest, schema.Volume):
    """A disk that outlives its servers."""

    kind = kinds.VOLUME
    statuses = Statuses(
        serving=("available", "in-use", "reserved"),  # a shelved server's stay reserved
        pending=(
            *("creating", "downloading", "managing", "attaching", "detaching", "extending"),
            *("retyping", "maintenance", "uploading", "backing-up", "restoring-backup"),
            *("reverting", "deleting", "unmanaging", "error_managing_deleting"),
        ),
        degraded={
            "awaiting-transfer": "it is offered to another project",
            "error_backing-up": "its data is whole",
        },
        failed={"error_extending": "it has its data, at the old size"},
        broken=("error", "error_deleting", "error_restoring", "error_managing", "error_unmanaging"),
        gone=("deleted",),
    )
    fields: ClassVar = {
        "snapshot_id": Ref(of=kinds.SNAPSHOT),
        "backup_id": Ref(of=kinds.BACKUP, readable=False),
        "source_volid": Ref(of=kinds.VOLUME),
        "image": Ref("imageRef", of=kinds.IMAGE),
        "volume_type": Ref(of=kinds.VOLUME_TYPE, readable=False),
        "metadata": Pairs("metadata"),
        **dict.fromkeys(("scheduler_hints", "read_only", "multiattach"), Apart()),
    }

    def check(self, props: schema.Volume.Properties) -> Iterator[Problem]:
        if props.has("multiattach"):
            hint = "use a volume_type that allows it"
            yield Problem(
                "multiattach", '"multiattach" has no effect in Cinder', hint, warning=True
            )
        yield from super().check(props)

    def body(self, site: Site, props: schema.Volume.Properties, names: Collection[str]) -> Values:
        if site.id:
            sent = {"name", "description"} if props.name else {"description"}  # it keeps its name
            return super().body(site, props, sent & set(names))
        backup = site.ctx.restore_from.id if site.ctx.restore_from else props.backup_id
        sources = ("image", "snapshot_id", "source_volid", "backup_id") if backup else ()
        body = super().body(site, props, [name for name in names if name not in sources])
        if backup:
            site.ctx.data["from backup"] = True
            found = site.resolve(kinds.BACKUP, backup)
            body |= {"backup_id": found["id"], "size": props.size or found["size"]}
        return body

    def post(self, site: Site, props: Any, body: Values) -> Real:
        hints = (
            {"OS-SCH-HNT:scheduler_hints": props.scheduler_hints} if props.scheduler_hints else {}
        )
        made: Real = site.send("POST", self.kind, json={"volume": body, **hints})["volume"]
        return made

    def finish(self, site: Site, props: schema.Volume.Properties, real: Real, old: Any) -> None:
        if old:
            restores.fill_volume(site, real, props, old)
        super().finish(site, props, real, old)
        if site.ctx.progress.get("restored"):  # which has brought the backup's metadata too
            self.fields["metadata"].apply(site, self.kind, real, props.metadata, None)
        if old and props.size and props.size != old.size and props.size != real["size"]:
            if props.size < real["size"]:
                raise Failure(f"Shrinking volume is not supported: it has {real['size']} GB")
            failed = f"Cinder could not extend the volume to {props.size} GB"
            self.act_once(site, "os-extend", {"new_size": props.size}, again=failed)
        if old and props.volume_type and props.volume_type != old.volume_type:
            desired = site.resolve(kinds.VOLUME_TYPE, props.volume_type)
            if real["volume_type"] not in (desired["name"], desired["id"]):
                retype = {"new_type": desired["id"], "migration_policy": "never"}
                failed = f"Cinder could not give the volume the type {desired['name']} in place"
                self.act_once(site, "os-retype", retype, again=failed)
        if bool(props.read_only) != _is_read_only(real) and (
            props.read_only or (old and old.read_only)
        ):
            flag = {"os-update_readonly_flag": {"readonly": bool(props.read_only)}}
            site.send("POST", self.kind, site.id, "action", json=flag)

    def properties(self, site: Site, props: schema.Volume.Properties, real: Real) -> Values:
        seen = super().properties(site, props, real)
        if props.volume_type and real["volume_type"] != props.volume_type:
            named = site.get(
                kinds.VOLUME_TYPE, site.last_id_of(kinds.VOLUME_TYPE, props.volume_type)
            )
            if named and real["volume_type"] not in (named["name"], named["id"]):
                seen["volume_type"] = real["volume_type"]
        return seen | {"read_only": _is_read_only(real)}

    def listed(self, site: Site, props: schema.Volume.Properties, kind: Kind) -> list[Real]:
        """A copy that someone makes of this volume may have its name and its description."""
        restored = site.ctx.restore_from or site.ctx.data.get("from backup") or props.backup_id
        copies = restored or props.snapshot_id or props.source_volid or props.image
        found = super().listed(site, props, kind)
        return found if copies else [each for each in found if not _is_copy(each)]

    def more_attributes(self, site: Site, real: Real) -> Values:
        return schema.older_attributes(real)

    def erase(self, site: Site, props: Any) -> None:
        real = None if site.ctx.progress.get("erased") else self.fetch(site, props)
        if real and real["status"] in _HELD:
            servers = ", ".join(str(each["server_id"]) for each in real["attachments"])
            raise Busy(f"Volume in use by {servers or 'a server'}", 1, PATIENCE)
        if real and self.is_busy(real):
            raise Busy("waiting for the volume")
        super().erase(site, props)

    @action
    def snapshot(self, site: Site, props: Any, snapshot: Snapshot) -> Ready | Gone:
        return snapshots.save_volume(site, site.id, snapshot)

    @action
    def verify_snapshot(self, site: Site, props: Any, snapshot: Snapshot) -> Ready:
        return snapshots.verify(site, kinds.BACKUP, snapshot)

    @action
    def delete_snapshot(self, site: Site, props: Any, snapshot: Snapshot) -> Ready:
        return snapshots.delete(site, kinds.BACKUP, snapshot)


def _is_copy(real: Real) -> bool:
    restored = "src_backup_id" in real["metadata"] or real["status"] == "restoring-backup"
    return bool(restored or real.get("snapshot_id") or real.get("source_volid"))


def _is_read_only(real: Real) -> bool:
    return str(real["metadata"].get("readonly")).lower() == "true"


class VolumeType(Rest, schema.VolumeType):
    """A class of storage."""

    kind = kinds.VOLUME_TYPE
    fields: ClassVar = {
        "metadata": Pairs("extra_specs", path="extra_specs", text=str),
        "is_public": Field(),
        "projects": Access(
            of=kinds.VOLUME_TYPE,
            public="is_public",
            listing="os-volume-type-access",
            verbs=("addProjectAccess", "removeProjectAccess"),
            word="project",
        ),
    }

    def post(self, site: Site, props: Any, body: Values) -> Real:
        body["os-volume-type-access:is_public"] = body.pop("is_public")
        return super().post(site, props, body)


class EncryptedVolumeType(Setting, schema.EncryptedVolumeType):
    """Has the volumes of a type encrypted. Its id is that type's."""

    on = "volume_type", kinds.VOLUME_TYPE
    _settings = ("provider", "control_location", "cipher", "key_size")

    def id_for(self, site: Site, owner: Real) -> str:
        if site.ask(kinds.VOLUME_TYPE, owner["id"], "encryption"):
            raise Failure("the volume type is encrypted already, and not by this resource")
        return str(owner["id"])

    def write(self, site: Site, owner: Real, desired: Values, old: Values) -> None:
        at = kinds.VOLUME_TYPE, owner["id"], "encryption"
        real, wanted = site.ask(*at), {name: desired.get(name) for name in self._settings}
        if real and not desired:
            site.send("DELETE", *at, real["encryption_id"])
        elif real and any(real[name] != value for name, value in wanted.items()):
            site.send("PUT", *at, real["encryption_id"], json={"encryption": wanted})
        elif desired and not real:
            site.send("POST", *at, json={"encryption": wanted})

    def read(self, site: Site, owner: Real, desired: Values) -> Observed:
        real = site.ask(kinds.VOLUME_TYPE, owner["id"], "encryption")
        return Observed({"show": real}, {n: real.get(n) for n in self._settings if n in desired})
