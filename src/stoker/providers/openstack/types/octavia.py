"""What Octavia's types share: their two statuses, and what a load balancer in ERROR allows."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator
from typing import Any, ClassVar

from stoker.plugin import Failure, Leases, Ready
from stoker.providers.openstack import kinds
from stoker.providers.openstack.kinds import Real
from stoker.providers.openstack.refusals import Changing
from stoker.providers.openstack.rest import Rest
from stoker.providers.openstack.site import Site, action
from stoker.providers.openstack.statuses import Reading, State, Statuses

_PASSING_TRAFFIC = ("ONLINE", "DEGRADED", "DRAINING", "NO_MONITOR")


class _Stuck(Failure):
    def __init__(self, balancer: str) -> None:
        super().__init__(
            f"Octavia takes no change while the load balancer {balancer} is in ERROR: "
            "have an admin fail it over, or delete it with --cascade"
        )
        self.balancer = balancer


def left_to_cascade(site: Site, balancer: str) -> Leases:
    """The ids of the parts that Octavia would not delete, and that must go with the balancer."""
    return site.share_in("cascade", balancer)


class InOctavia(Rest):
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


class BalancerPart(InOctavia):
    """Octavia changes no part, nor deletes it, while its load balancer is in ERROR."""

    def diagnose(self, site: Site, props: Any, real: Real) -> Reading:
        reading = super().diagnose(site, props, real)
        if reading.state is State.BROKEN and self._stuck_balancer(site, real):
            return Reading(State.DEGRADED, f"{reading.reason}, as is its load balancer")
        return reading

    def changeable(self, site: Site, props: Any) -> Real:
        return self.idle(site, props)

    def put(self, site: Site, props: Any, real: Real, changed: Collection[str], old: Any) -> None:
        with self._unless_stuck(site, props):
            super().put(site, props, real, changed, old)

    @action
    def delete(self, site: Site, props: Any) -> Ready:
        try:
            with self._unless_stuck(site, props):
                self.erase(site, props)
        except _Stuck as stuck:
            if not site.ctx.stoker.is_leaving(stuck.balancer):
                raise
            left_to_cascade(site, stuck.balancer).take([site.id])
            site.ctx.stoker.note("it will go with its load balancer, which is in ERROR")
        return Ready()

    @action
    def repair(self, site: Site, props: Any) -> Ready:
        """Any update makes Octavia send the part to its provider again."""
        real = self.idle(site, props)
        if self.fault(real) and not site.ctx.progress.get("sent"):
            with self._unless_stuck(site, props):
                key = "name" if "name" in real else "admin_state_up"
                site.change(self.where(site, props), site.id, {key: real[key]})
            site.ctx.progress["sent"] = True
        return self.ready(site, props)

    @contextlib.contextmanager
    def _unless_stuck(self, site: Site, props: Any) -> Iterator[None]:
        """Octavia's 409 is the same for a load balancer that is busy and one that is in ERROR."""
        try:
            yield
        except Changing:
            real = self.fetch(site, props)
            if real and (balancer := self._stuck_balancer(site, real)):
                raise _Stuck(balancer) from None
            raise

    def holder(self, site: Site, real: Real) -> Real | None:
        """The listener or the pool that it belongs to, or is."""
        pools = [each["id"] for each in real.get("pools", ())] or [site.ctx.data.get("parent")]
        return real if "loadbalancers" in real else site.get(kinds.POOL, pools[0])

    def _stuck_balancer(self, site: Site, real: Real) -> str | None:
        for each in (self.holder(site, real) or {}).get("loadbalancers", ()):
            if (site.get(kinds.BALANCER, each["id"]) or {}).get("provisioning_status") == "ERROR":
                return str(each["id"])
        return None
