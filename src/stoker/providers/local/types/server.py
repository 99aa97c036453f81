"""OS::Nova::Server on the local cloud."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterable, Mapping
from typing import Any

from stoker.plugin import Context, Problem, Ready
from stoker.providers.local.boot import instance, script, user_data
from stoker.providers.local.disks import Disk
from stoker.providers.local.model import interfaces, views
from stoker.providers.local.model import records as model
from stoker.providers.local.model.edit import Edit
from stoker.providers.local.types import server_limits
from stoker.providers.local.types.recorded import Recorded, cloud_of
from stoker.providers.schemas import server as schema
from stoker.providers.schemas.agent import agent_settings
from stoker.providers.schemas.server import ServerProperties

_STOPPED = "the server is not running: it was killed, or the machine has restarted"


class Server(Recorded[model.Server, ServerProperties], schema.Server):
    """An isolated host on this machine, with its own processes, files and network.

    Whatever the image, it has the machine's /usr under a private writable layer.
    """

    kind = model.Server
    readable = ("name", "metadata", "tags", "key_name")

    def check(self, props: ServerProperties) -> Iterable[Problem]:
        yield from server_limits.ignored(props)
        yield from super().check(props)
        yield from server_limits.about_networks(props)
        yield from server_limits.about_user_data(props)

    def make(self, edit: Edit, props: ServerProperties) -> model.Server:
        hostname = instance.hostname_for(props.name or edit.ctx.physical_name)
        return edit.records.add(model.Server(**edit.own(), hostname=hostname))

    def configure(
        self,
        edit: Edit,
        record: model.Server,
        props: ServerProperties,
        old: ServerProperties | None,
    ) -> None:
        record.name = props.name or edit.ctx.physical_name
        record.details = {
            "image": {"id": props.image} if props.image else "",
            "flavor": {"id": props.flavor, "original_name": props.flavor},
            "key_name": props.key_name,
            "tags": props.tags or [],
            "metadata": {
                key: value if isinstance(value, str) else json.dumps(value)
                for key, value in props.metadata.items()
            },
            "OS-EXT-AZ:availability_zone": props.availability_zone or "nova",
        }
        interfaces.connect(edit, record, props.networks or (), props.security_groups)

    def create(self, ctx: Context, props: ServerProperties) -> Ready:
        text = schema.boot_text(ctx, props)
        if props.user_data_format == "SOFTWARE_CONFIG":
            agent_settings(ctx)
        if not self.record_once(ctx, props).attributes["show"]["pid"]:
            self._boot(ctx, props, text, fresh=True)
        return self.settle(ctx)

    def update(self, ctx: Context, props: ServerProperties, old: ServerProperties) -> Ready:
        rebuild = self.rebuilt_for(props, old)
        text = schema.boot_text(ctx, props) if rebuild else ""
        super().update(ctx, props, old)
        if rebuild:
            self._boot(ctx, props, text, fresh=True)
        else:
            records = cloud_of(ctx).ledger.read()
            meta_data = instance.meta_data(records, self.living(ctx, records), props)
            cloud_of(ctx).keeper.ask("seed", server=ctx.id, seed=_encoded(meta_data))
        return self.settle(ctx)

    def delete(self, ctx: Context, props: ServerProperties) -> Ready:
        super().delete(ctx, props)
        cloud = cloud_of(ctx)
        # The id may be that of another project's server, which stays.
        if ctx.id is not None and ctx.id not in cloud.ledger.read().by_id:
            Disk(cloud.state_dir, ctx.id).erase()
        return Ready()

    def release(self, ctx: Context, props: ServerProperties) -> Ready:
        with self.editing(ctx) as edit:
            if server := self.record(ctx, edit.records):
                interfaces.release(edit.records, server)
        cloud_of(ctx).keeper.sync()
        return Ready()

    def restore(self, ctx: Context, props: ServerProperties) -> Ready:
        return super().update(ctx, props, props)

    def suspend(self, ctx: Context, props: ServerProperties) -> Ready:
        self.living(ctx, cloud_of(ctx).ledger.read())
        cloud_of(ctx).keeper.ask("suspend", server=ctx.id)
        return self.settle(ctx)

    def resume(self, ctx: Context, props: ServerProperties) -> Ready:
        self.living(ctx, cloud_of(ctx).ledger.read())
        status = cloud_of(ctx).keeper.ask("resume", server=ctx.id)
        if not (status and status.get("pid")):
            ctx.stoker.note("the server had stopped, and boots again from its disk")
            self._boot(ctx, props, schema.boot_text(ctx, props), fresh=False)
        return self.settle(ctx)

    def log(self, ctx: Context, props: ServerProperties) -> str | None:
        server = self.record(ctx, cloud_of(ctx).ledger.read())
        return Disk(cloud_of(ctx).state_dir, server.id).log() if server else None

    def ports(self, records: model.Records, record: model.Server) -> list[str]:
        return [each["port"] for each in record.interfaces]

    def describe(
        self, ctx: Context, records: model.Records, record: model.Server
    ) -> dict[str, Any]:
        status = cloud_of(ctx).keeper.ask("status", id=record.id) or {}
        state = "SUSPENDED" if status.get("suspended") else "ACTIVE"
        fault = status.get("trouble") if status.get("pid") else _STOPPED
        if fault:
            state = "ERROR" if status.get("pid") else "SHUTOFF"
        show = views.server(records, record) | {"status": state, "pid": status.get("pid")}
        return show | ({"fault": {"message": fault}} if fault else {})

    def more_attributes(
        self, ctx: Context, records: model.Records, record: model.Server, show: Mapping[str, Any]
    ) -> Mapping[str, Any]:
        return {
            **schema.address_attributes(views.addresses(records, record)),
            "instance_name": show["OS-EXT-SRV-ATTR:instance_name"],
            "console_urls": {},
            "os_collect_config": ctx.metadata.get("os-collect-config", {}),
        }

    def _boot(self, ctx: Context, props: ServerProperties, text: str, *, fresh: bool) -> None:
        cloud = cloud_of(ctx)
        records = cloud.ledger.read()
        server = self.living(ctx, records)
        read = user_data.read(text)
        if fresh:
            # Nothing tells whether `check` knew the text, so its warnings are repeated here.
            for warning in server_limits.warnings(props, read, text):
                ctx.stoker.note(warning)
            cloud.keeper.ask("stop", server=server.id)
            Disk(cloud.state_dir, server.id).erase()
        files = list(instance.system_files(records, server, props))
        agent = agent_settings(ctx) if props.user_data_format == "SOFTWARE_CONFIG" else None
        seed = script.seed(server.hostname, files, read, agent)
        seed |= instance.meta_data(records, server, props)
        cloud.keeper.ask("boot", start=True, server=server.id, seed=_encoded(seed))


def _encoded(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: base64.b64encode(content).decode() for name, content in files.items()}
