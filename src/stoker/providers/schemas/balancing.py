"""Octavia's types."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from typing import Any, ClassVar

from stoker.plugin import (
    AllowedValues,
    Attribute,
    CustomConstraint,
    Problem,
    Range,
    ResourceType,
    Schema,
    Sibling,
    Siblings,
    prop,
)
from stoker.providers.schemas.conflicts import at_least_one
from stoker.providers.schemas.references import an_id

_A_PORT = [Range(1, 65535)]
_A_PROTOCOL = [AllowedValues(["TCP", "HTTP", "HTTPS", "TERMINATED_HTTPS", "PROXY", "UDP"])]
_ALGORITHMS = ["ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT"]
_METHODS = ["GET", "HEAD", "POST", "PUT", "DELETE", "TRACE", "OPTIONS", "CONNECT", "PATCH"]
PREFIXES = ("OS::Octavia::", "OS::Neutron::LBaaS::")
_JOINED_BY = {
    "Listener": ("loadbalancer", "default_pool"),
    "Pool": ("loadbalancer", "listener"),
    "HealthMonitor": ("pool",),
}


class Switchable(Schema):
    admin_state_up: bool = prop("Whether it is in use.", default=True, default_drifts=True)


class Named(Switchable):
    name: str | None = prop("Its name.", null_is_empty=True)
    description: str = prop("What it is for.", default="")


class LoadBalancer(ResourceType):
    """An address whose traffic is spread over the members of pools."""

    class Properties(Named):
        provider: str | None = prop("The driver behind it.", replaces=True)
        vip_address: str | None = prop(
            "Its address.", constraints=[CustomConstraint("ip_addr")], replaces=True
        )
        vip_subnet: str = an_id("The subnet of its address.", "neutron.subnet", replaces=True)
        tenant_id: str | None = an_id(
            "The project that owns it.", "keystone.project", replaces=True
        )
        flavor: str | None = an_id("Its size.", "octavia.flavor", replaces=True)
        availability_zone: str | None = an_id(
            "Its zone.", "octavia.availabilityzone", replaces=True
        )

    carries_traffic = True
    attributes: ClassVar = {
        "vip_address": Attribute("Its address.", "string"),
        "vip_port_id": Attribute("The port of its address.", "string"),
        "vip_subnet_id": Attribute("The subnet of its address.", "string"),
        "pools": Attribute("Its pools.", "list"),
        "flavor_id": Attribute("Its size.", "string"),
    }
    role = "load balancer"

    def claims(self, props: Properties) -> Iterable[str]:
        return [f"address {props.vip_address} on {props.vip_subnet}"] if props.vip_address else ()

    def collides(self, props: Properties, old: Properties) -> bool:
        return bool(props.vip_address) and props.vip_address == old.vip_address


class Listener(ResourceType):
    """A port of a load balancer."""

    class Properties(Named):
        protocol_port: int = prop("The port.", constraints=_A_PORT, replaces=True)
        protocol: str = prop("What clients speak.", constraints=_A_PROTOCOL, replaces=True)
        loadbalancer: str = an_id("The load balancer.", "octavia.loadbalancer", replaces=True)
        default_pool: str | None = an_id("Where its traffic goes.", "octavia.pool")
        default_tls_container_ref: str | None = prop("Its certificate.")
        sni_container_refs: list[Any] | None = prop("Certificates for other names.")
        connection_limit: int = prop(
            "The most connections; -1 is no limit.", default=-1, constraints=[Range(-1)]
        )
        tenant_id: str | None = prop("The project that owns it.", replaces=True)
        allowed_cidrs: list[str] | None = prop("The ranges that may connect.")

    carries_traffic = True
    attributes: ClassVar = {
        "loadbalancers": Attribute("Its load balancers.", "list"),
        "default_pool_id": Attribute("Where its traffic goes.", "string"),
    }

    def check(self, props: Properties) -> Iterator[Problem]:
        if not props.has("default_tls_container_ref") and props.protocol == "TERMINATED_HTTPS":
            yield Problem("protocol", "TERMINATED_HTTPS needs default_tls_container_ref")

    def claims(self, props: Properties) -> Iterable[str]:
        return [f"listen on {props.loadbalancer}"]

    def collides(self, props: Properties, old: Properties) -> bool:
        return (props.loadbalancer, props.protocol_port) == (old.loadbalancer, old.protocol_port)


class Persistence(Schema):
    type: str = prop(
        "What keeps a client with its member.",
        constraints=[AllowedValues(["SOURCE_IP", "HTTP_COOKIE", "APP_COOKIE"])],
    )
    cookie_name: str | None = prop("The cookie, for APP_COOKIE.")


class Pool(ResourceType):
    """The members that share a listener's traffic."""

    class Properties(Named):
        session_persistence: Persistence | None = prop("How a client stays with one member.")
        lb_algorithm: str = prop(
            "How a member is chosen.", constraints=[AllowedValues(_ALGORITHMS)]
        )
        listener: str | None = an_id("Its listener.", "octavia.listener", replaces=True)
        loadbalancer: str | None = an_id(
            "Its load balancer.", "octavia.loadbalancer", replaces=True
        )
        protocol: str = prop("What members speak.", constraints=_A_PROTOCOL, replaces=True)
        tls_enabled: bool = prop("Whether members are reached by TLS.", default=False)

    carries_traffic = True
    attributes: ClassVar = {
        "healthmonitor_id": Attribute("Its monitor.", "string"),
        "listeners": Attribute("Its listeners.", "string"),
        "members": Attribute("Its members.", "list"),
    }
    role = "pool"

    def claims(self, props: Properties) -> Iterable[str]:
        return [f"pool of {props.listener}"] if props.listener else ()

    def check(self, props: Properties) -> Iterator[Problem]:
        yield from at_least_one(props, "listener", "loadbalancer")
        staying = props.session_persistence
        if staying and staying.type == "APP_COOKIE" and not staying.has("cookie_name"):
            yield Problem("session_persistence", "APP_COOKIE needs cookie_name")


class PoolMember(ResourceType):
    """An address and a port in a pool."""

    class Properties(Switchable):
        pool: str = an_id("The pool.", "octavia.pool", replaces=True)
        address: str = prop(
            "The address.", constraints=[CustomConstraint("ip_addr")], replaces=True
        )
        protocol_port: int = prop("The port.", constraints=_A_PORT, replaces=True)
        monitor_address: str | None = prop(
            "Another address to check.", constraints=[CustomConstraint("ip_addr")], replaces=True
        )
        monitor_port: int | None = prop(
            "Another port to check.", constraints=_A_PORT, replaces=True
        )
        weight: int = prop(
            "Its share of the traffic.", default=1, constraints=[Range(0, 256)], default_drifts=True
        )
        subnet: str | None = an_id("The subnet of the address.", "neutron.subnet", replaces=True)
        tags: list[Any] | None = prop("Its tags.")

    expendable = leaves_first = True

    def claims(self, props: Properties) -> Iterable[str]:
        return [f"member {props.address} of {props.pool} on {props.protocol_port}"]

    def implicit_dependencies(self, me: Sibling, siblings: Siblings) -> Iterable[str]:
        return parts_around(me.refers_to("pool"), siblings)


class HealthMonitor(ResourceType):
    """Checks a pool's members, and takes out those that fail."""

    class Properties(Switchable):
        delay: int = prop("Seconds between checks.", constraints=[Range(0)])
        expected_codes: str | None = prop("The HTTP statuses that pass, such as 200-204.")
        http_method: str | None = prop("The HTTP method.", constraints=[AllowedValues(_METHODS)])
        max_retries: int = prop(
            "Checks in a row that change a member's state.", constraints=[Range(1, 10)]
        )
        pool: str = an_id("The pool.", "octavia.pool", replaces=True)
        timeout: int = prop("Seconds that a check may take.", constraints=[Range(0)])
        type: str = prop(
            "The sort of check.",
            constraints=[AllowedValues(["PING", "TCP", "HTTP", "HTTPS", "UDP-CONNECT"])],
            replaces=True,
        )
        url_path: str | None = prop("The path to ask for.")
        tenant_id: str | None = prop("The project that owns it.", replaces=True)

    attributes: ClassVar = {"pools": Attribute("Its pools.", "list")}
    expendable = True

    def claims(self, props: Properties) -> Iterable[str]:
        return [f"monitor of {props.pool}"]


def listeners_of(balancers: Collection[str], siblings: Siblings) -> list[str]:
    return [
        listener.name
        for prefix in PREFIXES
        for listener in siblings.of_type(f"{prefix}Listener")
        if listener.refers_to("loadbalancer") & {*balancers}
    ]


def parts_around(start: Collection[str], siblings: Siblings) -> set[str]:
    """The load balancers, listeners, pools and monitors that these resources are joined with."""
    joins = [
        {part.name, *(name for prop_name in props for name in part.refers_to(prop_name))}
        for kind, props in _JOINED_BY.items()
        for prefix in PREFIXES
        for part in siblings.of_type(prefix + kind)
    ]
    found = set(start)
    while more := {name for join in joins if join & found for name in join} - found:
        found |= more
    return found - set(start)
