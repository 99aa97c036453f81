"""OS::Neutron::Router and OS::Neutron::RouterInterface on the local cloud."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from stoker.plugin import Context, Failure, Gone, Observed, Problem
from stoker.providers.local.model import ports, subnets, usage, views
from stoker.providers.local.model import records as model
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.edit import Edit
from stoker.providers.local.types import limits
from stoker.providers.local.types.recorded import Recorded, cloud_of
from stoker.providers.schemas import networking
from stoker.providers.schemas import router as schema
from stoker.providers.schemas.router import Gateway, RouterInterfaceProperties, RouterProperties

_IGNORED = {
    "value_specs": limits.NO_EXTENSIONS,
    "tenant_id": limits.OWN_PROJECT,
    "l3_agent_id": limits.NO_AGENTS,
    "l3_agent_ids": limits.NO_AGENTS,
    "distributed": limits.ONE_MACHINE,
    "ha": limits.ONE_MACHINE,
}


class Router(Recorded[model.Router, RouterProperties], schema.Router):
    """Routes between subnets. On the local cloud, the way out is a setting, and needs none."""

    kind = model.Router
    readable = ("name", "admin_state_up", "tags")

    def check(self, props: RouterProperties) -> Iterable[Problem]:
        yield from limits.ignored(props, _IGNORED)
        yield from super().check(props)

    def make(self, edit: Edit, props: RouterProperties) -> model.Router:
        return edit.records.add(model.Router(**edit.own()))

    def configure(
        self,
        edit: Edit,
        record: model.Router,
        props: RouterProperties,
        old: RouterProperties | None,
    ) -> None:
        record.name, record.up = edit.name(props.name), props.admin_state_up
        record.details = {
            "tags": props.tags or [],
            "availability_zone_hints": props.availability_zone_hints or [],
        }
        if old is None or props.external_gateway_info != old.external_gateway_info:
            _set_gateway(edit, record, props.external_gateway_info)

    def ports(self, records: Records, record: model.Router) -> list[str]:
        return [port.id for port in records.where(model.Port, device=record.id)]

    def describe(self, ctx: Context, records: Records, record: model.Router) -> dict[str, Any]:
        return views.router(records, record)


def _set_gateway(edit: Edit, router: model.Router, gateway: Gateway | None) -> None:
    network = edit.network(gateway.network) if gateway is not None else None
    port = edit.records.get(model.Port, router.gateway_port)
    if port is not None and (network is None or port.network != network.id):
        usage.remove(edit.records, port)
        port = router.gateway_port = None
    if gateway is None or network is None:
        return
    if port is None:
        port = ports.new_port(edit, network, **edit.part(), owner=router.id)
        ports.plug(edit.records, port, router)
    router.gateway_port, router.snat = port.id, gateway.enable_snat is not False
    desired = [
        ports.AddressRequest(ip.subnet, ip.ip_address) for ip in gateway.external_fixed_ips or ()
    ]
    ports.set_addresses(edit, port, desired or None)
    _check_overlaps(edit.records, router, port)


def _check_overlaps(records: Records, router: model.Router, new: model.Port) -> None:
    def ranges(port: model.Port) -> list[subnets.Block]:
        found = (records.need(model.Subnet, where) for where in port.addresses.values())
        return [subnets.block(subnet.cidr) for subnet in found]

    others = [port for port in records.where(model.Port, device=router.id) if port != new]
    for desired in ranges(new):
        for held in (held for port in others for held in ranges(port)):
            if desired.overlaps(held):
                raise Failure(f"{desired} overlaps {held}, which {router} already has")


class RouterInterface(
    Recorded[model.RouterInterface, RouterInterfaceProperties], schema.RouterInterface
):
    """Connects a router to a subnet."""

    kind = model.RouterInterface

    def make(self, edit: Edit, props: RouterInterfaceProperties) -> model.RouterInterface:
        router, fields = edit.router(props.router), edit.own()
        if props.port:
            port = edit.existing(model.Port, props.port)
            if port.device == router.id or not port.addresses:
                raise Failure(f"{port} has no address, or {router} has it already")
        else:
            subnet = subnets.subnet_named(edit, props.subnet or "", None)
            if subnet.gateway is None:
                raise Failure(f"{subnet} has no gateway address for a router to take")
            network = edit.records.need(model.Network, subnet.network)
            port = ports.new_port(edit, network, **edit.part(), owner=fields["id"])
            ports.set_addresses(edit, port, [ports.AddressRequest(subnet.id, subnet.gateway)])
        ports.plug(edit.records, port, router)
        _check_overlaps(edit.records, router, port)
        fields["name"] = edit.ctx.name
        return edit.records.add(model.RouterInterface(**fields, router=router.id, port=port.id))

    def remove(self, edit: Edit, record: model.RouterInterface) -> None:
        edit.records.remove(record)
        port = edit.records.need(model.Port, record.port)
        port.device = None
        if port.owner == record.id:
            usage.remove(edit.records, port)

    def ports(self, records: Records, record: model.RouterInterface) -> list[str]:
        return [record.port]

    def describe(
        self, ctx: Context, records: Records, record: model.RouterInterface
    ) -> dict[str, Any]:
        port = records.need(model.Port, record.port)
        return {
            "id": record.router,
            "port_id": port.id,
            "network_id": port.network,
            "subnet_id": next(iter(port.addresses.values()), None),
            "subnet_ids": list(port.addresses.values()),
            "tenant_id": record.project,
        }


class RouterGateway(
    Recorded[model.Gateway, networking.RouterGateway.Properties], networking.RouterGateway
):
    """Connects a router to an external network. A gateway that is there already is left there."""

    kind = model.Gateway

    def make(self, edit: Edit, props: networking.RouterGateway.Properties) -> model.Gateway:
        router, network = edit.router(props.router_id), edit.network(props.network)
        record = model.Gateway(**edit.own(), router=router.id, network=network.id)
        if not _has_gateway(edit.records, record):
            _set_gateway(edit, router, Gateway.of(network=network.id))
            record.port = router.gateway_port
        return edit.records.add(record)

    def observe(self, ctx: Context, props: networking.RouterGateway.Properties) -> Observed | Gone:
        records = cloud_of(ctx).ledger.read()
        record = self.record(ctx, records)
        return super().observe(ctx, props) if record and _has_gateway(records, record) else Gone()

    def remove(self, edit: Edit, record: model.Gateway) -> None:
        edit.records.remove(record)
        router = edit.records.need(model.Router, record.router)
        if record.port and record.port == router.gateway_port:
            _set_gateway(edit, router, None)

    def ports(self, records: Records, record: model.Gateway) -> list[str]:
        return [record.port] if record.port else []

    def describe(self, ctx: Context, records: Records, record: model.Gateway) -> dict[str, Any]:
        return {"router_id": record.router, "network_id": record.network}


def _has_gateway(records: Records, desired: model.Gateway) -> bool:
    port = records.get(model.Port, records.need(model.Router, desired.router).gateway_port)
    return port is not None and port.network == desired.network


class ExtraRoute(Recorded[model.Route, networking.ExtraRoute.Properties], networking.ExtraRoute):
    """One static route of a router. A server does not forward, so its next hop is a router."""

    kind = model.Route

    def make(self, edit: Edit, props: networking.ExtraRoute.Properties) -> model.Route:
        records, router = edit.records, edit.router(props.router_id)
        to, via = subnets.block(props.destination), subnets.address(props.nexthop)
        own = records.where(model.Port, device=router.id)
        near = (records.need(model.Subnet, each) for p in own for each in p.addresses.values())
        if to.version != via.version or all(via not in subnets.block(s.cidr) for s in near):
            raise Failure(f"{router} has no IPv{to.version} subnet that holds the next hop {via}")
        route = model.Route(**edit.own(), router=router.id, destination=str(to), nexthop=str(via))
        if records.where(model.Route, router=router.id, destination=route.destination):
            raise Failure(f"{router} has a route to {to} already")
        route.name = edit.ctx.name
        return records.add(route)

    def collides(
        self, props: networking.ExtraRoute.Properties, old: networking.ExtraRoute.Properties
    ) -> bool:
        return (props.router_id, props.destination) == (old.router_id, old.destination)

    def ports(self, records: Records, record: model.Route) -> list[str]:
        return [port.id for port in records.where(model.Port, device=record.router)]

    def describe(self, ctx: Context, records: Records, record: model.Route) -> dict[str, Any]:
        hop = {"destination": record.destination, "nexthop": record.nexthop}
        return {"router_id": record.router, **hop}
