"""OS::Neutron::Port on the local cloud."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from stoker.plugin import Context, Problem, Ready
from stoker.providers.local.model import ports, views
from stoker.providers.local.model import records as model
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.edit import Edit
from stoker.providers.local.types import limits
from stoker.providers.local.types.recorded import Recorded, cloud_of
from stoker.providers.schemas import port as schema
from stoker.providers.schemas.port import PortProperties


class Port(Recorded[model.Port, PortProperties], schema.Port):
    """A place on a network, with addresses and security groups, for a server or a router."""

    kind = model.Port
    readable = ("name", "admin_state_up", "port_security_enabled", "dns_name", "tags")

    def check(self, props: PortProperties) -> Iterable[Problem]:
        yield from limits.port_options(props)
        yield from limits.ignored(props, {"dns_name": limits.NO_DNS})
        yield from super().check(props)

    def make(self, edit: Edit, props: PortProperties) -> model.Port:
        return ports.new_port(edit, edit.network(props.network), props.mac_address, **edit.own())

    def configure(
        self, edit: Edit, record: model.Port, props: PortProperties, old: PortProperties | None
    ) -> None:
        record.name = edit.name(props.name)
        record.details = {
            "tags": props.tags or [],
            "dns_name": props.dns_name or "",
            "device_id": props.device_id,
            "device_owner": props.device_owner,
            "propagate_uplink_status": bool(props.propagate_uplink_status),
        }
        ports.set_options(edit, record, props, props.security_groups)
        # A port that was released, and is needed again, has its addresses back first.
        ports.restore(edit.records, record)
        desired = [
            ports.AddressRequest(each.subnet, each.ip_address) for each in props.fixed_ips or ()
        ]
        ports.set_addresses(edit, record, [] if props.no_fixed_ips else desired or None)

    def release(self, ctx: Context, props: PortProperties) -> Ready:
        with self.editing(ctx) as edit:
            if port := self.record(ctx, edit.records):
                ports.release(port)
        cloud_of(ctx).keeper.sync()
        return Ready()

    def restore(self, ctx: Context, props: PortProperties) -> Ready:
        with self.editing(ctx) as edit:
            ports.restore(edit.records, self.living(ctx, edit.records))
        return self.settle(ctx)

    def ports(self, records: Records, record: model.Port) -> list[str]:
        return [record.id]

    def describe(self, ctx: Context, records: Records, record: model.Port) -> dict[str, Any]:
        return views.port(records, record)

    def more_attributes(
        self, ctx: Context, records: Records, record: model.Port, show: Mapping[str, Any]
    ) -> Mapping[str, Any]:
        return views.surroundings(records, record)
