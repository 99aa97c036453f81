"""OS::Nova::Server on the local cloud."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from stoker.plugin import Context, Failure, Gone, NotReady, Observed, Problem, Ready, Snapshot
from stoker.providers.local import requirements
from stoker.providers.local.boot import instance
from stoker.providers.local.disks import Disk
from stoker.providers.local.model import images, interfaces, views
from stoker.providers.local.model import records as model
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.edit import Edit
from stoker.providers.local.types import booting, member, server_disks, server_limits, snapshots
from stoker.providers.local.types.booting import Cause
from stoker.providers.local.types.recorded import Recorded, cloud_of
from stoker.providers.schemas import server as schema
from stoker.providers.schemas.agent import agent_settings
from stoker.providers.schemas.server import ServerProperties

_STOPPED = "the server is not running: it was switched off or killed, or the machine has restarted"
_BOOT_SECONDS = 60
_SHUTDOWN_SECONDS = 100
"""A little more than systemd gives a service to stop."""


class Server(Recorded[model.Server, ServerProperties], schema.Server):
    """An isolated host on this machine, with its own processes, files and network.

    It boots its image if that is registered, and is otherwise a sandbox over the machine's /usr.
    """

    kind = model.Server
    has_disk = True
    readable = ("name", "metadata", "tags", "key_name")

    def check(self, props: ServerProperties) -> Iterable[Problem]:
        yield from server_limits.ignored(props)
        yield from super().check(props)
        yield from server_limits.about_networks(props)
        yield from server_limits.about_disks(props)
        yield from server_limits.about_the_image(props)

    def deletes_data(self, props: ServerProperties) -> bool:
        """A volume that Nova would make is its own disk here, and no other goes with it."""
        return not props.image and server_disks.own_image(props) is not None

    def deleted_with(self, props: ServerProperties) -> list[str]:
        return []

    def make(self, edit: Edit, props: ServerProperties) -> model.Server:
        hostname = instance.hostname_for(props.name or edit.ctx.physical_name)
        server = model.Server(**edit.own(), hostname=hostname, name=hostname)
        server_disks.choose_image(edit, edit.records.add(server), props)
        if edit.ctx.data.get("maps_volumes"):
            server_disks.attach_volumes(edit, server, props)
        _require_support(edit, server)
        return server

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
        if old is not None and self._must_rebuild(edit.ctx, props, old):
            volume = images.root_volume(edit.records, record.id)
            if volume and images.under(edit.records, volume):
                raise Failure(
                    "a server that boots from a volume is not rebuilt: set the policy to REPLACE"
                )
            server_disks.choose_image(edit, record, props)
            _require_support(edit, record)
            # Nothing is left to refuse it. From here on, even a rollback must rebuild.
            Disk(cloud_of(edit.ctx).state_dir, record.id).set_origin({})

    def create(self, ctx: Context, props: ServerProperties) -> Ready:
        schema.boot_text(ctx, props)  # which may refuse it
        if props.user_data_format == "SOFTWARE_CONFIG":
            agent_settings(ctx)
        if any(server_disks.mapped_volumes(props)) and "maps_volumes" not in ctx.data:
            outdated = cloud_of(ctx).keeper.outdated()
            ctx.data["maps_volumes"] = not outdated
            if outdated:
                ctx.stoker.note(f"its block devices have no effect, since {outdated}")
        if not self.record_once(ctx, props).attributes["show"]["pid"]:
            self._boot(ctx, props, Cause.NEW_DISK)
        return self.settle(ctx)

    def observe(self, ctx: Context, props: ServerProperties) -> Observed | Gone:
        seen = super().observe(ctx, props)
        if isinstance(seen, Gone):
            return seen
        show, records = seen.attributes["show"], cloud_of(ctx).ledger.read()
        if not show["pid"]:
            return replace(seen, stopped=_STOPPED)
        status = cloud_of(ctx).keeper.ask("status", id=ctx.id) or {}
        failures = status.get("boot_failures")
        if (seen.error or failures) and member.is_serving(ctx, records, self.living(ctx, records)):
            return replace(seen, error=None, degraded=seen.error or status.get("no_way_out"))
        if seen.error:
            return seen
        if not failures:
            return replace(seen, degraded=status.get("no_way_out"))
        report = booting.failure_report(ctx, props, records, failures)
        # Only its user data and deployments bring a sandbox's services back.
        lost = (
            status["again"]
            and status["step_failed"]
            and not images.booted_by(records, ctx.id or "")
        )
        return replace(seen, degraded=report, error=report.partition("\n")[0] if lost else None)

    def update(
        self, ctx: Context, props: ServerProperties, old: ServerProperties
    ) -> Ready | NotReady:
        if ctx.restore_from:
            return self._restore_disk(ctx, props, old)
        if props == old and ctx.data.get("starting"):  # a failed start is being tried again
            return self.resume(ctx, props)
        if rebuild := self._must_rebuild(ctx, props, old):
            schema.boot_text(ctx, props)  # which may refuse it
        super().update(ctx, props, old)
        if rebuild:
            self._boot(ctx, props, Cause.NEW_DISK)
        else:
            records = cloud_of(ctx).ledger.read()
            seed = instance.seed(records, self.living(ctx, records), props)
            cloud_of(ctx).keeper.ask("seed", server=ctx.id, seed=booting.encoded(seed))
        return self.settle(ctx)

    def delete(self, ctx: Context, props: ServerProperties) -> Ready:
        super().delete(ctx, props)
        cloud = cloud_of(ctx)
        # The id may be that of another project's server, which stays.
        if ctx.id is not None and ctx.id not in cloud.ledger.read().by_id:
            Disk(cloud.state_dir, ctx.id).erase()
        return Ready()

    def release(self, ctx: Context, props: ServerProperties) -> Ready | NotReady:
        """Two servers must never write to one root volume, so this one stops first."""
        boots_from_a_volume = images.root_volume(cloud_of(ctx).ledger.read(), ctx.id or "")
        if boots_from_a_volume and (stopping := self._shut_down(ctx)):
            return stopping
        with self.editing(ctx) as edit:
            if server := self.record(ctx, edit.records):
                interfaces.release(edit.records, server)
                server_disks.detach_volumes(edit, server)
        cloud_of(ctx).keeper.sync()
        return Ready()

    def restore(self, ctx: Context, props: ServerProperties) -> Ready | NotReady:
        if ctx.data.get("maps_volumes"):
            with self.editing(ctx) as edit:
                server_disks.attach_volumes(edit, self.living(ctx, edit.records), props)
        restored = super().update(ctx, props, props)
        stopped_by_release = images.root_volume(cloud_of(ctx).ledger.read(), ctx.id or "")
        return self.resume(ctx, props) if stopped_by_release else restored

    def suspend(self, ctx: Context, props: ServerProperties) -> Ready:
        self.living(ctx, cloud_of(ctx).ledger.read())
        cloud_of(ctx).keeper.ask("suspend", server=ctx.id)
        return self.settle(ctx)

    def resume(self, ctx: Context, props: ServerProperties) -> Ready | NotReady:
        self.living(ctx, cloud_of(ctx).ledger.read())
        if "booted_at" not in ctx.progress:
            status = cloud_of(ctx).keeper.ask("resume", server=ctx.id)
            if status and status.get("pid"):
                ctx.data.pop("starting", None)
                return self.settle(ctx)
            ctx.stoker.note("the server had stopped, and boots again from its disk")
        return self._boot_again(ctx, props, Cause.STOPPED)

    def restart(self, ctx: Context, props: ServerProperties) -> Ready | NotReady:
        self.living(ctx, cloud_of(ctx).ledger.read())
        ctx.data["starting"] = True
        stopping = None if "booted_at" in ctx.progress else self._shut_down(ctx)
        return stopping or self._boot_again(ctx, props, Cause.RESTART)

    def repair(self, ctx: Context, props: ServerProperties) -> Ready | NotReady:
        """Set up its network again and, if its boot has failed, boot it again from its disk."""
        if "reboots" not in ctx.progress:
            self.settle(ctx)
            ctx.progress["reboots"] = self._fault(ctx, props) is not None
        if ctx.progress["reboots"]:
            stopping = None if "booted_at" in ctx.progress else self._shut_down(ctx)
            answer = stopping or self._boot_again(ctx, props, Cause.STOPPED)
            if isinstance(answer, NotReady):
                return answer
        if fault := self._fault(ctx, props):
            raise Failure(fault)
        return self.settle(ctx)

    def snapshot(self, ctx: Context, props: ServerProperties, snapshot: Snapshot) -> Ready | Gone:
        return snapshots.save(ctx, self.record(ctx, cloud_of(ctx).ledger.read()), snapshot)

    def verify_snapshot(
        self, ctx: Context, props: ServerProperties, snapshot: Snapshot
    ) -> Ready | Gone:
        return snapshots.verify(ctx, snapshot)

    def delete_snapshot(self, ctx: Context, props: ServerProperties, snapshot: Snapshot) -> Ready:
        return snapshots.delete(ctx, snapshot)

    def log(self, ctx: Context, props: ServerProperties) -> str | None:
        server = self.record(ctx, cloud_of(ctx).ledger.read())
        return Disk(cloud_of(ctx).state_dir, server.id).log() if server else None

    def ports(self, records: Records, record: model.Server) -> list[str]:
        return [each["port"] for each in record.interfaces]

    def describe(self, ctx: Context, records: Records, record: model.Server) -> dict[str, Any]:
        status = cloud_of(ctx).keeper.ask("status", id=record.id) or {}
        state = "SUSPENDED" if status.get("suspended") else "ACTIVE"
        fault = status.get("pid") and status.get("trouble")
        state = "ERROR" if fault else state if status.get("pid") else "SHUTOFF"
        show = views.server(records, record) | {"status": state, "pid": status.get("pid")}
        return show | ({"fault": {"message": fault}} if fault else {})

    def more_attributes(
        self, ctx: Context, records: Records, record: model.Server, show: Mapping[str, Any]
    ) -> Mapping[str, Any]:
        return {
            **schema.address_attributes(views.addresses(records, record)),
            "instance_name": show["OS-EXT-SRV-ATTR:instance_name"],
            "console_urls": {},
            "os_collect_config": ctx.metadata.get("os-collect-config", {}),
        }

    def _fault(self, ctx: Context, props: ServerProperties) -> str | None:
        seen = self.observe(ctx, props)
        return (seen.error or seen.stopped) if isinstance(seen, Observed) else "it is gone"

    def _restore_disk(
        self, ctx: Context, props: ServerProperties, old: ServerProperties
    ) -> Ready | NotReady:
        if "booted_at" not in ctx.progress:
            schema.boot_text(ctx, props)  # which may refuse it
            records = cloud_of(ctx).ledger.read()
            server = self.living(ctx, records)
            if saved := server_disks.saved_source(ctx, records, props):
                snapshots.fill(ctx, server, saved)
            Disk(cloud_of(ctx).state_dir, server.id).set_origin(booting.origin(props))
            super().update(ctx, props, old)
        return self._boot_again(ctx, props, Cause.RESTART)

    def _must_rebuild(self, ctx: Context, props: ServerProperties, old: ServerProperties) -> bool:
        """Not if its disk is made from these already, as when a refused rebuild is undone."""
        if not (changed := self.rebuilt_for(props, old)):
            return False
        disk = Disk(cloud_of(ctx).state_dir, self.living(ctx, cloud_of(ctx).ledger.read()).id)
        if (made_from := disk.origin()) is None:
            disk.set_origin(made_from := booting.origin(old))
        return any(made_from.get(name) != booting.origin(props)[name] for name in changed)

    def _boot(self, ctx: Context, props: ServerProperties, cause: Cause) -> None:
        booting.boot(ctx, props, self.living(ctx, cloud_of(ctx).ledger.read()), cause)

    def _boot_again(self, ctx: Context, props: ServerProperties, cause: Cause) -> Ready | NotReady:
        """Wait for the boot's end, but not for ever: user data may never end."""
        if "booted_at" not in ctx.progress:
            ctx.data["starting"] = True
            self._boot(ctx, props, cause)
            ctx.progress["booted_at"] = ctx.elapsed
        keeper = cloud_of(ctx).keeper
        status = keeper.ask("status", id=ctx.id) or {}
        if not status.get("pid"):
            raise Failure("it stopped again while it booted; see `stoker logs`")
        if status.get("booting") and ctx.elapsed < ctx.progress["booted_at"] + _BOOT_SECONDS:
            return NotReady(0.2, "waiting for its boot to end")
        if "version" in status:  # a report that came during this action was not looked into
            keeper.ask("report", server=ctx.id)
        ctx.data.pop("starting", None)
        return self.settle(ctx)

    def _shut_down(self, ctx: Context) -> NotReady | None:
        """In good order if it will, and otherwise by force."""
        keeper = cloud_of(ctx).keeper
        status = keeper.ask("resume", server=ctx.id) or {}
        if status.get("pid") and "version" in status and ctx.elapsed < _SHUTDOWN_SECONDS:
            keeper.ask("shut_down", server=ctx.id)
            return NotReady(0.2, "waiting for it to shut down")
        keeper.ask("stop", server=ctx.id)
        return None


def _require_support(edit: Edit, server: model.Server) -> None:
    """Refuse before anything is made or erased."""
    cloud = cloud_of(edit.ctx)
    egress = cloud.settings.options.get("local_egress")
    if egress and (lacking := requirements.advice_on(requirements.egress())):
        raise Failure(lacking)
    if images.booted_by(edit.records, server.id):
        if outdated := cloud.keeper.outdated():
            raise Failure(f"it cannot boot a real image, since {outdated}")
        if lacking := requirements.advice_on([requirements.user_ids()]):
            raise Failure(lacking)
    elif egress and (outdated := cloud.keeper.outdated()):
        edit.notes.append(f"it has no way out, since {outdated}")
