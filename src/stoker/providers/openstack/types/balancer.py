"""Octavia's load balancers, listeners, pools and monitors."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from stoker.plugin import Ready
from stoker.providers.openstack import kinds
from stoker.providers.openstack.fields import Field, Ref
from stoker.providers.openstack.rest import Rest
from stoker.providers.openstack.site import Site, action
from stoker.providers.schemas import balancing as schema

_PROJECT = Ref("project_id", of=kinds.PROJECT)
_BALANCER = Ref("loadbalancer_id", of=kinds.BALANCER)


class Balanced(Rest):
    """A load balancer takes one change at a time, and answers 409 to the others meanwhile."""

    status = "provisioning_status"
    busy = ("PENDING_CREATE", "PENDING_UPDATE", "PENDING_DELETE")


class LoadBalancer(Balanced, schema.LoadBalancer):
    """An address whose traffic is spread over the members of pools."""

    kind = kinds.BALANCER
    fields: ClassVar = {
        "vip_subnet": Ref("vip_subnet_id", of=kinds.SUBNET),
        "tenant_id": _PROJECT,
        "flavor": Ref("flavor_id", of=kinds.BALANCER_FLAVOR),
    }


class Listener(Balanced, schema.Listener):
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


class Pool(Balanced, schema.Pool):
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


class HealthMonitor(Balanced, schema.HealthMonitor):
    """Checks a pool's members, and takes out those that fail."""

    kind = kinds.MONITOR
    fields: ClassVar = {
        "pool": Ref("pool_id", of=kinds.POOL),
        "tenant_id": _PROJECT,
        **dict.fromkeys(("http_method", "url_path", "expected_codes"), Field(unset=None)),
    }

    def collides(self, props: Any, old: Any) -> bool:
        return bool(props.pool == old.pool)
