"""OS::Neutron::Port."""

from __future__ import annotations

import secrets
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from stoker.plugin import Ready
from stoker.providers.openstack import kinds, marks
from stoker.providers.openstack.fields import Apart, Field, Ref, respelled
from stoker.providers.openstack.kinds import Real
from stoker.providers.openstack.refusals import Busy, Refusal
from stoker.providers.openstack.rest import Rest, Values, values_of
from stoker.providers.openstack.site import Site, action, commit
from stoker.providers.openstack.statuses import Reading, State, Statuses
from stoker.providers.openstack.types.neutron import NEUTRON_FIELDS
from stoker.providers.schemas import port as schema
from stoker.providers.schemas.mac_addresses import as_neutron_writes
from stoker.providers.schemas.port import PortProperties


@dataclass(frozen=True)
class Addresses(Field):
    """A list of `subnet` and `ip_address`, either of which may be left to the cloud."""

    def write(self, site: Site, name: str, value: Any) -> Mapping[str, Any]:
        asked = [
            entry
            for each in value
            if (entry := fixed_ip(site, each.get("subnet"), each.get("ip_address")))
        ]
        return {name: asked} if asked else {}

    def read(self, site: Site, name: str, real: Real, desired: Any) -> Any:
        """Those that the cloud adds by itself, as for SLAAC, do not count."""
        texts = [each.get("subnet") for each in desired]
        left = [
            {
                "subnet": site.spelling(kinds.SUBNET, ip["subnet_id"], texts),
                "ip_address": ip["ip_address"],
            }
            for ip in respelled(real[name], [each.get("ip_address") for each in desired])
        ]
        everything = list(left)
        for each in sorted(desired, key=lambda each: not each.get("ip_address")):
            fits = (ip for ip in left if all(not v or ip[k] == v for k, v in each.items()))
            if (found := next(fits, None)) is None:
                return everything
            left.remove(found)
        return desired


def fixed_ip(site: Site, subnet: str | None, address: str | None) -> Real:
    entry = {"subnet_id": subnet and site.id_of(kinds.SUBNET, subnet), "ip_address": address}
    return {key: value for key, value in entry.items() if value}


@dataclass(frozen=True)
class _AddressPairs(Field):
    def write(self, site: Site, name: str, value: Any) -> Mapping[str, Any]:
        return {name: [{key: v for key, v in each.items() if v} for each in value]}

    def read(self, site: Site, name: str, real: Real, desired: Any) -> Any:
        """Where no MAC address is asked for, the cloud fills in the port's."""
        blank = {each["ip_address"]: each for each in desired if not each.get("mac_address")}
        macs = {as_neutron_writes(mac): mac for each in desired if (mac := each.get("mac_address"))}
        return [
            blank.get(each["ip_address"])
            or each | {"mac_address": macs.get(each.get("mac_address"), each.get("mac_address"))}
            for each in respelled(real.get(name, desired), desired)
        ]


@dataclass(frozen=True)
class _Device(Field):
    def read(self, site: Site, name: str, real: Real, desired: Any) -> Any:
        """Nova writes its own, when it plugs the port in."""
        return desired if real["device_owner"].startswith("compute:") else real[name]


FIELDS: Mapping[str, Field] = {
    **NEUTRON_FIELDS,
    "network": Ref("network_id", of=kinds.NETWORK),
    "fixed_ips": Addresses(),
    "security_groups": Ref(of=kinds.SECURITY_GROUP),
    "allowed_address_pairs": _AddressPairs(unset=[]),
    "device_id": _Device(unset=""),
    "device_owner": _Device(unset=""),
    "replacement_policy": Apart(),
    "no_fixed_ips": Apart(),
}


class Port(Rest, schema.Port):
    """A place on a network, with addresses, for a server or a router to plug into."""

    kind = kinds.PORT
    fields: ClassVar = FIELDS
    statuses = Statuses(
        serving=("ACTIVE", "DOWN", "N/A"),  # DOWN while nothing is plugged in
        pending=("BUILD",),
        broken=("ERROR",),
    )

    def diagnose(self, site: Site, props: Any, real: Real) -> Reading:
        reading = super().diagnose(site, props, real)
        if reading.state is State.SERVING and real.get("binding:vif_type") == "binding_failed":
            return Reading(State.DEGRADED, "Neutron could not bind the port to its host")
        return reading

    def body(self, site: Site, props: PortProperties, names: Collection[str]) -> Values:
        body = super().body(site, props, names)
        if "no_fixed_ips" in names and props.no_fixed_ips:
            body["fixed_ips"] = []
        elif "no_fixed_ips" in names and site.id and "fixed_ips" not in body:
            subnets = site.resolve(kinds.NETWORK, props.network)["subnets"]
            body["fixed_ips"] = [{"subnet_id": each} for each in sorted(subnets)[:1]]
        if site.id and props.port_security_enabled is False and "port_security_enabled" in names:
            body.setdefault("security_groups", [])
        elif site.id and "security_groups" in names and props.security_groups is None:
            secured = site.need(self.kind, site.id).get("port_security_enabled", True)
            body["security_groups"] = (
                [site.id_of(kinds.SECURITY_GROUP, "default")] if secured else []
            )
        return body

    def put(self, site: Site, props: Any, real: Real, changed: Collection[str], old: Any) -> None:
        """An entry with only a subnet keeps the address that it has there."""
        body = self.body(site, props, changed)
        taken = {each.get("ip_address") for each in body.get("fixed_ips", ())}
        spare = [each for each in real["fixed_ips"] if each["ip_address"] not in taken]
        for entry in (each for each in body.get("fixed_ips", ()) if "ip_address" not in each):
            if held := next((e for e in spare if e["subnet_id"] == entry["subnet_id"]), None):
                entry.update(held)
                spare.remove(held)
        if body:
            site.change(self.kind, site.id, body)

    def more_attributes(self, site: Site, real: Real) -> Values:
        return {
            "security_groups": sorted(real.get("security_groups", ())),
            "subnets": [site.get(kinds.SUBNET, each["subnet_id"]) for each in real["fixed_ips"]],
            "network": site.get(kinds.NETWORK, real["network_id"]),
        }

    def erase(self, site: Site, props: Any) -> None:
        remove(site, site.id)

    @action
    def release(self, site: Site, props: PortProperties) -> Ready:
        """Its replacement may want any of its addresses, and its MAC address."""
        if (real := self.fetch(site, props)) is None:
            return Ready()
        if "held" not in site.ctx.data:
            plugged = props.mac_address and real["device_owner"].startswith("compute:")
            site.ctx.data["held"] = {
                "port": {key: real[key] for key in ("fixed_ips", "mac_address")},
                "server": real["device_id"] if plugged else None,
                "floating": [e["id"] for e in site.where(kinds.FLOATING_IP, port_id=site.id)],
            }
            raise commit()
        held = site.ctx.data["held"]
        for floating in site.where(kinds.FLOATING_IP, port_id=site.id):
            site.change(kinds.FLOATING_IP, floating["id"], {"port_id": None})
        if held["server"]:  # Neutron does not change the MAC address of a port that is bound
            unplug(site, held["server"], real)
        other = {"mac_address": "02:" + secrets.token_bytes(5).hex(":")}
        try:
            site.change(
                self.kind, site.id, {"fixed_ips": [], **(other if props.mac_address else {})}
            )
        except Refusal as refusal:
            if not (props.mac_address and refusal.status == 403):
                raise
            site.ctx.stoker.note("only an admin may change a MAC address, so it is deleted first")
            site.remove(self.kind, site.id)
        return Ready()

    @action
    def restore(self, site: Site, props: PortProperties) -> Ready:
        held = site.ctx.data.get("held")
        if held and props.mac_address and self.fetch(site, props) is None:
            self._make_again(site, props, held["port"])
        real = self.settled(site, props)
        if held:
            if lost := {key: value for key, value in held["port"].items() if real[key] != value}:
                site.change(self.kind, site.id, lost)
            for floating in filter(
                None, (site.get(kinds.FLOATING_IP, e) for e in held["floating"])
            ):
                if not floating["port_id"]:
                    site.change(kinds.FLOATING_IP, floating["id"], {"port_id": site.id})
            if held["server"] and not real["device_id"] and site.get(kinds.SERVER, held["server"]):
                plug(site, held["server"], site.id)
            del site.ctx.data["held"]
        return self.ready(site, props)

    def _make_again(self, site: Site, props: PortProperties, held: Real) -> None:
        """Undo a release that had to delete the port."""
        body = {"name": "" if props.name == "" else marks.own_name(site.ctx, self.longest_name)}
        for name, value in values_of(props).items():
            body.update(self.fields.get(name, Field()).write(site, name, value))
        mark = {"description": marks.mark(site.ctx)}
        earlier = site.where(self.kind, **mark)
        made = earlier[0] if earlier else site.make(self.kind, body | held | mark)
        site.ctx.id = made["id"]
        self.finish(site, props, made, None)


def remove(site: Site, port_id: str) -> None:
    try:
        site.remove(kinds.PORT, port_id)
    except Refusal as refusal:  # a newer Neutron lets only Nova delete a port that is plugged in
        port = site.get(kinds.PORT, port_id) if refusal.status == 403 else None
        if port and port["device_owner"].startswith("compute:"):
            unplug(site, port["device_id"], port)
        raise


def plug(site: Site, server_id: str, port_id: str, tag: str | None = None) -> None:
    attachment = {"port_id": port_id, **({"tag": tag} if tag else {})}
    site.send(
        "POST", kinds.SERVER, server_id, "os-interface", json={"interfaceAttachment": attachment}
    )


def unplug(site: Site, server_id: str, port: Real | None) -> None:
    """Raises Busy until Nova has let the port go."""
    if port is None or port["device_id"] != server_id:
        return
    if port["id"] not in (asked := site.ctx.progress.setdefault("unplugged", [])):
        site.remove(kinds.SERVER, server_id, "os-interface", port["id"])
        asked.append(port["id"])
    raise Busy(f"waiting for the server to let go of the port {port['id']}", patience=300)
