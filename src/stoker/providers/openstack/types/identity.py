"""Keystone's domains, projects, users, groups and roles, and its catalog."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

from stoker.plugin import Failure
from stoker.providers.openstack import kinds, marks
from stoker.providers.openstack.fields import Apart, Field, Ref, Tags, spelled_as
from stoker.providers.openstack.kinds import Kind, Real
from stoker.providers.openstack.rest import Rest, Values, values_of
from stoker.providers.openstack.site import Site
from stoker.providers.openstack.types import grants
from stoker.providers.schemas import identity as schema

_DOMAIN = Ref("domain_id", of=kinds.DOMAIN)


class _InKeystone(Rest):
    longest_name = 64

    def listed(self, site: Site, props: Any, kind: Kind) -> list[Real]:
        """Keystone cuts a long listing short, and has no pages."""
        name = props.name or marks.own_name(site.ctx, self.longest_name)
        within = values_of(props).get("domain")
        domain = {"domain_id": site.id_of(kinds.DOMAIN, within)} if within else {}
        return site.session.every(kind, name=name, **domain)

    def erase(self, site: Site, props: Any) -> None:
        super().erase(site, props)
        for grant in site.ctx.data.get("granted", ()):
            site.share_in(*grant).give_back()

    def take_over(self, site: Site, props: Any, real: Real, given: Values) -> Values:
        grants.claim(site, site.id, values_of(props).get("roles", ()))
        return {}


class Project(_InKeystone, schema.Project):
    """A project, which owns resources."""

    kind = kinds.PROJECT
    fields: ClassVar = {
        "domain": _DOMAIN,
        "parent": Ref("parent_id", of=kinds.PROJECT),
        "tags": Tags(in_body=True),
    }


@dataclass(frozen=True)
class _Groups(Apart):
    def read(self, site: Site, name: str, real: Real, desired: Any) -> Any:
        joined = spelled_as(site, kinds.GROUP, list(self._joined(site)), desired)
        unlisted = ((t, site.last_id_of(kinds.GROUP, t)) for t in desired if t not in joined)
        joined += [t for t, group in unlisted if site.exists(kinds.GROUP, group, "users", site.id)]
        return [each for each in desired if each in joined]

    def apply(self, site: Site, kind: Kind, real: Real, desired: Any, old: Any) -> None:
        before = {site.last_id_of(kinds.GROUP, text) for text in old or ()}
        after, joined = (
            {site.id_of(kinds.GROUP, text) for text in desired or ()},
            self._joined(site),
        )
        for group in after - joined:
            site.send("PUT", kinds.GROUP, group, "users", site.id)
        for group in before - after:
            site.remove(kinds.GROUP, group, "users", site.id)

    def _joined(self, site: Site) -> set[str]:
        return {each["id"] for each in site.ask(kinds.USER, site.id, "groups")["groups"]}


class User(_InKeystone, schema.User):
    """A user."""

    kind = kinds.USER
    fields: ClassVar = {
        "domain": _DOMAIN,
        "email": Field(unset=None),
        "password": Field(readable=False),
        "default_project": Ref("default_project_id", of=kinds.PROJECT, unset=None),
        "groups": _Groups(),
        "roles": grants.Roles(of=kinds.USER),
    }


class Group(_InKeystone, schema.Group):
    """A group of users."""

    kind = kinds.GROUP
    fields: ClassVar = {"domain": _DOMAIN, "roles": grants.Roles(of=kinds.GROUP)}


class Role(_InKeystone, schema.Role):
    """A role."""

    kind = kinds.ROLE
    fields: ClassVar = {"domain": _DOMAIN}


class Domain(_InKeystone, schema.Domain):
    """A domain, which holds projects, users and groups."""

    kind = kinds.DOMAIN

    def erase(self, site: Site, props: Any) -> None:
        """Keystone deletes only a disabled domain, and takes all that is in it along."""
        real = None if site.ctx.progress.get("erased") else self.fetch(site, props)
        if real and real["enabled"]:
            for kind in (kinds.PROJECT, kinds.USER, kinds.GROUP):
                if held := site.session.every(kind, domain_id=site.id):
                    hint = "delete that, or disable the domain to have all in it deleted"
                    raise Failure(f"it still has the {kind.noun} {held[0]['name']}: {hint}")
            site.change(self.kind, site.id, {"enabled": False})
        super().erase(site, props)


class Region(Rest, schema.Region):
    """A region of the catalog."""

    kind, longest_name = kinds.REGION, 0
    fields: ClassVar = {"parent_region": Ref("parent_region_id", of=kinds.REGION, unset=None)}


class Service(Rest, schema.Service):
    """A service of the catalog."""

    kind = kinds.SERVICE


class Endpoint(Rest, schema.Endpoint):
    """An address of a service."""

    kind = kinds.ENDPOINT
    fields: ClassVar = {
        "region": Ref("region_id", of=kinds.REGION, unset=None),
        "service": Ref("service_id", of=kinds.SERVICE),
    }
