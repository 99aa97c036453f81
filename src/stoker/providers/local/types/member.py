"""OS::Octavia::PoolMember and the relationship `member_of`, on the local cloud."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from stoker.plugin import Context, Failure, Gone, NotReady, Observed, Ready
from stoker.providers.local.keeper.haproxy_config import check_interval
from stoker.providers.local.model import balancing, subnets, views
from stoker.providers.local.model import records as model
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.edit import Edit
from stoker.providers.local.types.balancer import Balanced, status_of
from stoker.providers.local.types.recorded import NOT_RUNNING, P, cloud_of
from stoker.providers.schemas import balancing as schema
from stoker.providers.schemas.membership import (
    MemberOf,
    drain_seconds,
    monitor_timeout,
    waiting_for_monitor,
)

_SCHEDULING_SECONDS = 0.1
"""How late HAProxy may start a check."""


def verdict(real: Mapping[str, Any]) -> bool | None:
    """Whether the monitor counts a member as up. An older keeper does not say `checked`."""
    if real["state"].startswith(("MAINT", "no check")) or not real.get("checked", True):
        return None
    return not real["state"].startswith("DOWN")


def is_serving(ctx: Context, records: Records, server: model.Server) -> bool:
    """Whether a server is a member of a pool, and has just passed its monitor."""
    ports = records.where(model.Port, device=server.id)
    places = {place for port in ports for place in port.addresses.items()}
    for member in records.all(model.Member):
        if (member.address, member.subnet) in places:
            real = status_of(ctx, balancing.balancer_of(records, member), member.id)["member"]
            if real and verdict(real) and real["healthy"]:
                return True
    return False


def _fault(real: Mapping[str, Any] | None) -> str | None:
    if real is None or real["state"].startswith("MAINT"):
        return "it has been taken out of HAProxy; `stoker up --repair` puts it back"
    fault: str | None = real.get("fault", None if real["healthy"] else "it fails its checks")
    return fault


def _place(record: model.Member) -> str:
    return f"{record.address}, port {record.port},"


class _InPool(Balanced[model.Member, P]):
    """What is seen of a member is what HAProxy says of it."""

    kind = model.Member

    def check_health(self, ctx: Context, props: P) -> Ready | NotReady:
        """HAProxy does not say when a check began, but it starts one `delay` after the last."""
        records = cloud_of(ctx).ledger.read()
        record = self.living(ctx, records)
        monitor = balancing.monitor_of(records, records.need(model.Pool, record.pool))
        if monitor is None or not (record.up and record.weight):
            return Ready()
        status = self.status(ctx, member=True)
        if (real := status["member"]) and real["healthy"] and verdict(real):
            # An older keeper gives no times, so each check is taken to have lasted its longest.
            longest = monitor.delay + monitor.timeout
            age = check_interval(monitor) + real.get("check_seconds", longest)
            age += longest if real.get("checking", True) else 0
            if ctx.elapsed > age + _SCHEDULING_SECONDS:
                return Ready()
        return self.wait(ctx, props, record, status)

    def wait(
        self, ctx: Context, props: P, record: model.Member, status: Mapping[str, Any]
    ) -> NotReady:
        fault, timeout = status["trouble"] or _fault(status["member"]), monitor_timeout(props)
        reason = waiting_for_monitor(record.address, record.port, fault, ctx.elapsed, timeout)
        return NotReady(0.1 if ctx.elapsed < 10 else 1, reason)

    def update(self, ctx: Context, props: P, old: P) -> Ready | NotReady:
        done = super().update(ctx, props, old)
        self.status(ctx, member=True, reset=True)
        return done

    def observe(self, ctx: Context, props: P) -> Observed | Gone:
        records = cloud_of(ctx).ledger.read()
        record = self.record(ctx, records)
        seen = super().observe(ctx, props)
        if record is None or isinstance(seen, Gone):
            return Gone()
        status = self.status(ctx, member=True)
        if status["trouble"] == NOT_RUNNING:
            return Observed(seen.attributes, stopped=NOT_RUNNING)
        if status["trouble"]:  # which is for the load balancer to repair
            return Observed(seen.attributes, degraded=f"it gets no traffic: {status['trouble']}")
        if (real := status["member"]) is None:
            return Gone()
        sidelined = record.up and record.weight == real["weight"] > 0
        sidelined &= real["state"].startswith(("MAINT", "DRAIN"))
        error = f"HAProxy has it in the state {real['state']}" if sidelined else None
        monitor = balancing.monitor_of(records, records.need(model.Pool, record.pool))
        healthy, degraded = verdict(real) if monitor else None, None
        if healthy is False and real.get("fault"):
            degraded = f"{_place(record)} fails its monitor: {real['fault']}"
        elif real["state"].startswith("DOWN"):
            degraded = f"{_place(record)} has yet to pass its monitor"
        properties = {"weight": real["weight"]}
        return Observed(seen.attributes, properties, error, degraded=degraded, healthy=healthy)

    def repair(self, ctx: Context, props: P) -> Ready:
        self.status(ctx, member=True, reset=True)
        return self.settle(ctx)

    def delete(self, ctx: Context, props: P) -> Ready | NotReady:
        record = self.record(ctx, cloud_of(ctx).ledger.read())
        if record and not record.draining:
            real = self.status(ctx, member=True)["member"] or {}
            if real.get("awaits_relief") and ctx.elapsed < drain_seconds(props):
                why = "it alone serves, so it waits for a new member to get healthy"
                return NotReady(0.1, why, revocable=True)
            ctx.progress["since"] = ctx.elapsed
            with self.editing(ctx) as edit:
                (self.record(ctx, edit.records) or record).draining = True
        if record:
            cloud_of(ctx).keeper.sync()
            busy = (self.status(ctx, member=True)["member"] or {}).get("busy")
            if busy and ctx.elapsed - ctx.progress.get("since", 0) < drain_seconds(props):
                return NotReady(0.1, "waiting for its open requests to end", revocable=True)
            if busy:
                ctx.stoker.note(f"requests were still open after {drain_seconds(props):g} s")
        return super().delete(ctx, props)

    def restore(self, ctx: Context, props: P) -> Ready:
        with self.editing(ctx) as edit:
            self.living(ctx, edit.records).draining = False
        return self.settle(ctx)

    def describe(self, ctx: Context, records: Records, record: model.Member) -> dict[str, Any]:
        return views.balanced(
            record,
            pool_id=record.pool,
            address=record.address,
            protocol_port=record.port,
            weight=record.weight,
            subnet_id=record.subnet,
        )


class PoolMember(_InPool[schema.PoolMember.Properties], schema.PoolMember):
    """An address and a port in a pool. It drains before it is deleted."""

    def make(self, edit: Edit, props: schema.PoolMember.Properties) -> model.Member:
        pool = edit.existing(model.Pool, props.pool)
        made = model.Member(
            **edit.own(), name=edit.ctx.name, pool=pool.id, port=props.protocol_port
        )
        made.check_port = props.monitor_port
        made.check_address = props.monitor_address and str(subnets.address(props.monitor_address))
        balancing.reach(edit, made, props.address, props.subnet, None)
        return edit.records.add(made)

    def configure(self, edit: Edit, record: model.Member, props: Any, old: Any) -> None:
        record.up, record.weight = props.admin_state_up, props.weight
        record.details = {"tags": props.tags or []}


class Membership(_InPool[MemberOf.Properties], MemberOf):
    """From a server, a group or a component to a pool. It is ready once the member is healthy."""

    def make(self, edit: Edit, props: MemberOf.Properties) -> model.Member:
        pool = balancing.pool_named(edit, props.target)
        server = edit.look_up(model.Server, props.source)
        if server is None and not props.source_address:
            raise Failure(f'"{props.source}" is no server of the local cloud, and has no address')
        port = props.port or balancing.default_port(edit.records, pool)
        made = model.Member(**edit.own(), name=edit.ctx.name, pool=pool.id, port=port)
        balancing.reach(edit, made, props.source_address, None, server)
        return edit.records.add(made)

    def configure(self, edit: Edit, record: model.Member, props: Any, old: Any) -> None:
        record.weight = props.weight

    def create(self, ctx: Context, props: MemberOf.Properties) -> Ready | NotReady:
        made = self.record_once(ctx, props)
        status = self.status(ctx, member=True)
        status = status if status["member"] else self.status(ctx, member=True, reset=True)
        if status["member"] and status["member"]["healthy"]:
            return made
        return self.wait(ctx, props, self.living(ctx, cloud_of(ctx).ledger.read()), status)
