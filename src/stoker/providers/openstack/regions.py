"""Finding the region and the project of a stack that has none on record."""

from __future__ import annotations

from collections.abc import Sequence

from stoker.plugin import Failure, Location, Made
from stoker.providers.openstack import kinds
from stoker.providers.openstack.kinds import Kind
from stoker.providers.openstack.refusals import NoService
from stoker.providers.openstack.session import Session

_ENDS = {"router": kinds.ROUTER, "floating": kinds.FLOATING_IP, "volume": kinds.VOLUME}
_Thing = tuple[Kind, str]


def locate(session: Session, resources: Sequence[Made]) -> Location:
    """A new stack is where clouds.yaml says. An older one is where its resources are found."""
    ours = [each for each in resources if "project" in each.data]  # an external_id has no data
    for each in ours:
        session.check_project(each.data["project"])
    catalog = session.catalog
    region, regions = catalog.configured, catalog.regions
    things = {thing for each in ours if (thing := _regional_thing(each))}
    if things and regions - {region}:
        region = _region_of(session, things, region, sorted(regions - {region}))
    if region not in regions and not catalog.is_overridden:
        choices = ", ".join(sorted(regions))
        raise Failure(f'the cloud {session.cloud} has no region "{region}": choose from {choices}')
    return {"region": region, "project": session.access.project_id}


def _region_of(session: Session, things: set[_Thing], configured: str, others: list[str]) -> str:
    """It is the configured one, unless another has something that this one lacks."""
    here = {thing for thing in things if _has(session.in_region(configured), thing)}
    strays = {
        name: {thing for thing in things - here if _has(session.in_region(name), thing)}
        for name in others
    }
    if not (homes := [name for name in others if strays[name]]):
        return configured
    everything = set().union(*strays.values())
    for name in homes:  # regions may share a service, or each have a key pair of one name
        if strays[name] == everything and all(_has(session.in_region(name), t) for t in here):
            return name
    names = " and ".join([configured] * bool(here) + homes)
    hint = "delete those that are in the wrong one, and Stoker will keep to the other"
    raise Failure(f"the stack has resources in the regions {names}: {hint}")


def _has(session: Session, thing: _Thing) -> bool:
    try:
        return session.get(*thing) is not None
    except NoService:
        return False


def _regional_thing(resource: Made) -> _Thing | None:
    """Something of the resource's that can be asked for by its id, and belongs to one region."""
    kind, data = getattr(resource.type, "kind", None), resource.data
    if not isinstance(kind, Kind):
        return next(((_ENDS[k], v) for k, v in data.get("ends", {}).items() if k in _ENDS), None)
    if kind.parent:
        return (kind.parent, data["parent"]) if "parent" in data else None
    return None if kind.service == "identity" else (kind, resource.id)
