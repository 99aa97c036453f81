"""OS::Neutron::FloatingIP and OS::Neutron::FloatingIPAssociation on the local cloud."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable, Mapping
from typing import Any

from stoker.plugin import Context, Failure, Gone, Observed, Problem, Ready
from stoker.providers.local.model import floating, names, views
from stoker.providers.local.model import records as model
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.edit import Edit
from stoker.providers.local.types import limits
from stoker.providers.local.types.recorded import NOT_RUNNING, P, Recorded, cloud_of
from stoker.providers.schemas import compute
from stoker.providers.schemas import floating_ip as schema
from stoker.providers.schemas.floating_ip import (
    FloatingIPAssociationProperties,
    FloatingIPProperties,
)

_LOOPBACK = f"a floating IP is a loopback address in {floating.POOL}"
_IGNORED = {
    "value_specs": limits.NO_EXTENSIONS,
    "floating_subnet": _LOOPBACK,
    "dns_name": limits.NO_DNS,
    "dns_domain": limits.NO_DNS,
}


def _describe(ctx: Context, records: Records, record: model.FloatingIP) -> dict[str, Any]:
    status = cloud_of(ctx).keeper.ask("status", id=record.id)
    show = views.floating_ip(records, record, status.get("ports", {}) if status else {})
    if status is None:
        fault = NOT_RUNNING
    elif not status.get("claimed"):
        fault = f"another Stoker on this machine has the address {record.address}"
    else:
        return show
    return show | {"status": "ERROR", "fault": {"message": fault}}


class _FloatingIP(Recorded[model.FloatingIP, P]):
    kind = model.FloatingIP

    def create(self, ctx: Context, props: P) -> Ready:
        made = self.record_once(ctx, props)
        if fault := made.attributes["show"].get("fault"):
            raise Failure(fault["message"])
        return made

    def allocate(self, edit: Edit, network: str, desired: str | None) -> model.FloatingIP:
        address, outer = floating.choose_address(edit.records, desired), edit.network(network)
        made = model.FloatingIP(**edit.own(), name=address, network=outer.id, address=address)
        return edit.records.add(made)

    def ports(self, records: Records, record: model.FloatingIP) -> list[str]:
        return [record.port] if record.port else []

    def describe(self, ctx: Context, records: Records, record: model.FloatingIP) -> dict[str, Any]:
        return _describe(ctx, records, record)


class FloatingIP(_FloatingIP[FloatingIPProperties], schema.FloatingIP):
    """A loopback address on this machine that leads to a port.

    Where a port number cannot be had, another is used: see `forwarded_ports` in `show`.
    """

    readable = ("port_id",)

    def check(self, props: FloatingIPProperties) -> Iterable[Problem]:
        yield from limits.ignored(props, _IGNORED)
        yield from super().check(props)
        desired = props.floating_ip_address
        if desired and ipaddress.ip_address(desired) not in floating.POOL:
            yield from limits.ignored(props, {"floating_ip_address": _LOOPBACK})

    def make(self, edit: Edit, props: FloatingIPProperties) -> model.FloatingIP:
        return self.allocate(edit, props.floating_network, props.floating_ip_address)

    def configure(
        self,
        edit: Edit,
        record: model.FloatingIP,
        props: FloatingIPProperties,
        old: FloatingIPProperties | None,
    ) -> None:
        record.details = {"dns_name": props.dns_name or "", "dns_domain": props.dns_domain or ""}
        floating.unpoint(edit.records, record)
        if props.port_id:
            port = edit.existing(model.Port, props.port_id)
            floating.point(record, port, props.fixed_ip_address, record)


class NovaFloatingIP(_FloatingIP[compute.FloatingIP.Properties], compute.FloatingIP):
    """A floating IP, by its older name."""

    def make(self, edit: Edit, props: compute.FloatingIP.Properties) -> model.FloatingIP:
        return self.allocate(edit, props.pool or "public", None)

    def more_attributes(
        self,
        ctx: Context,
        records: Records,
        record: model.FloatingIP,
        show: Mapping[str, Any],
    ) -> Mapping[str, Any]:
        return {"pool": record.network, "ip": record.address}


class _Association(Recorded[model.Association, P]):
    kind = model.Association

    def ends(self, edit: Edit, props: P) -> tuple[str, model.Port, str | None]:
        """The floating IP, the port, and which of its addresses."""
        raise NotImplementedError

    def make(self, edit: Edit, props: P) -> model.Association:
        return edit.records.add(model.Association(**edit.own(), name=edit.ctx.name, floating_ip=""))

    def configure(self, edit: Edit, record: model.Association, props: P, old: P | None) -> None:
        reference, port, fixed = self.ends(edit, props)
        outer = edit.existing(model.FloatingIP, reference)
        floating.unpoint(edit.records, record)
        floating.point(outer, port, fixed, record)
        record.floating_ip = outer.id

    def observe(self, ctx: Context, props: P) -> Observed | Gone:
        seen = super().observe(ctx, props)
        records = cloud_of(ctx).ledger.read()
        record = self.record(ctx, records)
        return seen if record and self.ports(records, record) else Gone()

    def ports(self, records: Records, record: model.Association) -> list[str]:
        port = records.need(model.FloatingIP, record.floating_ip).port
        return [port] if port else []

    def describe(self, ctx: Context, records: Records, record: model.Association) -> dict[str, Any]:
        return _describe(ctx, records, records.need(model.FloatingIP, record.floating_ip))


class FloatingIPAssociation(
    _Association[FloatingIPAssociationProperties], schema.FloatingIPAssociation
):
    """Points a floating IP at a port."""

    readable = ("port_id",)

    def ends(
        self, edit: Edit, props: FloatingIPAssociationProperties
    ) -> tuple[str, model.Port, str | None]:
        return props.floatingip_id, edit.existing(model.Port, props.port_id), props.fixed_ip_address


class NovaAssociation(
    _Association[compute.FloatingIPAssociation.Properties], compute.FloatingIPAssociation
):
    """Points a floating IP at a server's first port."""

    def observe(
        self, ctx: Context, props: compute.FloatingIPAssociation.Properties
    ) -> Observed | Gone:
        """It has no property that would show a floating IP that now leads to another server."""
        records = cloud_of(ctx).ledger.read()
        record, server = self.record(ctx, records), records.get(model.Server, props.server_id)
        if record and server and not {*self.ports(records, record)} & {*names.listed_ports(server)}:
            return Gone()
        return super().observe(ctx, props)

    def ends(
        self, edit: Edit, props: compute.FloatingIPAssociation.Properties
    ) -> tuple[str, model.Port, str | None]:
        server = edit.existing(model.Server, props.server_id)
        for port in names.ports(edit.records, server):
            if any(":" not in address for address in port.addresses):
                return props.floating_ip, port, None
        raise Failure(f"{server} has no IPv4 address to point at")
