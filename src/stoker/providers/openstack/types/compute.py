"""Nova's key pairs, server groups and flavors."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, ClassVar

from stoker.plugin import Context, Failure, Gone, Observed
from stoker.providers.openstack import kinds
from stoker.providers.openstack.fields import Apart, Field, Pairs, Ref
from stoker.providers.openstack.kinds import Kind, Real
from stoker.providers.openstack.refusals import Refusal
from stoker.providers.openstack.rest import Rest, Values
from stoker.providers.openstack.session import unless_missing
from stoker.providers.openstack.site import Site, commit
from stoker.providers.openstack.types.access import Access
from stoker.providers.schemas import compute, keypair


class KeyPair(Rest, keypair.KeyPair):
    """A public key for logging in to servers. Its id is its name.

    It belongs to a user and not to a project, so it is left alone when the stack acts as another.
    """

    kind, marked = kinds.KEY_PAIR, None
    fields: ClassVar = {"save_private_key": Apart(), "user": Ref("user_id", of=kinds.USER)}

    def body(self, site: Site, props: keypair.KeyPairProperties, names: Collection[str]) -> Values:
        """A pair is made here and stored first, so that a crash cannot lose its private half."""
        body, data = super().body(site, props, names), site.ctx.data
        if not site.id and "public_key" not in data:
            data["user"] = body.get("user_id") or site.session.access.user_id
            data["public_key"], private = (
                (props.public_key, "")
                if props.public_key
                else keypair.generate(props.type or "ssh")
            )
            data["private_key"] = private if props.save_private_key else ""
            raise commit()
        return body if site.id else body | {"public_key": data["public_key"]}

    def fetch(self, site: Site, props: Any) -> Real | None:
        """One of the same name with another key is not ours."""
        owner = self._owner(site)
        real = (
            site.session.get(self.kind, site.id, **owner) if owner else site.get(self.kind, site.id)
        )
        ours = site.ctx.data.get("public_key", "").strip()
        return real if real and ours in ("", real["public_key"].strip()) else None

    def listed(self, site: Site, props: Any, kind: Kind) -> list[Real]:
        ours = site.ctx.data.get("public_key", "").strip()
        found = site.session.every(kind, **self._owner(site))
        return [each for each in found if each["public_key"].strip() == ours]

    def find_twins(self, ctx: Context, props: Any) -> list[str]:
        """A key that was made for this resource is as good as a token."""
        made = "public_key" in ctx.data and not props.public_key
        return [each["name"] for each in self.listed(Site(ctx), props, self.kind)] if made else []

    def observe(self, ctx: Context, props: Any) -> Observed | Gone:
        try:
            return super().observe(ctx, props)
        except Refusal as refusal:
            if refusal.status == 403 and self._owner(Site(ctx)):
                return Observed()
            raise

    def more_attributes(self, site: Site, real: Real) -> Values:
        shown = {key: real.get(key) for key in ("name", "public_key", "fingerprint", "type")}
        return {"private_key": site.ctx.data.get("private_key", ""), "show": shown}

    def erase(self, site: Site, props: Any) -> None:
        owner = self._owner(site)
        try:
            if self.fetch(site, props):
                with unless_missing(site.id):
                    site.session.request("compute", "DELETE", self.kind.at(site.id), params=owner)
        except Refusal as refusal:
            if not (owner and refusal.status == 403):
                raise
            site.ctx.stoker.note(f"it is left in place, since it is the user {owner['user_id']}'s")

    def adopt(self, ctx: Context, props: Any) -> Any:
        if props.user or ctx.data.get("user"):
            ctx.progress["owner"] = Site(ctx).id_of(kinds.USER, ctx.data.get("user") or props.user)
        return super().adopt(ctx, props)

    def take_over(self, site: Site, props: Any, real: Real, given: Values) -> Values:
        known = given.get("public_key") or props.public_key
        if known and known.strip() != real["public_key"].strip():
            raise Failure(
                f"this user's key pair {site.id} is another: the stack's own user must do this"
            )
        site.ctx.data |= {"user": real["user_id"], "public_key": real["public_key"]}
        site.ctx.data["private_key"] = given.get("private_key") or ""
        return {}

    def _owner(self, site: Site) -> dict[str, str]:
        user = site.ctx.data.get("user") or site.ctx.progress.get("owner")
        return {"user_id": user} if user not in (None, site.session.access.user_id) else {}


class ServerGroup(Rest, compute.ServerGroup):
    """Servers that are kept together, or apart."""

    kind, marked = kinds.SERVER_GROUP, None

    def body(self, site: Site, props: Any, names: Collection[str]) -> Values:
        body = super().body(site, props, {"name"} & set(names))
        if site.id:
            return body
        if len(set(props.policies)) != 1:
            raise Failure("a server group has exactly one policy")
        most = props.rules and props.rules.max_server_per_host
        if site.session.has_version("compute", (2, 64)):
            rules = {"rules": {"max_server_per_host": int(most)}} if most else {}
            return body | {"policy": props.policies[0], **rules}
        if most:
            raise Failure("rules needs microversion 2.64, which this Nova lacks")
        return body | {"policies": props.policies[:1]}


class Flavor(Rest, compute.Flavor):
    """A size of server."""

    kind = kinds.FLAVOR
    fields: ClassVar = {
        "flavorid": Field("id"),
        "ephemeral": Field("OS-FLV-EXT-DATA:ephemeral"),
        "is_public": Field("os-flavor-access:is_public"),
        "extra_specs": Pairs("extra_specs", path="os-extra_specs", in_create=False, text=str),
        "tenants": Access(
            of=kinds.FLAVOR,
            public="os-flavor-access:is_public",
            listing="os-flavor-access",
            verbs=("addTenantAccess", "removeTenantAccess"),
            word="tenant",
        ),
    }

    def more_attributes(self, site: Site, real: Real) -> Values:
        return {"is_public": real["os-flavor-access:is_public"]}


@dataclass(frozen=True)
class _Hosts(Apart):
    def read(self, site: Site, name: str, real: Real, desired: Any) -> Any:
        return [host for host in desired if host in real["hosts"]]

    def apply(self, site: Site, kind: Kind, real: Real, desired: Any, old: Any) -> None:
        present, wanted = set(real["hosts"]), set(desired or ())
        going = present & set(old or ()) - wanted
        for verb, hosts in (("add_host", wanted - present), ("remove_host", going)):
            for host in hosts:
                site.send("POST", kind, site.id, "action", json={verb: {"host": host}})


@dataclass(frozen=True, kw_only=True)
class _AggregateMetadata(Pairs):
    def apply(self, site: Site, kind: Kind, real: Real, desired: Any, old: Any) -> None:
        texts = dict.fromkeys(old or ()) | self._texts(desired)  # null removes a key
        if changed := {k: v for k, v in texts.items() if real["metadata"].get(k) != v}:
            site.send("POST", kind, site.id, "action", json={"set_metadata": {"metadata": changed}})


class HostAggregate(Rest, compute.HostAggregate):
    """Hosts that the scheduler treats alike, and that may be an availability zone."""

    kind, marked = kinds.AGGREGATE, None
    fields: ClassVar = {
        "availability_zone": Field(unset=None),
        "hosts": _Hosts(),
        "metadata": _AggregateMetadata("metadata", in_create=False, text=str),
    }

    def erase(self, site: Site, props: Any) -> None:
        """Nova deletes none that has hosts, so one that another has added stops it."""
        if real := self.fetch(site, props):
            _Hosts().apply(site, self.kind, real, None, props.hosts)
        super().erase(site, props)
