"""The one field that Nova's flavors and Cinder's volume types share."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from stoker.providers.openstack import kinds
from stoker.providers.openstack.fields import UNREAD, Apart, spelled_as
from stoker.providers.openstack.kinds import Kind, Real
from stoker.providers.openstack.site import Site


@dataclass(frozen=True, kw_only=True)
class Access(Apart):
    """The projects that may use a private flavor or volume type."""

    public: str
    """The field that says whether every project may use it."""
    listing: str
    verbs: tuple[str, str]
    word: str
    """The service's word for a project."""
    of: Kind

    def read(self, site: Site, name: str, real: Real, desired: Any) -> Any:
        if real.get(self.public, True) or not desired:
            return UNREAD
        granted = spelled_as(site, kinds.PROJECT, self._granted(site), desired)
        return [each for each in granted if each in desired]

    def apply(self, site: Site, kind: Kind, real: Real, desired: Any, old: Any) -> None:
        if real.get(self.public, True):
            return
        granted = set(self._granted(site))
        before = {site.last_id_of(kinds.PROJECT, each) for each in old or ()}
        after = {site.id_of(kinds.PROJECT, each) for each in desired or ()}
        if old is None and not after and kind is kinds.FLAVOR:
            after = {site.project}
        for verb, projects in zip(
            self.verbs, (after - granted, granted & before - after), strict=True
        ):
            for project in projects:
                site.send("POST", kind, site.id, "action", json={verb: {self.word: project}})

    def _granted(self, site: Site) -> list[str]:
        (listed,) = site.ask(self.of, site.id, self.listing).values()
        return [each[f"{self.word}_id"] for each in listed]
