"""Alarms whose actions start with `trust+`, for which Aodh makes a trust from the stack's."""

from __future__ import annotations

from typing import Any

from stoker.providers.openstack.cloud import OpenStackCloud
from stoker.providers.openstack.kinds import Real
from stoker.providers.openstack.refusals import BadCredentials
from stoker.providers.openstack.rest import Rest, Values
from stoker.providers.openstack.session import Session
from stoker.providers.openstack.site import Site
from stoker.providers.openstack.statuses import Reading, State

_ACTIONS = ("alarm_actions", "ok_actions", "insufficient_data_actions")


class WithTrust(Rest):
    """Aodh's trust stays with the user who made it, though the stack may pass to another.

    So the alarm remembers that user's trust, which is not revoked while Aodh's depends on it.
    """

    def post(self, site: Site, props: Any, body: Values) -> Real:
        _remember(site, body)
        return super().post(site, props, body)

    def rewrite(self, site: Site, body: Values) -> None:
        site.session = _trustor_session(site) or site.session
        site.change(self.kind, site.id, body)
        _remember(site, body)

    def erase(self, site: Site, props: Any) -> None:
        """Only the trustor may delete Aodh's trust."""
        site.session = _trustor_session(site) or site.session
        super().erase(site, props)

    def take_over(self, site: Site, props: Any, real: Real, given: Values) -> Values:
        _remember(site, real)
        return {}

    def diagnose(self, site: Site, props: Any, real: Real) -> Reading:
        kept = site.ctx.data.get("trust")
        if kept and kept != site.ctx.stoker.credentials and _trustor_session(site) is None:
            return Reading(State.BROKEN, "its actions are sent as a user who has lost their rights")
        return super().diagnose(site, props, real)


def _remember(site: Site, alarm: Values) -> None:
    if not any(url.startswith("trust+") for key in _ACTIONS for url in alarm.get(key) or ()):
        site.ctx.data.pop("trust", None)
    elif credentials := site.ctx.stoker.credentials:
        site.ctx.data.setdefault("trust", dict(credentials))


def _trustor_session(site: Site) -> Session | None:
    """None if it has no trust, or that no longer works."""
    cloud, kept = site.ctx.stoker.cloud, site.ctx.data.get("trust")
    if not (kept and isinstance(cloud, OpenStackCloud)):
        return None
    try:
        cloud.acts_as(kept)
    except BadCredentials:
        return None
    return cloud.keystone.session(kept).in_region(site.session.region.get_region_name())
