"""From a name or an id to the one thing that it means."""

from __future__ import annotations

import re

from stoker.plugin import Failure
from stoker.providers.openstack import kinds
from stoker.providers.openstack.kinds import Kind, Real
from stoker.providers.openstack.refusals import NoAnswer, NoRoute, Refusal
from stoker.providers.openstack.session import Session

_IN_DOMAIN = re.compile(r"(.+)\{(.+)\}")
_ID = re.compile(r"[0-9a-f-]{32,64}|\d+", re.IGNORECASE)
_UUID_AT_END = re.compile(r"(^|/)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/?$", re.IGNORECASE)
_MOST_LISTED = 10


class Unclear(Failure):
    """A name means nothing, or several things."""


def resolve(session: Session, kind: Kind, text: str) -> Real:
    if kind.by_url:
        found = session.get(kind, text) if _UUID_AT_END.search(text) else None
        if found is None:
            raise Unclear(f'the cloud {session.cloud} has no {kind.noun} with the ref "{text}"')
        return found
    try:
        if "/" not in text and text.strip(".") and (found := session.get(kind, text)):
            return found
    except (NoAnswer, NoRoute):  # a name may spell another route, such as "detail"
        if _ID.fullmatch(text):
            raise
    except Refusal as refusal:
        if refusal.status == 403 and kind.service == "identity":
            return _unreadable(session, kind, text)
        if refusal.status != 400:  # some refuse what has not the form of an id
            raise
    matches = _named(session, kind, text)
    if kind is kinds.SECURITY_GROUP:  # each project has a "default"
        ours = session.access.project_id
        matches = [each for each in matches if each["project_id"] == ours] or matches
    if len(matches) == 1:
        return matches[0]
    if not matches:
        raise Unclear(f'the cloud {session.cloud} has no {kind.noun} "{text}"')
    listed = ", ".join(sorted(each[kind.key] for each in matches)[:_MOST_LISTED])
    more = f" and {len(matches) - _MOST_LISTED} more" * (len(matches) > _MOST_LISTED)
    raise Unclear(f'more than one {kind.noun} is named "{text}": {listed}{more}; use an id')


def objection(session: Session, constraint: str, value: str) -> str | None:
    if constraint == "region":
        regions = ", ".join(sorted(session.catalog.regions))
        return None if value in session.catalog.regions else f"choose from {regions}"
    if constraint == "this region":
        here = session.region.get_region_name() or session.catalog.configured
        return None if value == here else f"the stack around it is in {here}, not in {value}"
    if constraint not in kinds.BY_CONSTRAINT:
        return f"the constraint {constraint} is not supported yet"
    try:
        resolve(session, kinds.BY_CONSTRAINT[constraint], value)
    except Unclear as error:
        return str(error)
    return None


def _named(session: Session, kind: Kind, name: str) -> list[Real]:
    query = {}
    if kind.service == "identity" and (parts := _IN_DOMAIN.fullmatch(name)):
        name, query = parts[1], {"domain_id": resolve(session, kinds.DOMAIN, parts[2])["id"]}
    if kind is kinds.ZONE:
        name = name.lower().removesuffix(".") + "."
    found = session.every(kind, **query, **({"name": name} if kind.filters else {}))
    same = str.lower if kind.service in ("identity", "dns") else str
    return [each for each in found if same(each.get("name") or "") == same(name)]


def _unreadable(session: Session, kind: Kind, text: str) -> Real:
    """Few users may read Keystone's lists. Their own project they know; all else must be an id."""
    own = session.access
    mine = kind is kinds.PROJECT and text == own.project_name
    return {"id": own.project_id if mine else text}
