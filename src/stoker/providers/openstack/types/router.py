"""Neutron's routers, with their interfaces, gateways and routes."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from stoker.providers.openstack import kinds
from stoker.providers.openstack.fields import Field, canonical
from stoker.providers.openstack.kinds import Real
from stoker.providers.openstack.link import Ends, Link
from stoker.providers.openstack.refusals import NoRoute
from stoker.providers.openstack.rest import Rest
from stoker.providers.openstack.site import Site, unless_gone
from stoker.providers.openstack.statuses import Statuses
from stoker.providers.openstack.types.neutron import NEUTRON_FIELDS, Agents
from stoker.providers.openstack.types.port import Addresses
from stoker.providers.schemas import networking, router

_GATEWAY, _IPS = "external_gateway_info", "external_fixed_ips"
_AGENTS = Agents(listing="l3-agents", hosted="l3-routers")
_route_table_lock = threading.Lock()


@dataclass(frozen=True)
class _Gateway(Field):
    def write(self, site: Site, name: str, value: Any) -> Mapping[str, Any]:
        gateway = {"network_id": site.id_of(kinds.NETWORK, value["network"])}
        if value.get("enable_snat") is not None:
            gateway["enable_snat"] = value["enable_snat"]
        return {name: {**gateway, **Addresses().write(site, _IPS, value.get(_IPS) or ())}}

    def read(self, site: Site, name: str, real: Real, desired: Any) -> Any:
        if not (found := real.get(name)):
            return None
        return {
            "network": site.spelling(kinds.NETWORK, found["network_id"], [desired["network"]]),
            "enable_snat": found.get("enable_snat", desired.get("enable_snat")),
            _IPS: Addresses().read(site, _IPS, found, desired.get(_IPS) or []),
        }


class Router(Rest, router.Router):
    """Routes between subnets, and to an external network."""

    kind = kinds.ROUTER
    statuses = Statuses(
        serving=("ACTIVE",), pending=("BUILD", "ALLOCATING"), degraded=("DOWN",), broken=("ERROR",)
    )
    fields: ClassVar = {
        **NEUTRON_FIELDS,
        _GATEWAY: _Gateway(unset={}),
        "l3_agent_id": _AGENTS,
        "l3_agent_ids": _AGENTS,
    }


class RouterInterface(Link, router.RouterInterface):
    """Connects a router to a subnet."""

    noun = "the router's interface"

    def ends(self, site: Site, props: router.RouterInterfaceProperties) -> Ends:
        kind, text = (kinds.PORT, props.port) if props.port else (kinds.SUBNET, props.subnet)
        return {
            "router": site.id_of(kinds.ROUTER, props.router),
            "key": f"{kind.one}_id",
            "id": site.id_of(kind, text),
        }

    def present(self, site: Site, ends: Ends) -> Real | None:
        if site.get(kinds.ROUTER, ends["router"]) is None:
            return None
        found = self._among(site.where(kinds.PORT, device_id=ends["router"]), ends)
        known = ends["id"] if ends["key"] == "port_id" else site.ctx.data.get("port")
        if found is None and known:  # a listing may be partial
            port = site.get(kinds.PORT, known)
            found = self._among(
                [port] if port and port["device_id"] == ends["router"] else [], ends
            )
        if found:
            site.ctx.data["port"] = found["port_id"]
        return found

    def _among(self, ports: list[Real], ends: Ends) -> Real | None:
        for port in (each for each in ports if "interface" in each["device_owner"]):
            subnets = [each["subnet_id"] for each in port["fixed_ips"]]
            if ends["id"] in (port["id"], *subnets):
                ids = {"port_id": port["id"], "network_id": port["network_id"]}
                return {"id": ends["router"], **ids, "subnet_ids": subnets, ends["key"]: ends["id"]}
        return None

    def tie(self, site: Site, ends: Ends) -> None:
        self._edit(site, ends, "add_router_interface")

    def untie(self, site: Site, ends: Ends) -> None:
        with unless_gone():
            self._edit(site, ends, "remove_router_interface")

    def id_for(self, site: Site, ends: Ends) -> str:
        return f"{ends['router']}:{ends['key']}={ends['id']}"

    def _edit(self, site: Site, ends: Ends, verb: str) -> None:
        site.send("PUT", kinds.ROUTER, ends["router"], verb, json={ends["key"]: ends["id"]})


class RouterGateway(Link, networking.RouterGateway):
    """Connects a router to an external network."""

    noun, tolerant = "the router's gateway", True

    def ends(self, site: Site, props: networking.RouterGateway.Properties) -> Ends:
        return {
            "router": site.id_of(kinds.ROUTER, props.router_id),
            "network": site.id_of(kinds.NETWORK, props.network),
        }

    def present(self, site: Site, ends: Ends) -> Real | None:
        gateway: Real = (site.get(kinds.ROUTER, ends["router"]) or {}).get(_GATEWAY) or {}
        return gateway if gateway.get("network_id") == ends["network"] else None

    def tie(self, site: Site, ends: Ends) -> None:
        site.change(kinds.ROUTER, ends["router"], {_GATEWAY: {"network_id": ends["network"]}})

    def untie(self, site: Site, ends: Ends) -> None:
        site.change(kinds.ROUTER, ends["router"], {_GATEWAY: {}})

    def id_for(self, site: Site, ends: Ends) -> str:
        return f"{ends['router']}:{ends['network']}"


class ExtraRoute(Link, networking.ExtraRoute):
    """One static route of a router."""

    noun = "the route"

    def ends(self, site: Site, props: networking.ExtraRoute.Properties) -> Ends:
        router_id = site.id_of(kinds.ROUTER, props.router_id)
        return {"router": router_id, "destination": props.destination, "nexthop": props.nexthop}

    def present(self, site: Site, ends: Ends) -> Real | None:
        routes = (site.get(kinds.ROUTER, ends["router"]) or {}).get("routes", ())
        return next((route for route in routes if _is(route, ends)), None)

    def tie(self, site: Site, ends: Ends) -> None:
        self._edit(site, ends, "add_extraroutes")

    def untie(self, site: Site, ends: Ends) -> None:
        self._edit(site, ends, "remove_extraroutes")

    def id_for(self, site: Site, ends: Ends) -> str:
        return ":".join(ends[key] for key in ("router", "destination", "nexthop"))

    def _edit(self, site: Site, ends: Ends, verb: str) -> None:
        route = {key: ends[key] for key in ("destination", "nexthop")}
        edit_routes(site, ends["router"], verb, [route])


def edit_routes(site: Site, router_id: str, verb: str, routes: list[Real]) -> None:
    try:
        site.send("PUT", kinds.ROUTER, router_id, verb, json={"router": {"routes": routes}})
    except NoRoute:
        with _route_table_lock:  # this Neutron lacks the extension extraroute-atomic
            table = site.need(kinds.ROUTER, router_id)["routes"]
            table = [each for each in table if not any(_is(each, route) for route in routes)]
            table += routes if verb == "add_extraroutes" else []
            site.change(kinds.ROUTER, router_id, {"routes": table})


def _is(route: Real, ends: Ends) -> bool:
    return all(canonical(route[key]) == canonical(ends[key]) for key in ("destination", "nexthop"))
