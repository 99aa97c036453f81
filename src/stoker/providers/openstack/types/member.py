"""OS::Octavia::PoolMember and the relationship `member_of`."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection
from typing import Any, ClassVar

from stoker.plugin import Context, Failure, NotReady, Observed, Ready
from stoker.providers.openstack import kinds, naming
from stoker.providers.openstack.fields import Apart, Ref, Tags, canonical
from stoker.providers.openstack.kinds import Real
from stoker.providers.openstack.refusals import Busy
from stoker.providers.openstack.rest import Values
from stoker.providers.openstack.site import Site, action, unless_gone
from stoker.providers.openstack.statuses import Reading, State, Statuses
from stoker.providers.openstack.types.octavia import BalancerPart
from stoker.providers.schemas import balancing as schema
from stoker.providers.schemas.membership import (
    MemberOf,
    drain_seconds,
    monitor_timeout,
    waiting_for_monitor,
)

_VERDICTS = {"ONLINE": True, "ERROR": False}
_HEARTBEAT_SECONDS = 10
"""How often an amphora reports its members, unless the operator has changed that."""
_CONNECT_SECONDS = 5


class _InPool(BalancerPart):
    kind = kinds.MEMBER
    operating: ClassVar = Statuses(
        "operating_status",
        serving=("ONLINE", "NO_MONITOR", "DRAINING"),
        degraded={
            "ERROR": "it fails its pool's health monitor",
            "DEGRADED": "a part of it is in ERROR",
            "OFFLINE": "it gets no traffic",
        },
    )

    def diagnose(self, site: Site, props: Any, real: Real) -> Reading:
        reading = super().diagnose(site, props, real)
        if reading.state is not State.DEGRADED:
            return reading
        if real["operating_status"] == "OFFLINE" and real["admin_state_up"]:
            pool = site.get(kinds.POOL, site.ctx.data["parent"]) or {}
            if pool.get("operating_status") == "OFFLINE":  # a spare one, or one that is off
                return Reading(State.SERVING)
        where = f"{real['address']}, port {real['protocol_port']}"
        return Reading(State.DEGRADED, f"{reading.reason} ({where})")

    def seen(self, site: Site, props: Any, real: Real) -> Observed:
        healthy = _VERDICTS.get(real.get("operating_status", ""))
        return dataclasses.replace(super().seen(site, props, real), healthy=healthy)

    @action
    def check_health(self, site: Site, props: Any) -> Ready:
        """Octavia does not say when it last checked a member, and is slow to count one as down.

        So `ONLINE` proves a fresh check only once a failing member would no longer have it.
        """
        real = self.settled(site, props)
        meant_to_serve = real["admin_state_up"] and props.weight
        if meant_to_serve and (monitor := self.monitor(site)):
            fresh = site.ctx.elapsed > _seconds_to_show_failure(monitor)
            if not (fresh and real["operating_status"] in ("ONLINE", "DRAINING")):
                raise self.waiting(site, props, real)
        return Ready()

    def monitor(self, site: Site) -> Real | None:
        """Its pool's, if that makes any checks."""
        pool = site.need(kinds.POOL, site.ctx.data["parent"])
        monitor_id = pool.get("healthmonitor_id")  # Octavia leaves it out if there is none
        in_use = monitor_id and pool["listeners"] and pool["admin_state_up"]
        monitor = site.get(kinds.MONITOR, str(monitor_id)) if in_use else None
        return monitor if monitor and monitor["admin_state_up"] else None

    def waiting(self, site: Site, props: Any, real: Real) -> Busy:
        status, where = real["operating_status"], (real["address"], real["protocol_port"])
        fault = None if status in ("ONLINE", "DRAINING") else f"Octavia has it as {status}"
        return Busy(waiting_for_monitor(*where, fault, site.ctx.elapsed, monitor_timeout(props)))

    def delete(self, ctx: Context, props: Any) -> Ready | NotReady:
        ctx.progress["draining"] = False
        answer: Ready | NotReady = super().delete(ctx, props)
        if isinstance(answer, NotReady) and ctx.progress["draining"]:
            return dataclasses.replace(answer, revocable=not ctx.progress.get("erasing"))
        return answer

    @action
    def restore(self, site: Site, props: Any) -> Ready:
        if self.idle(site, props)["weight"] != props.weight:
            with self._unless_stuck(site, props):
                site.change(self.where(site, props), site.id, {"weight": props.weight})
        return self.ready(site, props)

    def erase(self, site: Site, props: Any) -> None:
        """Octavia counts open connections only for a whole listener, so it waits for those."""
        progress, elapsed = site.ctx.progress, site.ctx.elapsed
        real = None if progress.get("erased") else self.fetch(site, props)
        if real and not self.fault(real) and drain_seconds(props):
            progress["draining"] = real["provisioning_status"] != "PENDING_DELETE"
            if real["weight"]:
                with unless_gone():
                    site.change(self.where(site, props), site.id, {"weight": 0})
                raise Busy("it is given no new requests")
            if self.is_busy(real):
                raise Busy("it is given no new requests")
            patient = elapsed - progress.setdefault("since", elapsed) < drain_seconds(props)
            if patient and self._has_connections(site):
                raise Busy("waiting for its open requests to end", 1)
        progress["erasing"] = True
        super().erase(site, props)

    def _has_connections(self, site: Site) -> bool:
        listeners = (site.get(kinds.POOL, site.ctx.data["parent"]) or {}).get("listeners", ())
        with unless_gone():
            stats = (site.ask(kinds.LISTENER, each["id"], "stats")["stats"] for each in listeners)
            return any(each["active_connections"] for each in stats)
        return False


class PoolMember(_InPool, schema.PoolMember):
    """An address and a port in a pool. It drains before it is deleted."""

    parent = "pool"
    fields: ClassVar = {"subnet": Ref("subnet_id", of=kinds.SUBNET), "tags": Tags(in_body=True)}

    def collides(self, props: Any, old: Any) -> bool:
        return all(
            getattr(props, k) == getattr(old, k) for k in ("pool", "address", "protocol_port")
        )


class Membership(_InPool, MemberOf):
    """From a server, a group or a component to a pool. It is ready once the member is healthy."""

    fields: ClassVar = dict.fromkeys(
        ("source", "target", "source_address", "port", "drain", "timeout", "unhealthy"), Apart()
    )

    def parent_id(self, site: Site, props: MemberOf.Properties) -> str:
        try:
            return site.id_of(kinds.POOL, props.target)
        except naming.Unclear:
            pools = site.resolve(kinds.BALANCER, props.target)["pools"]
        if len(pools) != 1:
            raise Failure(f'the load balancer "{props.target}" has {len(pools)} pools: name one')
        return str(pools[0]["id"])

    def body(self, site: Site, props: MemberOf.Properties, names: Collection[str]) -> Values:
        body = super().body(site, props, names)
        if site.id:
            return body
        self.where(site, props)
        pool = site.need(kinds.POOL, site.ctx.data["parent"])
        return body | {
            **_place(site, props, pool),
            "protocol_port": props.port or _port(site, pool),
        }

    def finish(self, site: Site, props: Any, real: Real, old: Any) -> None:
        unproven = old is None and props.weight and real["operating_status"] != "ONLINE"
        if unproven and self.monitor(site):
            raise self.waiting(site, props, real)

    def collides(self, props: MemberOf.Properties, old: MemberOf.Properties) -> bool:
        same = (props.target, props.port) == (old.target, old.port)
        return same and (props.source_address or props.source) == (old.source_address or old.source)


def _seconds_to_show_failure(monitor: Real) -> float:
    """The check that was under way, then enough that fail, each at its slowest, and a report."""
    check = min(monitor["delay"], _CONNECT_SECONDS) + monitor["timeout"]
    failing = monitor["max_retries_down"] * (monitor["delay"] + check)
    return float(check + failing + _HEARTBEAT_SECONDS)


def _place(site: Site, props: MemberOf.Properties, pool: Real) -> Real:
    """The member's address, and its subnet if the load balancer must be plugged into that."""
    balancer = site.need(kinds.BALANCER, pool["loadbalancers"][0]["id"])
    if address := props.source_address:
        ports = site.session.every(kinds.PORT, fixed_ips=f"ip_address={address}")
        ports = [each for each in ports if each["device_id"] == props.source] or ports
    else:
        ports = site.where(kinds.PORT, device_id=site.id_of(kinds.SERVER, props.source))
    ips = [ip for port in ports for ip in port["fixed_ips"]]
    ips = [ip for ip in ips if not address or canonical(ip["ip_address"]) == canonical(address)]
    near = [ip for ip in ips if ip["subnet_id"] == balancer["vip_subnet_id"]]
    if chosen := near or (ips if len(ips) == 1 or not address else []):
        return {"address": chosen[0]["ip_address"], "subnet_id": chosen[0]["subnet_id"]}
    if not address:
        raise Failure(f"the server {props.source} has no address")
    return {"address": address}


def _port(site: Site, pool: Real) -> int:
    ports = {site.need(kinds.LISTENER, each["id"])["protocol_port"] for each in pool["listeners"]}
    if len(ports) != 1:
        raise Failure("give the link a port, since the pool has not exactly one listener")
    return int(ports.pop())
