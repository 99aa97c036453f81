"""OS::Neutron::Net on the local cloud."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from stoker.plugin import Context, Failure, Problem
from stoker.providers.local.model import records as model
from stoker.providers.local.model import views
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.edit import Edit
from stoker.providers.local.types import limits
from stoker.providers.local.types.recorded import Recorded
from stoker.providers.schemas import network as schema
from stoker.providers.schemas import networking
from stoker.providers.schemas.network import NetProperties

_IGNORED = {
    "value_specs": limits.NO_EXTENSIONS,
    "tenant_id": limits.OWN_PROJECT,
    "dhcp_agent_ids": limits.NO_AGENTS,
    "qos_policy": limits.NO_QOS,
    "dns_domain": limits.NO_DNS,
}


class _Network(Recorded[model.Network, Any]):
    kind = model.Network
    readable = ("name", "admin_state_up", "shared", "port_security_enabled", "tags")

    def make(self, edit: Edit, props: NetProperties) -> model.Network:
        return edit.records.add(model.Network(**edit.own()))

    def configure(
        self, edit: Edit, record: model.Network, props: NetProperties, old: NetProperties | None
    ) -> None:
        for port in edit.records.where(model.Port, network=record.id):
            if not props.shared and port.project != record.project:
                raise Failure(f"{record} must stay shared while another project uses it")
        record.name = edit.name(props.name)
        record.up, record.shared = props.admin_state_up, props.shared
        record.port_security = props.port_security_enabled is not False
        record.details = {
            "tags": props.tags or [],
            "dns_domain": props.dns_domain or "",
            "availability_zone_hints": props.availability_zone_hints or [],
        }

    def ports(self, records: Records, record: model.Network) -> list[str]:
        return [port.id for port in records.where(model.Port, network=record.id)]

    def describe(self, ctx: Context, records: Records, record: model.Network) -> dict[str, Any]:
        return views.network(records, record)

    def more_attributes(
        self, ctx: Context, records: Records, record: model.Network, show: Mapping[str, Any]
    ) -> Mapping[str, Any]:
        return {"segments": []}


class Net(_Network, schema.Net):
    """A layer 2 network: on the local cloud, a bridge in a namespace that Stoker owns."""

    def check(self, props: NetProperties) -> Iterable[Problem]:
        return limits.ignored(props, _IGNORED)


class ProviderNet(_Network, networking.ProviderNet):
    """A network like any other, since the local cloud has no physical one."""

    simulated = "it is tied to no physical network"

    def check(self, props: networking.ProviderNet.Properties) -> Iterator[Problem]:
        yield from super().check(props)
        physical = dict.fromkeys(("physical_network", "segmentation_id"), "a network is a bridge")
        common = {name: _IGNORED[name] for name in ("tenant_id", "dns_domain")}
        yield from limits.ignored(props, physical | common)
