"""Types that are only a record on the local cloud, so that templates which have them can run."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from stoker.plugin import Context, Problem
from stoker.providers.local.model import records as model
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.edit import Edit
from stoker.providers.local.types import limits
from stoker.providers.local.types.recorded import Recorded
from stoker.providers.schemas import compute, networking, volumes


class _OnlyRecorded(Recorded[model.Note, Any]):
    kind = model.Note

    def make(self, edit: Edit, props: Any) -> model.Note:
        return edit.records.add(model.Note(**edit.own()))

    def configure(self, edit: Edit, record: model.Note, props: Any, old: Any) -> None:
        record.name, record.details = props.name or edit.ctx.physical_name, props.as_dict()

    def describe(self, ctx: Context, records: Records, record: model.Note) -> dict[str, Any]:
        return {**record.details, "id": record.id, "name": record.name}


class ServerGroup(_OnlyRecorded, compute.ServerGroup):
    """A record of a placement policy."""

    simulated = "it is a record, since all servers run on one machine"


class Flavor(_OnlyRecorded, compute.Flavor):
    """A record of a size of server."""

    readable = ("extra_specs", "tenants")
    simulated = "it is a record, since all servers have the same limits"


class VolumeType(_OnlyRecorded, volumes.VolumeType):
    """A record of a class of storage."""

    readable = ("name", "description", "metadata", "is_public", "projects")
    simulated = "it is a record, since every volume is a folder"


class SubnetPool(_OnlyRecorded, networking.SubnetPool):
    """Ranges from which subnets are cut."""

    readable = ("name", "prefixes", "tags")

    def configure(self, edit: Edit, record: model.Note, props: Any, old: Any) -> None:
        super().configure(edit, record, props, old)
        record.name = edit.name(props.name)

    def check(self, props: networking.SubnetPool.Properties) -> Iterator[Problem]:
        yield from super().check(props)
        unused = {
            "address_scope": limits.NO_EXTENSIONS,
            "default_quota": "it has no quotas",
            **dict.fromkeys(("tenant_id", "shared"), limits.OWN_PROJECT),
            "is_default": "a subnet names its pool",
        }
        yield from limits.ignored(props, unused)
