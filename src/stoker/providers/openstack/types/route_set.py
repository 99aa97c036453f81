"""OS::Neutron::ExtraRouteSet."""

from __future__ import annotations

from collections.abc import Iterable

from stoker.plugin import Failure, Observed
from stoker.providers.openstack import kinds
from stoker.providers.openstack.fields import canonical
from stoker.providers.openstack.kinds import Real
from stoker.providers.openstack.rest import Values
from stoker.providers.openstack.setting import Setting
from stoker.providers.openstack.site import Site, commit
from stoker.providers.openstack.types.router import edit_routes
from stoker.providers.schemas import networking


def _by_key(routes: Iterable[Real]) -> dict[str, Real]:
    return {f"{canonical(r['destination'])} {canonical(r['nexthop'])}": r for r in routes}


class ExtraRouteSet(Setting, networking.ExtraRouteSet):
    """Static routes of a router, which may have others too."""

    on = "router", kinds.ROUTER

    def write(self, site: Site, owner: Real, desired: Values, old: Values) -> None:
        """A route carries no mark, so each is recorded as this set's before it is added."""
        data, present = site.ctx.data, _by_key(owner["routes"])
        wanted, ours = _by_key(desired.get("routes", ())), set(data.get("routes", ()))
        if coming := wanted.keys() - ours:
            for key in sorted(coming):
                lease = site.share_in("route of a set", owner["id"], key)
                if key in present or lease.take(["route"]) is None:
                    route = "{destination} by {nexthop}".format(**wanted[key])
                    raise Failure(f"the route to {route} exists already, and is not this set's")
            data["routes"] = sorted(ours | coming)
            raise commit()
        if missing := [route for key, route in wanted.items() if key not in present]:
            edit_routes(site, owner["id"], "add_extraroutes", missing)
        if going := [present[key] for key in ours - wanted.keys() if key in present]:
            edit_routes(site, owner["id"], "remove_extraroutes", going)
        for key in ours - wanted.keys():
            site.share_in("route of a set", owner["id"], key).give_back()
        data["routes"] = sorted(wanted)

    def read(self, site: Site, owner: Real, desired: Values) -> Observed:
        present, wanted = _by_key(owner["routes"]), desired.get("routes", ())
        found = [route for route in wanted if _by_key([route]).keys() <= present.keys()]
        return Observed({"show": {"router": owner["id"], "routes": found}}, {"routes": found})

    def take_over(self, site: Site, owner: Real, desired: Values) -> None:
        site.ctx.data["routes"] = sorted(_by_key(desired.get("routes", ())))
