"""Removing the users that Heat made for a stack's guests, and the project that held them."""

from __future__ import annotations

from stoker.plugin import Credentials, Failure
from stoker.providers.openstack.session import Session, unless_missing

_DESCRIPTION = "Heat stack user project"


def remove(session: Session, held: Credentials) -> None:
    """Remove the `users` of this `project`, and with `last` the project too.

    Keystone removes their keys with them. Only what it shows to be Heat's own is removed.
    """
    at = f"/projects/{held['project']}"
    with unless_missing(held["project"]):
        project = session.request("identity", "GET", at)["project"]
        if project.get("description") != _DESCRIPTION:
            raise Failure(f"the project {project['id']} is not one that Heat made for stack users")
        for key in held["users"]:
            with unless_missing(key):
                user = session.request("identity", "GET", f"/users/{key}")["user"]
                where = user.get("default_project_id"), user["domain_id"]
                if where != (project["id"], project["domain_id"]):
                    raise Failure(f"the user {key} is not one that Heat made for this stack")
                session.request("identity", "DELETE", f"/users/{key}")
        if held.get("last"):
            session.request("identity", "DELETE", at)
