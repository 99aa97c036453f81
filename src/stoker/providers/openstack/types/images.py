"""OS::Glance::WebImage."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from stoker.plugin import Failure, Ready
from stoker.providers.openstack import kinds
from stoker.providers.openstack.fields import UNREAD, Apart, Field, Spread, Tags
from stoker.providers.openstack.kinds import Kind, Real
from stoker.providers.openstack.refusals import PATIENCE, Busy
from stoker.providers.openstack.rest import Rest, values_of
from stoker.providers.openstack.site import Site, action
from stoker.providers.openstack.statuses import Reading, State, Statuses
from stoker.providers.schemas import images as schema

_PATCH = {"Content-Type": "application/openstack-images-v2.1-json-patch"}
_REMOVABLE = ("architecture", "kernel_id", "os_distro", "os_version", "ramdisk_id")


@dataclass(frozen=True)
class _Extra(Spread):
    def write(self, site: Site, name: str, value: Any) -> Mapping[str, Any]:
        return {str(key): str(item) for key, item in value.items()}

    def read(self, site: Site, name: str, real: Real, desired: Any) -> Any:
        return {k: v if real.get(k) == str(v) else real.get(k) for k, v in desired.items()}


@dataclass(frozen=True)
class _Tags(Tags):
    """Glance takes them one by one."""

    def apply(self, site: Site, kind: Kind, real: Real, desired: Any, old: Any) -> None:
        present, wanted = set(real["tags"]), set(map(str, desired or ()))
        for tag in wanted - present:
            site.send("PUT", kind, site.id, "tags", tag)
        for tag in present & set(map(str, old or ())) - wanted:
            site.remove(kind, site.id, "tags", tag)


@dataclass(frozen=True)
class _Active(Apart):
    def read(self, site: Site, name: str, real: Real, desired: Any) -> Any:
        return {"active": True, "deactivated": False}.get(real["status"], UNREAD)

    def apply(self, site: Site, kind: Kind, real: Real, desired: Any, old: Any) -> None:
        if desired != (real["status"] == "active"):
            site.send("POST", kind, site.id, "actions", "reactivate" if desired else "deactivate")


@dataclass(frozen=True)
class _Members(Apart):
    def read(self, site: Site, name: str, real: Real, desired: Any) -> Any:
        present = self._present(site, real)
        return [each for each in desired if each in present]

    def apply(self, site: Site, kind: Kind, real: Real, desired: Any, old: Any) -> None:
        present, wanted = self._present(site, real), set(desired or ())
        for member in wanted - present:
            site.send("POST", kind, site.id, "members", json={"member": member})
        for member in present & set(old or ()) - wanted:
            site.remove(kind, site.id, "members", member)

    def _present(self, site: Site, real: Real) -> set[str]:
        if real["visibility"] != "shared":
            return set()
        return {each["member_id"] for each in site.ask(kinds.IMAGE, site.id, "members")["members"]}


class WebImage(Rest, schema.WebImage):
    """An image that Glance downloads from a URL."""

    kind, marked = kinds.OWN_IMAGE, "stoker_token"
    statuses = Statuses(
        serving=("active", "deactivated"),
        pending=("saving", "uploading", "importing"),
        broken={"queued": "it has no data", "killed": "its data could not be stored"},
        gone=("deleted", "pending_delete"),
    )
    fields: ClassVar = {
        "location": Apart(),
        "extra_properties": _Extra(),
        "tags": _Tags(),
        "members": _Members(),
        "active": _Active(),
        **dict.fromkeys(_REMOVABLE, Field(unset=None)),
    }

    def reading(self, real: Real) -> Reading:
        if real.get("status") == "queued" and real.get("os_glance_importing_to_stores"):
            return Reading(State.PENDING, "the image is being downloaded")
        return super().reading(real)

    def settled(self, site: Site, props: Any, real: Real | None = None) -> Real:
        """One that has no data is given it. A download that fails leaves it as it was."""
        real = self.idle(site, props, real)
        if real["status"] != "queued":
            return super().settled(site, props, real)
        if not site.ctx.progress.get("imported"):
            method = {"name": "web-download", "uri": props.location}
            site.send("POST", self.kind, site.id, "import", json={"method": method})
            site.ctx.progress["imported"] = True
        elif real.get("os_glance_failed_import") or not real.get("os_glance_import_task"):
            raise Failure("Glance could not download the image from its location")
        raise Busy("waiting for Glance to start the download", patience=PATIENCE)

    def put(self, site: Site, props: Any, real: Real, changed: Collection[str], old: Any) -> None:
        dropped = dict.fromkeys(values_of(old).get("extra_properties", ()))
        dropped = {k: v for k, v in dropped.items() if k not in props.extra_properties}
        steps = [
            {"op": "remove", "path": _pointer(key)}
            if value is None
            else {"op": "add", "path": _pointer(key), "value": value}
            for key, value in (dropped | self.body(site, props, changed)).items()
            if value is not None or key in real
        ]
        if steps:
            site.exchange("PATCH", self.kind, site.id, json=steps, headers=_PATCH)

    @action
    def repair(self, site: Site, props: Any) -> Ready:
        return self.ready(site, props)


def _pointer(key: str) -> str:
    return "/" + key.replace("~", "~0").replace("/", "~1")
