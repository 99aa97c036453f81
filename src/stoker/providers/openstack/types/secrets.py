"""Barbican's secrets, containers and orders. The id of each is its ref, as in Heat."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, ClassVar

from stoker.providers.openstack import kinds
from stoker.providers.openstack.fields import Field
from stoker.providers.openstack.kinds import Kind, Real
from stoker.providers.openstack.rest import Rest, Values
from stoker.providers.openstack.site import Site
from stoker.providers.openstack.statuses import Reading, State, Statuses
from stoker.providers.schemas import secrets as schema


def _payload(site: Site, secret: Real) -> str | None:
    if (content_type := secret.get("content_types", {}).get("default")) is None:
        return None  # it has none yet
    asked = kinds.SECRET, secret["secret_ref"], "payload"
    return schema.payload_text(
        site.exchange("GET", *asked, headers={"Accept": content_type}).content
    )


def _refs(container: Real) -> dict[str, str]:
    return {each["name"]: each["secret_ref"] for each in container["secret_refs"]}


class _InBarbican(Rest):
    marked = None
    statuses = Statuses(serving=("ACTIVE",), pending=("PENDING",), broken=("ERROR",))

    def reading(self, real: Real) -> Reading:
        state, reason = super().reading(real)
        said = state is State.BROKEN and real.get("error_reason")
        return Reading(state, f"{reason}: {said}" if said else reason)


class Secret(_InBarbican, schema.Secret):
    """A password, a key or a certificate. `get_resource` gives its ref."""

    kind = kinds.SECRET

    def body(self, site: Site, props: Any, names: Collection[str]) -> Values:
        body = super().body(site, props, names)
        return {"payload_content_type": "text/plain", **body} if "payload" in body else body

    def more_attributes(self, site: Site, real: Real) -> Values:
        wanted = site.wants("decrypted_payload")
        return {"decrypted_payload": _payload(site, real)} if wanted else {}


class _Container(_InBarbican, schema.Container):
    kind = kinds.SECRET_CONTAINER

    def body(self, site: Site, props: Any, names: Collection[str]) -> Values:
        body = super().body(site, props, {"name"} & set(names))
        if site.id:
            return body
        refs = [
            {"name": name, "secret_ref": site.id_of(kinds.SECRET, ref)}
            for name, ref in self.refs(props).items()
        ]
        return body | {"type": self.container_type, "secret_refs": refs}

    def more_attributes(self, site: Site, real: Real) -> Values:
        listed = sorted(real["secret_refs"], key=lambda each: each["secret_ref"])
        return {"secret_refs": _refs(real), "show": real | {"secret_refs": listed}}


class GenericContainer(_Container, schema.GenericContainer):
    """Secrets that belong together. `get_resource` gives its ref."""


class CertificateContainer(_Container, schema.CertificateContainer):
    """A certificate and its key, as a listener takes them. `get_resource` gives its ref."""


class RSAContainer(_Container, schema.RSAContainer):
    """A pair of RSA keys. `get_resource` gives its ref."""


class Order(_InBarbican, schema.Order):
    """Has Barbican make a key, or a pair. As in Heat, what it has made outlives it."""

    kind = kinds.ORDER
    fields: ClassVar = {
        "pass_phrase": Field("passphrase"),
        "source_container_ref": Field("container_ref"),
    }

    def post(self, site: Site, props: Any, body: Values) -> Real:
        return site.make(self.kind, {"type": body.pop("type"), "meta": body})

    def listed(self, site: Site, props: Any, kind: Kind) -> list[Real]:
        return [each | {"name": each["meta"].get("name")} for each in site.ours(kind)]

    def more_attributes(self, site: Site, real: Real) -> Values:
        meta = {key: value for key, value in real["meta"].items() if key != "passphrase"}
        found: Values = {"show": real | {"meta": meta}}
        wanted = [
            name for name, each in self.attributes.items() if each.costly and site.wants(name)
        ]
        holder = wanted and real.get("container_ref")
        container = site.directly().get(kinds.SECRET_CONTAINER, holder) if holder else None
        for name in wanted:
            ref = _refs(container).get(name) if container else None
            secret = site.directly().get(kinds.SECRET, ref) if ref else None
            found[name] = secret and _payload(site, secret)
        return found

    def erase(self, site: Site, props: Any) -> None:
        real = None if site.ctx.progress.get("erased") else self.fetch(site, props)
        super().erase(site, props)
        if real and (made := real.get("secret_ref") or real.get("container_ref")):
            site.ctx.stoker.note(f"what it has made stays in Barbican, at {made}")
