"""Octavia's load balancers, listeners, pools and monitors."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from stoker.plugin import Failure, Ready
from stoker.providers.openstack import kinds
from stoker.providers.openstack.fields import Field, Ref
from stoker.providers.openstack.refusals import Refusal
from stoker.providers.openstack.site import Site, action
from stoker.providers.openstack.statuses import State, Statuses
from stoker.providers.openstack.types.octavia import BalancerPart, InOctavia, left_to_cascade
from stoker.providers.schemas import balancing as schema

_PROJECT = Ref("project_id", of=kinds.PROJECT)
_BALANCER = Ref("loadbalancer_id", of=kinds.BALANCER)


class LoadBalancer(InOctavia, schema.LoadBalancer):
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

    def erase(self, site: Site, props: Any) -> None:
        """A cascade is used only if all that it would take has been deleted from its stack."""
        leases = left_to_cascade(site, site.id)
        left = leases.holders()
        if left and not site.ctx.progress.get("erased") and (real := self.fetch(site, props)):
            parts = {each["id"] for each in (*real["listeners"], *real["pools"])}
            if others := sorted(parts - left.keys()):
                raise Failure(f"it has parts that are not being deleted: {', '.join(others)}")
            site.remove(self.kind, site.id, cascade="true")
            site.ctx.progress["erased"] = True
        super().erase(site, props)
        for holder in left.values():
            leases.inherit(holder)
            leases.give_back()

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
