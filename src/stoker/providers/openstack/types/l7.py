"""Octavia's L7 policies and rules."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, ClassVar

from stoker.providers.openstack import kinds
from stoker.providers.openstack.fields import Field, Ref
from stoker.providers.openstack.kinds import Real
from stoker.providers.openstack.rest import Values
from stoker.providers.openstack.site import Site
from stoker.providers.openstack.types.octavia import BalancerPart
from stoker.providers.schemas import l7 as schema


class L7Policy(BalancerPart, schema.L7Policy):
    """What a listener does with the requests that match all of the policy's rules."""

    kind = kinds.L7_POLICY
    fields: ClassVar = {
        "listener": Ref("listener_id", of=kinds.LISTENER),
        "redirect_pool": Ref("redirect_pool_id", of=kinds.POOL),
        "position": Field(readable=False),  # Octavia renumbers them as others come and go
    }

    def body(self, site: Site, props: Any, names: Collection[str]) -> Values:
        """Octavia checks an action against the target that comes with it."""
        together = {"action", "redirect_pool", "redirect_url"}
        body = super().body(site, props, {*names, *together} if together & {*names} else names)
        return body | ({"position": int(body["position"])} if "position" in body else {})

    def holder(self, site: Site, real: Real) -> Real | None:
        return site.get(kinds.LISTENER, real["listener_id"])


class L7Rule(BalancerPart, schema.L7Rule):
    """One condition of an L7 policy."""

    kind, parent, marked, longest_name = kinds.L7_RULE, "l7policy", None, 0
    likeness = ("type", "compare_type", "value", "invert")
    fields: ClassVar = {"key": Field(unset=None)}

    def holder(self, site: Site, real: Real) -> Real | None:
        policy = site.get(kinds.L7_POLICY, site.ctx.data["parent"])
        return policy and site.get(kinds.LISTENER, policy["listener_id"])
