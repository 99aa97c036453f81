"""Octavia's load balancers, listeners, pools and monitors."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from stoker.plugin import Failure, Ready
from stoker.providers.openstack import kinds
from stoker.providers.openstack.fields import Field, Ref
from stoker.providers.openstack.kinds import Real
from stoker.providers.openstack.refusals import Changing, Refusal
from stoker.providers.openstack.rest import Rest
from stoker.providers.openstack.site import Site, action
from stoker.providers.openstack.statuses import Reading, State, Statuses
from stoker.providers.schemas import balancing as schema

_PROJECT = Ref("project_id", of=kinds.PROJECT)
_BALANCER = Ref("loadbalancer_id", of=kinds.BALANCER)
_PASSING_TRAFFIC = ("ONLINE", "DEGRADED", "DRAINING", "NO_MONITOR")


class _InOctavia(Rest):
    """A load balancer takes one change at a time, and answers 409 to the others meanwhile.

    `provisioning_status` tells how the last change went, and `operating_status` whether it serves.
    """

    statuses = Statuses(
        "provisioning_status",
        serving=("ACTIVE",),
        pending=("PENDING_CREATE", "PENDING_UPDATE", "PENDING_DELETE"),
        broken=("ERROR",),
        gone=("DELETED",),
    )
    operating: ClassVar = Statuses(
        "operating_status",
        serving=("ONLINE", "NO_MONITOR", "DRAINING", "OFFLINE"),  # OFFLINE while nothing uses it
        degraded={
            "DEGRADED": "a member fails its monitor, or a listener is full",
            "ERROR": "no member passes its monitor",
        },
    )

    def reading(self, real: Real) -> Reading:
        reading, operating = super().reading(real), real.get("operating_status")
        if reading.state is State.BROKEN and operating in _PASSING_TRAFFIC:
            return Reading(State.FAILED, f"{reading.reason}, and still serves ({operating})")
        return reading

    def diagnose(self, site: Site, props: Any, real: Real) -> Reading:
        reading = super().diagnose(site, props, real)
        operating = self.operating.read(self.kind.noun, real)
        if reading.state is State.BROKEN and operating.state is State.UNKNOWN:
            return operating  # it may be serving
        is_on = real.get("admin_state_up", True)
        return operating if reading.state is State.SERVING and is_on else reading


class BalancerPart(_InOctavia):
    """Octavia changes no part, nor deletes it, while its load balancer is in ERROR."""

    def diagnose(self, site: Site, props: Any, real: Real) -> Reading:
        reading = super().diagnose(site, props, real)
        if reading.state is State.BROKEN and self._stuck_balancer(site, real):
            return Reading(State.DEGRADED, f"{reading.reason}, as is its load balancer")
        return reading

    def changeable(self, site: Site, props: Any) -> Real:
        return self.idle(site, props)

    def put(self, site: Site, props: Any, real: Real, changed: Collection[str]) -> None:
        with self.unless_stuck(site, props):
            super().put(site, props, real, changed)

    def erase(self, site: Site, props: Any) -> None:
        with self.unless_stuck(site, props):
            super().erase(site, props)

    @action
    def repair(self, site: Site, props: Any) -> Ready:
        """Any update makes Octavia send the part to its provider again."""
        real = self.idle(site, props)
        if self.fault(real) and not site.ctx.progress.get("sent"):
            with self.unless_stuck(site, props):
                site.change(self.where(site, props), site.id, {"name": real["name"]})
            site.ctx.progress["sent"] = True
        return self.ready(site, props)

    @contextlib.contextmanager
    def unless_stuck(self, site: Site, props: Any) -> Iterator[None]:
        """Octavia's 409 is the same for a load balancer that is busy and one that is in ERROR."""
        try:
            yield
        except Changing:
            real = self.fetch(site, props)
            if real and (balancer := self._stuck_balancer(site, real)):
                raise Failure(
                    f"Octavia takes no change while the load balancer {balancer} is in ERROR: "
                    "have an admin fail it over, or delete it with --cascade"
                ) from None
            raise

    def _stuck_balancer(self, site: Site, real: Real) -> str | None:
        pools = [each["id"] for each in real.get("pools", ())] or [site.ctx.data.get("parent")]
        holder = real if "loadbalancers" in real else site.get(kinds.POOL, pools[0]) or {}
        for each in holder.get("loadbalancers", ()):
            if (site.get(kinds.BALANCER, each["id"]) or {}).get("provisioning_status") == "ERROR":
                return str(each["id"])
        return None


class LoadBalancer(_InOctavia, schema.LoadBalancer):
    """An address whose traffic is spread over the members of pools."""

    kind = kinds.BALANCER
    operating: ClassVar = Statuses(
        "operating_status",
        serving=("ONLINE", "NO_MONITOR", "DRAINING"),
        degraded={
            "DEGRADED": "a member fails its monitor, or a listener is full",
            "ERROR": "a pool has no member that passes its monitor",
            "OFFLINE": "it takes no traffic",
        },
    )
    fields: ClassVar = {
        "vip_subnet": Ref("vip_subnet_id", of=kinds.SUBNET),
        "tenant_id": _PROJECT,
        "flavor": Ref("flavor_id", of=kinds.BALANCER_FLAVOR),
    }

    @action
    def repair(self, site: Site, props: Any) -> Ready:
        """A failover builds it again at the same address. By default only an admin may ask."""
        is_broken = self.reading(self.idle(site, props)).state is State.BROKEN
        if is_broken and not site.ctx.progress.get("sent"):
            try:
                site.send("PUT", self.kind, site.id, "failover")
            except Refusal as refusal:
                raise Failure(f"it needs a failover, which is refused: {refusal}") from None
            site.ctx.progress["sent"] = True
        return self.ready(site, props)


class Listener(BalancerPart, schema.Listener):
    """A port of a load balancer."""

    kind = kinds.LISTENER
    fields: ClassVar = {
        "loadbalancer": _BALANCER,
        "default_pool": Ref("default_pool_id", of=kinds.POOL, unset=None),
        "default_tls_container_ref": Field(unset=None),
        "sni_container_refs": Field(unset=[]),
        "allowed_cidrs": Field(unset=[]),
        "tenant_id": _PROJECT,
    }


@dataclass(frozen=True)
class _Persistence(Field):
    def write(self, site: Site, name: str, value: Any) -> Mapping[str, Any]:
        return {name: {"type": value["type"], "cookie_name": value.get("cookie_name") or None}}


class Pool(BalancerPart, schema.Pool):
    """The members that share a listener's traffic."""

    kind = kinds.POOL
    fields: ClassVar = {
        "listener": Ref("listener_id", of=kinds.LISTENER),
        "loadbalancer": _BALANCER,
        "session_persistence": _Persistence(unset=None),
    }

    def collides(self, props: schema.Pool.Properties, old: schema.Pool.Properties) -> bool:
        return bool(props.listener) and props.listener == old.listener

    @action
    def release(self, site: Site, props: schema.Pool.Properties) -> Ready:
        """A listener has one pool."""
        listener = site.get(kinds.LISTENER, site.last_id_of(kinds.LISTENER, props.listener))
        if listener and listener["default_pool_id"] == site.id:
            site.change(kinds.LISTENER, listener["id"], {"default_pool_id": None})
        return Ready()

    @action
    def restore(self, site: Site, props: schema.Pool.Properties) -> Ready:
        listener = site.resolve(kinds.LISTENER, props.listener)
        if listener["default_pool_id"] != site.id:
            site.change(kinds.LISTENER, listener["id"], {"default_pool_id": site.id})
        return self.ready(site, props)


class HealthMonitor(BalancerPart, schema.HealthMonitor):
    """Checks a pool's members, and takes out those that fail."""

    kind = kinds.MONITOR
    fields: ClassVar = {
        "pool": Ref("pool_id", of=kinds.POOL),
        "tenant_id": _PROJECT,
        **dict.fromkeys(("http_method", "url_path", "expected_codes"), Field(unset=None)),
    }

    def collides(self, props: Any, old: Any) -> bool:
        return bool(props.pool == old.pool)
