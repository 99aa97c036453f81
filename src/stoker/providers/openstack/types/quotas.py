"""The quotas of Nova, Neutron, Cinder and Octavia."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import ClassVar

from stoker.plugin import Observed
from stoker.providers.openstack import kinds
from stoker.providers.openstack.kinds import Kind, Real
from stoker.providers.openstack.rest import Values
from stoker.providers.openstack.session import Version
from stoker.providers.openstack.setting import Setting
from stoker.providers.openstack.site import Site, unless_gone
from stoker.providers.schemas import quotas as schema


class _Quota(Setting):
    """A limit that the template no longer gives goes back to the cloud's default."""

    on = "project", kinds.PROJECT
    limits: ClassVar[Kind]
    defaults: ClassVar[str] = "{}/defaults"
    version: ClassVar[Version | None] = None
    unused: ClassVar[Collection[str]] = ()
    also_named: ClassVar[Mapping[str, str]] = {}
    """Older names, under which the service gives a limit a second time."""

    def write(self, site: Site, owner: Real, desired: Values, old: Values) -> None:
        project, wanted = owner["id"], self._limits_in(desired)
        if dropped := self._limits_in(old).keys() - wanted.keys():
            usual = self._get(site, self.defaults.format(project))
            custom = {k for k, v in self._get(site, project).items() if usual.get(k, v) != v}
            if not wanted and custom <= dropped:  # so that it follows the defaults again
                with unless_gone():
                    site.send("DELETE", self.limits, project)
                return
            wanted |= {name: usual[name] for name in dropped}
        if wanted:
            body = self.limits.wrapped(wanted)
            site.send("PUT", self.limits, project, json=body, version=self.version)

    def read(self, site: Site, owner: Real, desired: Values) -> Observed:
        real = self._get(site, owner["id"])
        return Observed({"show": real}, {name: real[name] for name in self._limits_in(desired)})

    def _limits_in(self, values: Values) -> Values:
        return {k: v for k, v in values.items() if k != "project" and k not in self.unused}

    def _get(self, site: Site, path: str) -> Values:
        kind = self.limits
        found = site.session.request(
            kind.service, "GET", f"{kind.path}/{path}", version=self.version
        )
        limits = found[kind.one].items()
        return {self.also_named.get(k, k): v for k, v in limits if type(v) is int}


class NovaQuota(_Quota, schema.NovaQuota):
    """A project's limits in Nova."""

    limits = Kind("quota", "compute", "/os-quota-sets", "quota_set", None)
    version, unused = (2, 56), schema.NOT_IN_NOVA  # the last with the limits on injected files


class NeutronQuota(_Quota, schema.NeutronQuota):
    """A project's limits in Neutron."""

    limits, defaults = Kind("quota", "network", "/quotas", "quota", None), "{}/default"


class CinderQuota(_Quota, schema.CinderQuota):
    """A project's limits in Cinder."""

    limits = Kind("quota", "block_storage", "/os-quota-sets", "quota_set", None)


class OctaviaQuota(_Quota, schema.OctaviaQuota):
    """A project's limits in Octavia."""

    limits, defaults = Kind("quota", "load_balancer", "/lbaas/quotas", "quota", None), "defaults"
    also_named: ClassVar = {"load_balancer": "loadbalancer", "health_monitor": "healthmonitor"}
