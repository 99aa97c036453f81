"""Keystone's types."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

from stoker.plugin import (
    AllowedValues,
    Attribute,
    Problem,
    ResourceType,
    Schema,
    prop,
)
from stoker.providers.schemas.conflicts import exactly_one
from stoker.providers.schemas.references import an_id


class Grant(Schema):
    role: str = an_id("The role.", "keystone.role")
    project: str | None = an_id("The project that it holds on.", "keystone.project")
    domain: str | None = an_id("The domain that it holds on.", "keystone.domain")


class InDomain(Schema):
    name: str | None = prop("Its name.")
    domain: str = an_id("Its domain.", "keystone.domain", default="default")
    description: str = prop("What it is for.", default="")


class WithRoles(Schema):
    roles: list[Grant] | None = prop("The roles, each on a project or on a domain.")


class Granting(ResourceType):
    def check(self, props: WithRoles) -> Iterator[Problem]:
        for index, grant in enumerate(props.roles or ()):
            yield from exactly_one(grant, "project", "domain", inside=f"roles.{index}.")


class Project(ResourceType):
    """A project, which owns resources."""

    class Properties(InDomain):
        enabled: bool = prop("Whether it can be used.", default=True)
        parent: str | None = an_id("The project above it.", "keystone.project", replaces=True)
        tags: list[Any] = prop("Its tags.", default=[])

    attributes: ClassVar = {
        "name": Attribute("Its name.", "string"),
        "parent_id": Attribute("The project above it.", "string"),
        "domain_id": Attribute("Its domain.", "string"),
        "enabled": Attribute("Whether it can be used.", "boolean"),
        "is_domain": Attribute("Whether it acts as a domain.", "boolean"),
    }
    holds_data = True


class User(Granting):
    """A user."""

    class Properties(InDomain, WithRoles):
        enabled: bool = prop("Whether the user can log in.", default=True)
        email: str | None = prop("The user's address.")
        password: str | None = prop("The user's password.", secret=True)
        default_project: str | None = an_id("The project to log in to.", "keystone.project")
        groups: list[str] | None = prop("The user's groups.")

    attributes: ClassVar = {
        "name": Attribute("The user's name.", "string"),
        "default_project_id": Attribute("The project to log in to.", "string"),
        "domain_id": Attribute("The user's domain.", "string"),
        "enabled": Attribute("Whether the user can log in.", "boolean"),
        "password_expires_at": Attribute("When the password ends.", "string"),
    }


class Group(Granting):
    """A group of users."""

    class Properties(InDomain, WithRoles):
        pass


class Role(ResourceType):
    """A role."""

    class Properties(Schema):
        name: str | None = prop("Its name.")
        domain: str | None = an_id(
            "The domain that it is limited to.", "keystone.domain", replaces=True
        )


class UserRoleAssignment(Granting):
    """Gives roles to a user."""

    class Properties(WithRoles):
        user: str = an_id("The user.", "keystone.user")

    expendable = True


class GroupRoleAssignment(Granting):
    """Gives roles to a group."""

    class Properties(WithRoles):
        group: str = an_id("The group.", "keystone.group")

    expendable = True


class Described(Schema):
    description: str | None = prop("What it is for.")
    enabled: bool = prop("Whether it can be used.", default=True)


class Domain(ResourceType):
    """A domain, which holds projects, users and groups."""

    class Properties(Described):
        name: str | None = prop("Its name.")

    holds_data = True


class Region(ResourceType):
    """A region of the catalog."""

    class Properties(Described):
        id: str | None = prop("Its id, which is the name that users give.", replaces=True)
        parent_region: str | None = an_id("The region that it is part of.", "keystone.region")

    def collides(self, props: Properties, old: Properties) -> bool:
        return props.has("id") and props.id == old.id


class Service(ResourceType):
    """A service of the catalog."""

    class Properties(Described):
        name: str | None = prop("Its name.")
        type: str = prop("What clients look it up by, such as compute.")


class Endpoint(ResourceType):
    """An address of a service."""

    class Properties(Schema):
        name: str | None = prop("Its name.")
        region: str | None = an_id("Its region.", "keystone.region")
        service: str = an_id("The service.", "keystone.service")
        interface: str = prop(
            "Whom it is for.", constraints=[AllowedValues(["public", "internal", "admin"])]
        )
        url: str = prop("The address.")
        enabled: bool = prop("Whether the catalog lists it.", default=True)
