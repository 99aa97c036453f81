"""OS::Neutron::Router and OS::Neutron::RouterInterface on the local cloud."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from stoker.plugin import Context, Failure, Problem
from stoker.providers.local.model import ports, subnets, usage, views
from stoker.providers.local.model import records as model
from stoker.providers.local.model.edit import Edit
from stoker.providers.local.types import limits
from stoker.providers.local.types.recorded import Recorded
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
    """Routes between subnets. On the local cloud, its gateway leads nowhere off the machine."""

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
        record.name, record.up = props.name or edit.ctx.physical_name, props.admin_state_up
        record.details = {
            "tags": props.tags or [],
            "availability_zone_hints": props.availability_zone_hints or [],
        }
        if old is None or props.external_gateway_info != old.external_gateway_info:
            _set_gateway(edit, record, props.external_gateway_info)

    def ports(self, records: model.Records, record: model.Router) -> list[str]:
        return [port.id for port in records.all(model.Port) if port.device == record.id]

    def describe(
        self, ctx: Context, records: model.Records, record: model.Router
    ) -> dict[str, Any]:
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
    wanted = [ports.Wanted(ip.subnet, ip.ip_address) for ip in gateway.external_fixed_ips or ()]
    ports.set_addresses(edit, port, wanted or None)
    _check_overlaps(edit.records, router, port)


def _check_overlaps(records: model.Records, router: model.Router, new: model.Port) -> None:
    def ranges(port: model.Port) -> list[subnets.Block]:
        found = (records.need(model.Subnet, where) for where in port.addresses.values())
        return [subnets.block(subnet.cidr) for subnet in found]

    others = [port for port in records.all(model.Port) if port.device == router.id and port != new]
    for wanted in ranges(new):
        for held in (held for port in others for held in ranges(port)):
            if wanted.overlaps(held):
                raise Failure(f"{wanted} overlaps {held}, which {router} already has")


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
            ports.set_addresses(edit, port, [ports.Wanted(subnet.id, subnet.gateway)])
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

    def ports(self, records: model.Records, record: model.RouterInterface) -> list[str]:
        return [record.port]

    def describe(
        self, ctx: Context, records: model.Records, record: model.RouterInterface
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
