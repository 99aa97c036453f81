"""A type whose resource is some settings of another thing, and has no id in the cloud."""

from __future__ import annotations

from typing import Any, ClassVar

from stoker.plugin import Context, Failure, Gone, Observed, Ready, ResourceType
from stoker.providers.openstack.kinds import Kind, Real
from stoker.providers.openstack.rest import Values, values_of
from stoker.providers.openstack.site import Site, action, commit


class Setting(ResourceType):
    """Its id is stored before anything is written, so an interrupted create is only repeated."""

    on: ClassVar[tuple[str, Kind]]
    """The property that names what it is a setting of, and that thing's kind."""

    def write(self, site: Site, owner: Real, desired: Values, old: Values) -> None:
        """Go from `old` to `desired`. One of them is empty in a create or a delete."""
        raise NotImplementedError

    def read(self, site: Site, owner: Real, desired: Values) -> Observed:
        raise NotImplementedError

    def take_over(self, site: Site, owner: Real, desired: Values) -> None:
        """Set the data that a create would have."""

    def id_for(self, site: Site, owner: Real) -> str:
        """It may refuse to make the setting. Nothing has been written yet."""
        return site.ctx.physical_name

    @action
    def create(self, site: Site, props: Any) -> Ready:
        if not site.id:
            site.ctx.id = self.id_for(site, self._living_owner(site, props))
            raise commit()
        return self._written(site, props, {})

    def find(self, ctx: Context, props: Any) -> str | None:
        return None

    def may_have_made(self, ctx: Context) -> bool:
        return False

    def observe(self, ctx: Context, props: Any) -> Observed | Gone:
        site = Site(ctx, observing=True)
        owner = self._owner(site, props)
        return self.read(site, owner, values_of(props)) if owner else Gone()

    @action
    def update(self, site: Site, props: Any, old: Any) -> Ready:
        return self._written(site, props, values_of(old))

    @action
    def delete(self, site: Site, props: Any) -> Ready:
        if owner := self._owner(site, props):
            self.write(site, owner, {}, values_of(props))
        return Ready()

    @action
    def adopt(self, site: Site, props: Any) -> Ready:
        site.ctx.data = {"project": site.project}
        owner = self._living_owner(site, props)
        self.take_over(site, owner, values_of(props))
        return Ready(self.read(site, owner, values_of(props)).attributes)

    def _written(self, site: Site, props: Any, old: Values) -> Ready:
        self.write(site, self._living_owner(site, props), values_of(props), old)
        return Ready(self.read(site, self._living_owner(site, props), values_of(props)).attributes)

    def _living_owner(self, site: Site, props: Any) -> Real:
        if (owner := self._owner(site, props)) is None:
            raise Failure(f"the {self.on[1].noun} {site.ctx.data['owner']} no longer exists")
        return owner

    def _owner(self, site: Site, props: Any) -> Real | None:
        (name, kind), data = self.on, site.ctx.data
        if "owner" not in data:
            if not (text := values_of(props).get(name)):
                raise Failure(f"it cannot be found without the property {name}")
            data["owner"] = site.id_of(kind, text)
        return site.get(kind, data["owner"])
