"""OS::Nova::Server."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Collection, Iterable
from typing import Any, ClassVar

from stoker.plugin import Context, Failure, Gone, Observed, Problem, Ready, Snapshot
from stoker.providers.openstack import kinds
from stoker.providers.openstack.fields import Pairs, Tags
from stoker.providers.openstack.kinds import Real
from stoker.providers.openstack.refusals import Busy, Refusal
from stoker.providers.openstack.rest import Rest, Values, values_of
from stoker.providers.openstack.site import Site, action, unless_gone
from stoker.providers.openstack.statuses import Reading, State, Statuses
from stoker.providers.openstack.types import (
    addresses,
    boot_requests,
    disks,
    interfaces,
    restores,
    snapshots,
)
from stoker.providers.schemas import server as schema
from stoker.providers.schemas.agent import agent_settings
from stoker.providers.schemas.server import ServerProperties

_WAKING = {
    "SHUTOFF": "os-start",
    "SUSPENDED": "resume",
    "PAUSED": "unpause",
    "SHELVED": "unshelve",
    "SHELVED_OFFLOADED": "unshelve",
    "SOFT_DELETED": "restore",
}
_LOST_HOSTS = {
    "DOWN": "the server's host is down",
    "UNKNOWN": "the server's host has stopped reporting to Nova",
}
"""By `host_status`, which Nova's default policy shows only to admins."""
_DEAD_GUESTS = {0: "its host does not have it", 6: "it has crashed"}
"""By `power_state`."""
_CONSOLES = {"novnc": "vnc", "spice-html5": "spice", "serial": "serial", "webmks": "mks"}
_LOG_LINES = 10_000
_PORT = "port:"
"""Comes before the id of a twin that is only one of a server's ports."""


class Server(Rest, schema.Server):
    """A server, with its network interfaces and what it runs at first boot."""

    kind, has_parts, longest_name = kinds.SERVER, True, 53
    statuses = Statuses(
        serving=("ACTIVE",),
        pending=(
            *("BUILD", "REBUILD", "REBOOT", "HARD_REBOOT", "PASSWORD", "MIGRATING"),
            *("RESIZE", "VERIFY_RESIZE", "REVERT_RESIZE"),
        ),
        degraded={"RESCUE": "someone has booted it from a rescue image"},
        stopped=tuple(_WAKING),
        broken=("ERROR",),
        gone=("DELETED",),
        unknown={"UNKNOWN": "Nova cannot reach its cell"},
    )
    fields: ClassVar = {"metadata": Pairs("metadata"), "tags": Tags()}

    def check(self, props: ServerProperties) -> Iterable[Problem]:
        yield from boot_requests.unused(props)
        yield from super().check(props)

    def replacement_refusal(
        self, props: ServerProperties, old: ServerProperties, *, deleted_first: bool
    ) -> str | None:
        return disks.replacement_refusal(props, old, deleted_first=deleted_first)

    def body(self, site: Site, props: ServerProperties, names: Collection[str]) -> Values:
        if site.id:
            return super().body(site, props, {"name"} & set(names))
        return super().body(site, props, ("name", "metadata")) | boot_requests.request(site, props)

    def post(self, site: Site, props: ServerProperties, body: Values) -> Real:
        return boot_requests.post(site, props, body)

    def finish(self, site: Site, props: ServerProperties, real: Real, old: Any) -> None:
        values = values_of(props)
        if old is None or values.get("networks") != values_of(old).get("networks"):
            addresses.give_in_full(site)
            interfaces.connect(site, values)
        super().finish(site, props, real, old)
        if old is not None:
            self._resize(site, props, old)
            self._rebuild(site, props, old)
            restores.require_rebuilt(site, real)
            if props.admin_pass and props.admin_pass != old.admin_pass:
                self.act_once(site, "changePassword", {"adminPass": props.admin_pass})

    def ready(self, site: Site, props: Any, real: Real | None = None) -> Ready:
        attributes = dict(super().ready(site, props, real).attributes)
        # Nova logs a fault for each kind of console that it is asked for and lacks.
        desired = site.ctx.stoker.is_read("console_urls")
        return Ready(attributes | {"console_urls": self._consoles(site) if desired else {}})

    def seen(self, site: Site, props: Any, real: Real) -> Observed:
        seen = super().seen(site, props, real)
        if "console_urls" not in site.ctx.unfetched:
            return seen
        attributes = {**seen.attributes, "console_urls": self._consoles(site)}
        return dataclasses.replace(seen, attributes=attributes)

    def is_busy(self, real: Real) -> bool:
        """A resize waits for its confirmation, which may be the action's own to give."""
        awaits = real.get("status") == "VERIFY_RESIZE" and not real.get("OS-EXT-STS:task_state")
        return super().is_busy(real) and not awaits

    def reading(self, real: Real) -> Reading:
        state, reason = super().reading(real)
        if (task := real.get("OS-EXT-STS:task_state")) and state not in (State.GONE, State.UNKNOWN):
            return Reading(State.PENDING, f"the server is {real['status']}, with the task {task}")
        said = state is State.BROKEN and (real.get("fault") or {}).get("message")
        return Reading(state, f"{reason}: {said}" if said else reason)

    def diagnose(self, site: Site, props: Any, real: Real) -> Reading:
        """Nova's status is the last that the host gave, and a lost host can carry out nothing."""
        reading = self.reading(real)
        if reading.state is State.UNKNOWN:
            return reading
        if lost := _LOST_HOSTS.get(real.get("host_status", "")):
            return Reading(State.DEGRADED, f"{lost}, and the server was last {real['status']}")
        dead = _DEAD_GUESTS.get(real.get("OS-EXT-STS:power_state", 1))
        if dead and reading.state is State.SERVING:
            return Reading(State.DEGRADED, f"the server is ACTIVE, but {dead}")
        return reading

    def properties(self, site: Site, props: ServerProperties, real: Real) -> Values:
        everything, values = super().properties(site, props, real), values_of(props)
        seen: Values = {
            name: everything[name] for name in ("name", "metadata", "tags") if name in everything
        }
        if "flavor" in values:
            name = real["flavor"].get("original_name")
            seen["flavor"] = (
                props.flavor if boot_requests.has_flavor(site, props.flavor, name) else name
            )
        if "image" in values and real["image"]:
            seen["image"] = site.spelling(kinds.IMAGE, real["image"]["id"], [props.image])
        if "networks" in values:
            attached = interfaces.ports_of(site)
            seen["networks"] = interfaces.still_plugged(site, values["networks"], attached)
        return seen

    def more_attributes(self, site: Site, real: Real) -> Values:
        return {
            **schema.address_attributes(addresses.of_server(site, real)),
            "instance_name": real.get("OS-EXT-SRV-ATTR:instance_name"),
            "os_collect_config": site.ctx.metadata.get("os-collect-config", {}),
            "show": {key: value for key, value in real.items() if "user_data" not in key},
        }

    def find_twins(self, ctx: Context, props: Any) -> list[str]:
        ports = [_PORT + each for each in interfaces.strays(Site(ctx))]
        return [*super().find_twins(ctx, props), *ports]

    def erase(self, site: Site, props: Any) -> None:
        if site.id.startswith(_PORT):
            site.remove(kinds.PORT, site.id.removeprefix(_PORT))
            return
        real = self.fetch(site, props) if site.ctx.progress.get("erased") else None
        if real and real["status"] == "SOFT_DELETED":  # which holds on to its ports
            with unless_gone():
                self.act_once(site, "forceDelete", None)
        if site.id and any(self.deleted_with(props)) and not real:
            mapped = (self.fetch(site, props) or {}).get("os-extended-volumes:volumes_attached", ())
            doomed = [each["id"] for each in mapped if each["delete_on_termination"]]
            snapshots.require_nothing_unsaved(site, doomed)
        if site.id:
            super().erase(site, props)
        restores.drop_unused_root(site)
        interfaces.drop(site, lambda plug: True)
        interfaces.sweep(site)

    def take_over(self, site: Site, props: ServerProperties, real: Real, given: Values) -> Values:
        addresses.give_in_full(site)
        interfaces.take_over(site, values_of(props), given)
        boot_requests.remember(site, props, real)
        if props.user_data_format == "SOFTWARE_CONFIG":
            agent_settings(site.ctx)
        return {}

    @action
    def release(self, site: Site, props: ServerProperties) -> Ready:
        real = self.fetch(site, props)
        if real and (reading := self.reading(real)).state is State.UNKNOWN:
            raise Busy(reading.reason)
        if site.ctx.progress.get("erased") or (real and real["status"] == "ERROR"):
            if not site.ctx.progress.get("erased") and any(self.deleted_with(props)):
                hint = "set delete_on_termination to false in Nova, and delete the server yourself"
                raise Failure(f"it is in ERROR, and deleting it would delete its volume: {hint}")
            if site.ctx.stoker.deletion_policy_of(site.id) == "Snapshot":
                raise Failure(
                    "it is in ERROR, so it cannot be saved, and only a delete frees its ports"
                )
            self.erase(site, props)  # Nova unplugs nothing from a broken server
        elif real:
            disks.detach(site, props)
        interfaces.drop(site, interfaces.pins_something)
        return Ready()

    @action
    def restore(self, site: Site, props: ServerProperties) -> Ready:
        self.settled(site, props)
        disks.attach(site, props)
        interfaces.connect(site, values_of(props))
        return self.ready(site, props)

    @action
    def suspend(self, site: Site, props: ServerProperties) -> Ready:
        if self.settled(site, props)["status"] == "ACTIVE":
            self.act_once(site, "suspend", None, again="the server did not suspend")
        return self.ready(site, props)

    @action
    def resume(self, site: Site, props: ServerProperties) -> Ready:
        if verb := _WAKING.get(self.settled(site, props)["status"]):
            self.act_once(site, verb, None, again="the server did not start")
        return self.ready(site, props)

    @action
    def repair(self, site: Site, props: ServerProperties) -> Ready:
        """A hard reboot makes the guest again from its disks, and Nova takes one in ERROR."""
        if self.idle(site, props)["status"] == "ERROR":
            self.act_once(site, "reboot", {"type": "HARD"})
        return self.ready(site, props)

    @action
    def restart(self, site: Site, props: ServerProperties) -> Ready:
        """A soft reboot. Nova refuses that for a server that is off, so such a one is started."""
        status, progress = self.settled(site, props)["status"], site.ctx.progress
        if status in _WAKING and "reboot" not in progress:
            self.act_once(site, _WAKING[status], None, again="the server did not start")
        if not {"os-start", "unshelve", "restore"} & progress.keys():
            self.act_once(site, "reboot", {"type": "SOFT"})
            # After a reboot that failed, a server that still runs is ACTIVE as before.
            actions = site.ask(self.kind, site.id, "os-instance-actions")["instanceActions"]
            if next((each["message"] for each in actions if each["action"] == "reboot"), None):
                raise Failure("Nova could not reboot the server")
        if status != "ACTIVE":
            raise Failure(f"the server is {status} after its restart")
        return self.ready(site, props)

    @action
    def snapshot(self, site: Site, props: ServerProperties, snapshot: Snapshot) -> Ready | Gone:
        return snapshots.save_server(site, props, self.fetch(site, props), snapshot)

    @action
    def verify_snapshot(self, site: Site, props: ServerProperties, snapshot: Snapshot) -> Ready:
        return snapshots.verify(site, snapshots.kind_saved_of(props), snapshot)

    @action
    def delete_snapshot(self, site: Site, props: ServerProperties, snapshot: Snapshot) -> Ready:
        return snapshots.delete(site, snapshots.kind_saved_of(props), snapshot)

    def snapshot_refusal(self, props: ServerProperties, *, final: bool) -> str | None:
        return snapshots.refusal(props, final=final)

    def restore_replaces(
        self, props: ServerProperties, old: ServerProperties, snapshot: Snapshot
    ) -> bool:
        return "backup_id" in snapshot.data or super().restore_replaces(props, old, snapshot)

    def log(self, ctx: Context, props: ServerProperties) -> str:
        asked = {"os-getConsoleOutput": {"length": _LOG_LINES}}
        return str(Site(ctx).send("POST", self.kind, ctx.id or "", "action", json=asked)["output"])

    def _resize(self, site: Site, props: ServerProperties, old: ServerProperties) -> None:
        if props.flavor == old.flavor:
            return
        real, flavor = self.settled(site, props), boot_requests.flavor_of(site, props.flavor)
        if real["status"] == "VERIFY_RESIZE":
            self.act_once(site, "confirmResize", None)
            raise Busy("waiting for the resize to be confirmed")
        has = {**real["flavor"], "name": real["flavor"].get("original_name")}
        if any(has.get(key) != flavor[key] for key in ("name", "ram", "vcpus", "disk")):
            failed = f"Nova could not resize the server to {flavor['name']}"
            self.act_once(site, "resize", {"flavorRef": flavor["id"]}, again=failed)

    def _rebuild(self, site: Site, props: ServerProperties, old: ServerProperties) -> None:
        changed = {*self.rebuilt_for(props, old), *["image"] * bool(site.ctx.restore_from)}
        if not changed or "rebuild" in site.ctx.progress:
            return
        if request := boot_requests.rebuild_request(
            site, props, self.settled(site, props), changed
        ):
            site.send("POST", self.kind, site.id, "action", json={"rebuild": request})
            site.ctx.progress["rebuild"] = True
            boot_requests.built_from(site, props, changed)
            raise Busy("waiting for the server")

    def _consoles(self, site: Site) -> dict[str, str]:
        urls = {}
        for name, protocol in _CONSOLES.items():
            asked = {"remote_console": {"protocol": protocol, "type": name}}
            with contextlib.suppress(Refusal, Busy):
                answer = site.send("POST", self.kind, site.id, "remote-consoles", json=asked)
                urls[name] = answer["remote_console"]["url"]
        return urls
