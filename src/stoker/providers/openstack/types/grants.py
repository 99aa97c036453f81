"""Roles that users and groups hold. One that was held before is never taken away."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from stoker.plugin import Context, Gone, Observed, Ready, ResourceType
from stoker.providers.openstack import kinds
from stoker.providers.openstack.fields import Apart
from stoker.providers.openstack.kinds import Kind, Real
from stoker.providers.openstack.site import Site, action, commit
from stoker.providers.schemas import identity as schema

_SCOPES = {"project": kinds.PROJECT, "domain": kinds.DOMAIN}

_Grant = tuple[str, str, str, str]
"""The kind of scope, and the ids of the scope, of the holder and of the role."""


def _grant(site: Site, holder: str, entry: Mapping[str, Any], *, afresh: bool) -> _Grant:
    meaning, scope = (
        site.id_of if afresh else site.last_id_of,
        "project" if entry.get("project") else "domain",
    )
    return scope, meaning(_SCOPES[scope], entry[scope]), holder, meaning(kinds.ROLE, entry["role"])


def _held(site: Site, kind: Kind, holder: str) -> set[_Grant]:
    query = {f"{kind.noun}.id": holder}
    listed = site.shared(("roles", holder), lambda: site.session.every(kinds.ASSIGNMENT, **query))
    return {
        (scope, each["scope"][scope]["id"], holder, each["role"]["id"])
        for each in listed
        for scope in _SCOPES
        if scope in each["scope"] and "OS-INHERIT:inherited_to" not in each["scope"]
    }


def _still_held(site: Site, kind: Kind, holder: str, desired: Iterable[Real]) -> list[Real]:
    held, afresh = _held(site, kind, holder), not site.observing
    grants = ((each, _grant(site, holder, each, afresh=afresh)) for each in desired)
    return [each for each, grant in grants if grant in held or _is_held(site, kind, grant)]


def _is_held(site: Site, kind: Kind, grant: _Grant) -> bool:
    """Keystone cuts a long listing short."""
    scope, scope_id, holder, role = grant
    return site.exists(_SCOPES[scope], scope_id, f"{kind.noun}s", holder, "roles", role)


def _assign(site: Site, kind: Kind, holder: str, desired: Iterable[Real]) -> None:
    """What it is about to grant is stored first, as its own."""
    after = {_grant(site, holder, each, afresh=True) for each in desired}
    missing = after - _held(site, kind, holder) if after else set()
    missing = {grant for grant in missing if not _is_held(site, kind, grant)}
    ours: set[Any] = set(map(tuple, site.ctx.data.get("granted", ())))
    shared = {grant for grant in after - ours if site.is_shared(site.share_in(*grant))}
    if (missing | shared) - ours:
        site.ctx.data["granted"] = sorted(ours | missing | shared)
        raise commit()
    for grant in ours & after:
        site.share_in(*grant).take([site.ctx.token])
    for scope, scope_id, who, role in missing:
        site.send("PUT", _SCOPES[scope], scope_id, f"{kind.noun}s", who, "roles", role)
    for scope, scope_id, who, role in ours - after:
        (share := site.share_in(scope, scope_id, who, role)).give_back()
        if not site.is_shared(share):
            site.remove(_SCOPES[scope], scope_id, f"{kind.noun}s", who, "roles", role)
    site.ctx.data["granted"] = sorted(ours & after)


def claim(site: Site, holder: str, desired: Iterable[Real]) -> None:
    site.ctx.data["granted"] = sorted({_grant(site, holder, e, afresh=True) for e in desired})
    for grant in site.ctx.data["granted"]:
        site.share_in(*grant).take([site.ctx.token])


@dataclass(frozen=True, kw_only=True)
class Roles(Apart):
    of: Kind

    def read(self, site: Site, name: str, real: Real, desired: Any) -> Any:
        return _still_held(site, self.of, real["id"], desired)

    def apply(self, site: Site, kind: Kind, real: Real, desired: Any, old: Any) -> None:
        _assign(site, kind, real["id"], desired or ())


class _Assignment(ResourceType):
    of: ClassVar[Kind]

    @action
    def create(self, site: Site, props: Any) -> Ready:
        site.ctx.id = site.ctx.token
        _assign(site, self.of, self._holder(site, props), self._desired(props))
        return Ready()

    def find(self, ctx: Context, props: Any) -> str | None:
        return None  # its id is stored before it grants anything

    def observe(self, ctx: Context, props: Any) -> Observed | Gone:
        site = Site(ctx, observing=True)
        holder = site.last_id_of(self.of, getattr(props, self.of.noun))
        return Observed(
            properties={"roles": _still_held(site, self.of, holder, self._desired(props))}
        )

    @action
    def update(self, site: Site, props: Any, old: Any) -> Ready:
        _assign(site, self.of, self._holder(site, props), self._desired(props))
        return Ready()

    @action
    def delete(self, site: Site, props: Any) -> Ready:
        _assign(site, self.of, "", ())
        return Ready()

    @action
    def adopt(self, site: Site, props: Any) -> Ready:
        claim(site, self._holder(site, props), self._desired(props))
        return Ready()

    def _holder(self, site: Site, props: Any) -> str:
        return site.id_of(self.of, getattr(props, self.of.noun))

    def _desired(self, props: Any) -> list[Real]:
        return list(props.as_dict().get("roles") or ())


class UserRoleAssignment(_Assignment, schema.UserRoleAssignment):
    """Gives roles to a user."""

    of = kinds.USER


class GroupRoleAssignment(_Assignment, schema.GroupRoleAssignment):
    """Gives roles to a group."""

    of = kinds.GROUP
