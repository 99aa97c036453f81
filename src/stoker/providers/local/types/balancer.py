"""Octavia's LoadBalancer, Listener, Pool and HealthMonitor on the local cloud."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, TypeVar

from stoker.plugin import Context, Failure, Problem, Ready
from stoker.providers.local import messages
from stoker.providers.local.keeper.haproxy_config import COOKIE_NAME
from stoker.providers.local.model import balancing, subnets, views
from stoker.providers.local.model import records as model
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.edit import Edit
from stoker.providers.local.types import limits
from stoker.providers.local.types.recorded import NOT_RUNNING, P, Recorded, cloud_of
from stoker.providers.schemas import balancing as schema

R = TypeVar("R", bound=balancing.Part)

_ONE_SORT = "every load balancer is one HAProxy"
_CODES = re.compile(r"\s*(\d{3})\s*(?:-\s*(\d{3})\s*)?")
_POOLS_FOR = {
    "HTTP": ("HTTP", "PROXY"),
    "TERMINATED_HTTPS": ("HTTP", "PROXY"),
    "HTTPS": ("HTTPS", "TCP", "PROXY"),
    "TCP": ("HTTP", "HTTPS", "TCP", "PROXY"),
}
"""By the listener's protocol, as in Octavia."""


def status_of(ctx: Context, balancer: str, member: str, *, reset: bool = False) -> dict[str, Any]:
    """What the keeper says of a load balancer's HAProxy, and of one member in it."""
    answer = cloud_of(ctx).keeper.ask("balancer", id=balancer, member=member, reset=reset)
    return answer or {"trouble": NOT_RUNNING, "member": None}


class Balanced(Recorded[R, P]):
    """A part of a load balancer. Its action fails if HAProxy does not take the result."""

    def settle(self, ctx: Context) -> Ready:
        made = super().settle(ctx)
        if problem := self.status(ctx)["trouble"]:
            raise Failure(problem)
        return made

    def status(self, ctx: Context, *, member: bool = False, reset: bool = False) -> dict[str, Any]:
        records = cloud_of(ctx).ledger.read()
        balancer = balancing.balancer_of(records, self.living(ctx, records))
        return status_of(ctx, balancer, (member and ctx.id) or "", reset=reset)

    def remove(self, edit: Edit, record: R) -> None:
        super().remove(edit, record)
        balancing.unplug_unused(edit.records)


def _name(edit: Edit, record: model.Record, props: schema.Named) -> None:
    record.name = edit.name(props.name)
    record.details = {"description": props.description}


def require_current_keeper(edit: Edit, what: str) -> None:
    if outdated := cloud_of(edit.ctx).keeper.outdated():
        raise Failure(f"{what} cannot be served, since {outdated}")


def _copy_certificates(edit: Edit, listener: model.Listener, props: Any) -> None:
    """As in Octavia, a listener goes on serving if its secrets are deleted."""
    from stoker.providers.local.types.certificates import pem_of  # `validate` needs no cryptography

    require_current_keeper(edit, "TERMINATED_HTTPS")
    refs = dict.fromkeys([props.default_tls_container_ref, *(props.sni_container_refs or ())])
    own = next(iter(edit.records.where(model.Certificates, owner=listener.id)), None)
    own = own or edit.records.add(model.Certificates(**edit.part(), owner=listener.id))
    own.pems = [pem_of(edit, ref) for ref in refs]


def _unsupported(name: str, value: str, *refused: str) -> Iterator[Problem]:
    if value in refused:
        message = f"{value} is not supported on the local cloud"
        yield Problem(name, message, "use HTTP or TCP", undeployable=True)


def check_fit(listener: model.Listener, pool: model.Pool) -> None:
    if listener.balancer != pool.balancer:
        raise Failure(f"{listener} and {pool} belong to different load balancers")
    if pool.protocol not in _POOLS_FOR[listener.protocol]:
        raise Failure(f"a {pool.protocol} pool cannot serve a {listener.protocol} listener")


class LoadBalancer(Balanced[model.Balancer, schema.LoadBalancer.Properties], schema.LoadBalancer):
    """An address whose traffic HAProxy spreads over the members of pools."""

    kind = model.Balancer
    readable = ("name", "description", "admin_state_up")

    def check(self, props: schema.LoadBalancer.Properties) -> Iterator[Problem]:
        reasons = dict.fromkeys(("provider", "flavor", "availability_zone"), _ONE_SORT)
        yield from limits.ignored(props, {**reasons, "tenant_id": limits.OWN_PROJECT})

    def make(self, edit: Edit, props: schema.LoadBalancer.Properties) -> model.Balancer:
        around = subnets.address(props.vip_address) if props.vip_address else None
        subnet = subnets.subnet_named(edit, props.vip_subnet, None, around)
        record = edit.records.add(model.Balancer(**edit.own()))
        record.vip_port = balancing.plug(edit, record, subnet, props.vip_address).id
        return record

    def configure(self, edit: Edit, record: model.Balancer, props: Any, old: Any) -> None:
        _name(edit, record, props)
        record.up = props.admin_state_up

    def repair(self, ctx: Context, props: schema.LoadBalancer.Properties) -> Ready:
        self.status(ctx, reset=True)
        return self.settle(ctx)

    def describe(self, ctx: Context, records: Records, record: model.Balancer) -> dict[str, Any]:
        ((address, subnet),) = records.need(model.Port, record.vip_port).addresses.items()
        show = views.balanced(
            record,
            vip_address=address,
            vip_port_id=record.vip_port,
            vip_subnet_id=subnet,
            flavor_id=None,
            pools=views.ids(balancing.pools_of(records, record.id)),
            admin_socket=str(messages.admin_socket(cloud_of(ctx).state_dir, record.id)),
        )
        problem = self.status(ctx)["trouble"]
        return (
            show | {"provisioning_status": "ERROR", "fault": {"message": problem}}
            if problem
            else show
        )


class Listener(Balanced[model.Listener, schema.Listener.Properties], schema.Listener):
    """A port of a load balancer, for HTTP, TERMINATED_HTTPS or TCP. HTTPS is passed through."""

    kind = model.Listener
    readable = ("name", "description", "admin_state_up", "connection_limit")

    def check(self, props: schema.Listener.Properties) -> Iterator[Problem]:
        yield from limits.ignored(props, {"tenant_id": limits.OWN_PROJECT})
        yield from super().check(props)
        yield from _unsupported("protocol", props.protocol, "UDP", "PROXY")
        if props.protocol != "TERMINATED_HTTPS":
            names = ("default_tls_container_ref", "sni_container_refs")
            yield from limits.ignored(props, dict.fromkeys(names, "it is not TERMINATED_HTTPS"))

    def make(self, edit: Edit, props: schema.Listener.Properties) -> model.Listener:
        balancer, port = edit.existing(model.Balancer, props.loadbalancer), props.protocol_port
        for other in edit.records.all(model.Listener):
            if (other.balancer, other.port) == (balancer.id, port):
                raise Failure(f"the port {port} of {balancer} is in use by {other}")
        made = model.Listener(
            **edit.own(), balancer=balancer.id, protocol=props.protocol, port=port
        )
        return edit.records.add(made)

    def configure(self, edit: Edit, record: model.Listener, props: Any, old: Any) -> None:
        _name(edit, record, props)
        record.up, record.limit = props.admin_state_up, props.connection_limit
        record.cidrs = [str(subnets.block(cidr)) for cidr in props.allowed_cidrs or ()]
        record.default_pool = None
        if props.default_pool:
            check_fit(record, pool := edit.existing(model.Pool, props.default_pool))
            record.default_pool = pool.id
        if record.protocol == "TERMINATED_HTTPS":
            _copy_certificates(edit, record, props)

    def ports(self, records: Records, record: model.Listener) -> list[str]:
        return [records.need(model.Balancer, record.balancer).vip_port]

    def describe(self, ctx: Context, records: Records, record: model.Listener) -> dict[str, Any]:
        pool = balancing.pool_of(records, record)
        return views.balanced(
            record,
            protocol=record.protocol,
            protocol_port=record.port,
            connection_limit=record.limit,
            allowed_cidrs=record.cidrs or None,
            loadbalancers=[{"id": record.balancer}],
            default_pool_id=pool and pool.id,
        )


class Pool(Balanced[model.Pool, schema.Pool.Properties], schema.Pool):
    """The members that share a listener's traffic."""

    kind = model.Pool
    readable = ("name", "description", "admin_state_up", "lb_algorithm", "tls_enabled")

    def check(self, props: schema.Pool.Properties) -> Iterator[Problem]:
        yield from super().check(props)
        yield from _unsupported("protocol", props.protocol, "TERMINATED_HTTPS", "UDP")
        if props.lb_algorithm == "SOURCE_IP_PORT":
            message = "on the local cloud SOURCE_IP_PORT works as SOURCE_IP"
            yield Problem("lb_algorithm", message, warning=True)
        staying = props.session_persistence
        if staying and staying.type != "SOURCE_IP" and props.protocol not in ("HTTP", "PROXY"):
            yield Problem("session_persistence", f"{staying.type} needs the protocol HTTP")
        if staying and staying.cookie_name and not COOKIE_NAME.fullmatch(staying.cookie_name):
            message = 'a cookie\'s name may hold only letters, digits, "_", "." and "-"'
            yield Problem("session_persistence.cookie_name", message, undeployable=True)

    def make(self, edit: Edit, props: schema.Pool.Properties) -> model.Pool:
        listener = edit.existing(model.Listener, props.listener) if props.listener else None
        named = edit.existing(model.Balancer, props.loadbalancer).id if props.loadbalancer else ""
        balancer = named or (listener.balancer if listener else "")
        made = model.Pool(**edit.own(), balancer=balancer, protocol=props.protocol)
        if listener:
            check_fit(listener, made)
            made.listener = listener.id
        return edit.records.add(made)

    def configure(self, edit: Edit, record: model.Pool, props: Any, old: Any) -> None:
        _name(edit, record, props)
        staying = props.session_persistence
        record.up, record.tls = props.admin_state_up, props.tls_enabled
        record.algorithm = props.lb_algorithm
        record.persistence = staying.type if staying else ""
        record.cookie = (staying and staying.cookie_name) or ""

    def describe(self, ctx: Context, records: Records, record: model.Pool) -> dict[str, Any]:
        monitor = balancing.monitor_of(records, record)
        return views.balanced(
            record,
            protocol=record.protocol,
            lb_algorithm=record.algorithm,
            tls_enabled=record.tls,
            healthmonitor_id=monitor and monitor.id,
            loadbalancers=[{"id": record.balancer}],
            listeners=views.ids(balancing.listeners_of(records, record)),
            members=views.ids(balancing.members_of(records, record)),
        )


class HealthMonitor(Balanced[model.Monitor, schema.HealthMonitor.Properties], schema.HealthMonitor):
    """Checks a pool's members, and takes out those that fail."""

    kind = model.Monitor
    readable = ("admin_state_up", "delay", "timeout", "max_retries")

    def check(self, props: schema.HealthMonitor.Properties) -> Iterator[Problem]:
        yield from limits.ignored(props, {"tenant_id": limits.OWN_PROJECT})
        yield from _unsupported("type", props.type, "UDP-CONNECT")
        if props.type == "PING":
            yield Problem("type", "on the local cloud a PING monitor connects by TCP", warning=True)
        if not props.type.startswith("HTTP"):
            names = ("url_path", "http_method", "expected_codes")
            yield from limits.ignored(props, dict.fromkeys(names, "the check is not by HTTP"))
        if not all(map(_CODES.fullmatch, (props.expected_codes or "200").split(","))):
            hint = "write 200, or 200,202, or 200-204"
            yield Problem("expected_codes", "these are not HTTP statuses", hint)
        if not (props.url_path or "/").startswith("/"):
            yield Problem("url_path", 'the path must start with "/"')

    def make(self, edit: Edit, props: schema.HealthMonitor.Properties) -> model.Monitor:
        pool = edit.existing(model.Pool, props.pool)
        return edit.records.add(model.Monitor(**edit.own(), pool=pool.id, type=props.type))

    def configure(self, edit: Edit, record: model.Monitor, props: Any, old: Any) -> None:
        record.name, record.up = edit.ctx.physical_name, props.admin_state_up
        record.delay, record.timeout, record.retries = props.delay, props.timeout, props.max_retries
        record.method, record.path = props.http_method or "GET", props.url_path or "/"
        spans = _CODES.findall(props.expected_codes or "200")
        record.codes = [sorted((int(first), int(last or first))) for first, last in spans]

    def describe(self, ctx: Context, records: Records, record: model.Monitor) -> dict[str, Any]:
        return views.balanced(
            record,
            type=record.type,
            delay=record.delay,
            timeout=record.timeout,
            max_retries=record.retries,
            http_method=record.method,
            url_path=record.path,
            pools=[{"id": record.pool}],
        )
