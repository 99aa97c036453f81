"""A type whose resource is an association between two things, with no id of its own."""

from __future__ import annotations

from typing import Any, ClassVar

from stoker.plugin import Context, Failure, Gone, Leases, Observed, Ready, ResourceType
from stoker.providers.openstack import marks
from stoker.providers.openstack.kinds import Real
from stoker.providers.openstack.refusals import PATIENCE, Busy, NoAnswer, Refusal
from stoker.providers.openstack.site import Site, action, commit, renewable

Ends = dict[str, str]
_DETAILS = ("address", "device")


class Link(ResourceType):
    """An association carries no token. It is ours if it is new, or another resource shares it."""

    expendable = reference_counted = True
    noun: ClassVar[str]
    tolerant: ClassVar[bool] = False
    """If True, an existing association is used and left in place. Otherwise it is refused."""

    def ends(self, site: Site, props: Any) -> Ends:
        """Return the ids of both ends, and whatever else tells this association from another."""
        raise NotImplementedError

    def present(self, site: Site, ends: Ends) -> Real | None:
        """Return the attribute `show` if the association exists."""
        raise NotImplementedError

    def under_way(self, found: Real) -> str | None:
        """Say so if what is `present` is still being made, or taken apart."""
        return None

    def tie(self, site: Site, ends: Ends) -> None:
        raise NotImplementedError

    def untie(self, site: Site, ends: Ends) -> None:
        raise NotImplementedError

    def id_for(self, site: Site, ends: Ends) -> str:
        """Return the id, in Heat's form where Heat needs that to adopt the resource."""
        return site.ctx.token

    @action
    def create(self, site: Site, props: Any) -> Ready:
        return self._tied(site, props)

    def find(self, ctx: Context, props: Any) -> str | None:
        if "ends" not in ctx.data:
            return None
        with renewable(ctx):
            site = Site(ctx)
            return (
                self.id_for(site, ctx.data["ends"])
                if self.present(site, ctx.data["ends"])
                else None
            )

    def may_have_made(self, ctx: Context) -> bool:
        """It cannot be doubled, and once it is deleted nothing proves that another is ours."""
        return False

    def observe(self, ctx: Context, props: Any) -> Observed | Gone:
        site = Site(ctx, observing=True)
        if "ends" not in ctx.data and not props.as_dict():
            raise Failure(f"{self.noun} cannot be found by its id alone: give its properties")
        if "moving" in ctx.data:
            return Observed()
        ends = ctx.data.get("ends") or self.ends(site, props)
        found = self.present(site, ends) or self.present(site.directly(), ends)
        return Observed({"show": found}, pending=self.under_way(found)) if found else Gone()

    @action
    def update(self, site: Site, props: Any, old: Any) -> Ready:
        data = site.ctx.data
        self._recall(site, old if old.as_dict() else props)
        if "ends" in data and data["ends"] != self.ends(site, props):
            data["moving"] = True
            self._untied(site)
            del data["ends"]
        done = self._tied(site, props)
        data.pop("moving", None)
        return done

    @action
    def delete(self, site: Site, props: Any) -> Ready:
        self._recall(site, props)
        if "ends" in site.ctx.data:
            self._untied(site)
        return Ready()

    @action
    def adopt(self, site: Site, props: Any) -> Ready:
        site.ctx.data = {"project": site.project}
        ends = site.ctx.data["ends"] = self.ends(site, props)
        self._share(site, ends).take([site.ctx.token])
        found = self.present(site, ends)
        return Ready({"show": found} if found else {})

    def _tied(self, site: Site, props: Any) -> Ready:
        ctx = site.ctx
        if "ends" not in ctx.data:
            ends = self.ends(site, props)
            share = self._share(site, ends)
            ctx.data["theirs"] = bool(self.present(site, ends)) and not site.is_shared(share)
            if ctx.data["theirs"] and not self.tolerant:
                raise Failure(f"{self.noun} exists already, and is not this resource's")
            if ctx.data["theirs"]:
                ctx.stoker.note(f"{self.noun} exists already, so a delete will leave it")
            ctx.data["ends"] = ends
            raise commit()
        ends = ctx.data["ends"]
        if not ctx.data.get("theirs"):
            self._share(site, ends).take([ctx.token])
        if not ctx.progress.get("tied") and not self.present(site, ends):
            self._tie(site, ends)
        ctx.id, ctx.progress["tied"] = self.id_for(site, ends), True
        return Ready({"show": self.complete(site, ends)})

    def _tie(self, site: Site, ends: Ends) -> None:
        """An earlier request, whose answer was lost, may get there first."""
        try:
            self.tie(site, ends)
        except NoAnswer:
            site.ctx.data["unanswered"] = True
            raise
        except Refusal as refusal:
            if marks.may_be_own_doing(site.ctx, refusal):
                raise Busy(str(refusal), 1, PATIENCE) from None
            if not self.present(site, ends):
                raise

    def complete(self, site: Site, ends: Ends) -> Real:
        """Raises Busy until the association is in effect."""
        if (found := self.present(site, ends)) is None:
            raise Busy(f"{self.noun} cannot be read yet", patience=PATIENCE)
        return found

    def _untied(self, site: Site) -> None:
        ends, progress = site.ctx.data["ends"], site.ctx.progress
        (share := self._share(site, ends)).give_back()
        if site.ctx.data.get("theirs") or site.is_shared(share) or not self.present(site, ends):
            return
        if not progress.get("untied"):
            self.untie(site, ends)
            progress["untied"] = True
        if self.present(site, ends):
            raise Busy(f"waiting for {self.noun} to go")

    def _share(self, site: Site, ends: Ends) -> Leases:
        return site.share_in(self.noun, *(ends[key] for key in sorted(ends) if key not in _DETAILS))

    def _recall(self, site: Site, props: Any) -> None:
        """One that came by an external_id has no data."""
        if not site.ctx.data.keys() & {"ends", "moving"} and props.as_dict():
            site.ctx.data["ends"] = self.ends(site, props)
