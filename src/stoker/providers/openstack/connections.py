"""How many connections Octavia has open for a pool."""

from __future__ import annotations

from stoker.plugin import Failure
from stoker.providers.openstack import kinds, naming
from stoker.providers.openstack.session import Session


def open_connections(session: Session, reference: str) -> int:
    """Octavia counts them only by listener, so this is the sum for those that lead to the pool."""
    pool = naming.resolve(session, kinds.POOL, reference)
    if not pool["listeners"]:
        raise Failure("no listener leads to the pool")
    if pool["operating_status"] in ("ERROR", "OFFLINE"):  # its clients are turned away at once
        raise Failure(f"the pool serves nothing: it is {pool['operating_status']}")
    paths = (kinds.LISTENER.at(each["id"], "stats") for each in pool["listeners"])
    answers = (session.request(kinds.LISTENER.service, "GET", path) for path in paths)
    return sum(int(each["stats"]["active_connections"]) for each in answers)
