"""A server's network interfaces.

Each is a plug in the server's data: what was `asked` for, its `port`, and `whose` port that is.
Stoker makes the ports itself, before the server, so that it knows which is which.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from stoker.plugin import Failure
from stoker.providers.openstack import kinds, marks
from stoker.providers.openstack.fields import Field, canonical
from stoker.providers.openstack.kinds import Real
from stoker.providers.openstack.refusals import PATIENCE, Busy, Refusal
from stoker.providers.openstack.site import Site, commit, unless_gone
from stoker.providers.openstack.types import port as ports
from stoker.providers.openstack.types.floating_ip import floating_id
from stoker.providers.schemas.server import listing_order

Plug = dict[str, Any]
_OURS, _GIVEN, _NOVAS = "ours", "given", "nova"
"""Whose a port is: Stoker made it, the template names it, or Nova made it."""


def asked_for(values: Mapping[str, Any]) -> list[Real] | str:
    """The interfaces, or "auto" or "none"."""
    asked = [{k: v for k, v in each.items() if v} for each in values.get("networks") or ()]
    return (asked[0].get("allocate_network") or asked) if asked else "auto"


def _plugs_of(site: Site) -> list[Plug]:
    plugs: list[Plug] = site.ctx.data.setdefault("plugs", [])
    return plugs


def prepare(site: Site, values: Mapping[str, Any]) -> list[Plug]:
    """A port for each interface, in order. All that fits none is unplugged."""
    asked = asked_for(values)
    if isinstance(asked, str):
        drop(site, lambda plug: asked == "none" or bool(plug["asked"]))
        return []
    listed = site.ctx.data.setdefault("listed", listed_ports(site))
    real = {plug["port"]: site.get(kinds.PORT, plug["port"]) for plug in _plugs_of(site)}
    matched = _match(site, asked, [(plug, real[plug["port"]]) for plug in _plugs_of(site)])
    drop(site, lambda plug: all(plug is not each for each in matched.values()))
    count = len(_plugs_of(site))
    for index, each in enumerate(asked):
        if index not in matched:
            matched[index] = _new_plug(site, each, index, values.get("security_groups"))
            _store(site, [*_plugs_of(site), matched[index]])
    ordered = [matched[index] for index in range(len(asked))]
    for plug, each in zip(ordered, asked, strict=True):
        if plug["asked"].get("floating_ip") != each.get("floating_ip"):
            _disassociate_floating_ip(site, plug)
        plug["asked"] = each
    _store(site, ordered)
    networks = {p["port"]: (real.get(p["port"]) or {}).get("network_id", "") for p in ordered}
    site.ctx.data["listed"] = listing_order(networks, listed)
    if len(ordered) > count:
        raise commit()
    return ordered


def listed_ports(site: Site) -> list[str]:
    """The ids of its own ports, in the order of the attribute `addresses`."""
    plugged = [plug["port"] for plug in site.ctx.data.get("plugs", ())]
    return list(dict.fromkeys([*site.ctx.data.get("listed", ()), *plugged]))


def ports_of(site: Site) -> list[Real]:
    """The server's ports. One that a listing lacks is asked for by its id."""
    found = site.where(kinds.PORT, device_id=site.id)
    listed = {each["id"] for each in found}
    for plug in site.ctx.data.get("plugs", ()):
        port = None if plug["port"] in listed else site.directly().get(kinds.PORT, plug["port"])
        found += [port] if port and port["device_id"] == site.id else []
    return found


def connect(site: Site, values: Mapping[str, Any]) -> None:
    """Bring a living server's interfaces to what is asked for."""
    plugs, attached = prepare(site, values), ports_of(site)
    if asked_for(values) == "auto" and not attached and site.ctx.progress.get("unplugged"):
        site.send("POST", kinds.SERVER, site.id, "os-interface", json={"interfaceAttachment": {}})
        attached = site.where(kinds.PORT, device_id=site.id)
    if asked_for(values) == "auto" and not _plugs_of(site):
        _store(site, [{"asked": {}, "port": each["id"], "whose": _NOVAS} for each in attached])
    for plug in plugs:
        if all(plug["port"] != each["id"] for each in attached):
            ports.plug(site, site.id, plug["port"], plug["asked"].get("tag"))
        if text := plug["asked"].get("floating_ip"):
            plug["floating"] = floating_id(site, text)
            if site.need(kinds.FLOATING_IP, plug["floating"])["port_id"] != plug["port"]:
                address = {"fixed_ip_address": ip} if (ip := plug["asked"].get("fixed_ip")) else {}
                site.change(
                    kinds.FLOATING_IP, plug["floating"], {"port_id": plug["port"], **address}
                )


def drop(site: Site, goes: Callable[[Plug], bool]) -> None:
    for plug in list(filter(goes, _plugs_of(site))):
        _disassociate_floating_ip(site, plug)
        if site.id and site.get(kinds.SERVER, site.id):
            ports.unplug(site, site.id, site.get(kinds.PORT, plug["port"]))
        if plug["whose"] == _OURS:
            ports.remove(site, plug["port"])
        _store(site, [each for each in _plugs_of(site) if each is not plug])


def sweep(site: Site) -> None:
    """Remove the ports that were made for the server, and whose ids a crash has lost."""
    for port_id in strays(site):
        site.remove(kinds.PORT, port_id)


def strays(site: Site) -> list[str]:
    known = {plug["port"] for plug in _plugs_of(site)}
    made = site.where(kinds.PORT, description=marks.mark(site.ctx))
    return [port["id"] for port in made if port["id"] not in known]


def pins_something(plug: Plug) -> bool:
    """Whether a replacement of the server would need what this interface holds."""
    asked = plug["asked"]
    mac = asked.get("port_extra_properties", {}).get("mac_address")
    return bool(asked.get("port") or asked.get("fixed_ip") or mac)


def still_plugged(site: Site, desired: Sequence[Real], attached: Sequence[Real]) -> list[Real]:
    """Those of the template's entries whose ports the server has. Others' ports are no drift."""
    ids, plugs = {each["id"] for each in attached}, _plugs_of(site)
    if len(plugs) != len(desired):
        return list(desired)
    return [each for each, plug in zip(desired, plugs, strict=True) if plug["port"] in ids]


def take_over(site: Site, values: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    """Heat names the ports that it makes for a server, and lists them if it may be asked."""
    asked, attached = asked_for(values), site.where(kinds.PORT, device_id=site.id)
    listed = str(given.get("internal_ports", ""))
    entries = [] if isinstance(asked, str) else asked
    named = {site.id_of(kinds.PORT, each["port"]) for each in entries if "port" in each}

    def whose(port: Real) -> str:
        made = port["id"] in listed or port["name"].startswith(f"{site.ctx.name}-port-")
        return _GIVEN if port["id"] in named else _OURS if made else _NOVAS

    found: list[tuple[Plug, Real | None]]
    found = [({"asked": None, "port": each["id"], "whose": whose(each)}, each) for each in attached]
    matched = _match(site, entries, found)
    plugs = [matched[index] | {"asked": entries[index]} for index in sorted(matched)]
    for plug in (each for each in plugs if "floating_ip" in each["asked"]):
        plug["floating"] = floating_id(site, plug["asked"]["floating_ip"])
    _store(site, [plug | {"asked": {}} for plug, _ in found] if asked == "auto" else plugs)


def _store(site: Site, plugs: list[Plug]) -> None:
    """`internal_ports` is where Heat looks, if it adopts the server."""
    site.ctx.data["plugs"] = plugs
    ours = [{"id": plug["port"]} for plug in plugs if plug["whose"] == _OURS]
    site.ctx.data["internal_ports"] = json.dumps(ours)


def _match(
    site: Site, asked: Sequence[Real], plugs: Sequence[tuple[Plug, Real | None]]
) -> dict[int, Plug]:
    """Match ports to entries. An unchanged one keeps its port. Then the strictest choose first."""
    left, matched = [(plug, port) for plug, port in plugs if port], {}
    strictest_first = sorted(enumerate(asked), key=lambda pair: -len(pair[1]))
    for exact in (True, False):
        for index, each in strictest_first:
            fitting = (
                pair
                for pair in ([] if index in matched else left)
                if (pair[0]["asked"] == each if exact else _fits(site, each, *pair))
            )
            if found := next(fitting, None):
                matched[index] = found[0]
                left.remove(found)
    return matched


def _fits(site: Site, asked: Real, plug: Plug, port: Real) -> bool:
    before = asked if plug["asked"] is None else plug["asked"]
    if any(before.get(key) != asked.get(key) for key in ("tag", "port_extra_properties")):
        return False
    if "port" in asked or plug["whose"] == _GIVEN:
        return site.means(kinds.PORT, asked.get("port"), port["id"])
    return (
        "network" not in asked or site.means(kinds.NETWORK, asked["network"], port["network_id"])
    ) and (
        not asked.keys() & {"subnet", "fixed_ip"}
        or any(
            ("subnet" not in asked or site.means(kinds.SUBNET, asked["subnet"], ip["subnet_id"]))
            and canonical(asked.get("fixed_ip", ip["ip_address"])) == canonical(ip["ip_address"])
            for ip in port["fixed_ips"]
        )
    )


def _new_plug(site: Site, asked: Real, index: int, groups: Sequence[Any] | None) -> Plug:
    if "port" in asked:
        return {"asked": asked, "port": site.id_of(kinds.PORT, asked["port"]), "whose": _GIVEN}
    network = site.id_of(kinds.NETWORK, asked["network"]) if "network" in asked else None
    subnet = _subnet(site, asked["subnet"], network) if "subnet" in asked else None
    if (network := subnet["network_id"] if subnet else network) is None:
        raise Failure(f"networks.{index} names no network, subnet or port")
    body = {"network_id": network, "name": f"{site.ctx.name[:240]}-port-{index}"}
    if address := ports.fixed_ip(site, subnet["id"] if subnet else None, asked.get("fixed_ip")):
        body["fixed_ips"] = [address]
    extra = {"security_groups": groups or None, **asked.get("port_extra_properties", {})}
    for name, value in extra.items():
        if value not in (None, ""):
            body.update(ports.FIELDS.get(name, Field()).write(site, name, value))
    body |= {"fixed_ips": []} if extra.get("no_fixed_ips") else {}
    sweep(site)
    try:
        with marks.sending_part(site.ctx):
            made = site.make(kinds.PORT, body | {"description": marks.mark(site.ctx)})
    except Refusal as refusal:
        if marks.may_be_own_doing(site.ctx, refusal):
            raise Busy(str(refusal), 1, PATIENCE) from None
        raise
    return {"asked": asked, "port": made["id"], "whose": _OURS}


def _subnet(site: Site, text: str, network: str | None) -> Real:
    found = site.resolve(kinds.SUBNET, text)
    if network not in (None, found["network_id"]):
        raise Failure(f'the subnet "{text}" is not on the network {network}')
    return found


def _disassociate_floating_ip(site: Site, plug: Plug) -> None:
    floating = site.get(kinds.FLOATING_IP, plug["floating"]) if "floating" in plug else None
    if floating and floating["port_id"] == plug["port"]:
        with unless_gone():
            site.change(kinds.FLOATING_IP, floating["id"], {"port_id": None})
    plug.pop("floating", None)
