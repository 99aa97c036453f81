"""The keys with which `cfn-hup` and `cfn-init` read metadata. Stoker checks them, not Keystone."""

from __future__ import annotations

import secrets
from collections.abc import Iterator
from typing import Any, ClassVar

from stoker.plugin import (
    AllowedValues,
    Attribute,
    Context,
    Failure,
    Problem,
    Ready,
    ResourceType,
    Schema,
    prop,
)


class AccessPolicy(ResourceType):
    """The resources whose metadata a user's keys may read."""

    class Properties(Schema):
        allowed: list[Any] = prop("Their names in this template.", name="AllowedResources")

    virtual = expendable = True

    def create(self, ctx: Context, props: Properties) -> Ready:
        ctx.id = ctx.name
        return Ready()


class User(ResourceType):
    """Holds access keys. They read any metadata of its stack that all of its policies allow."""

    class Properties(Schema):
        path: str | None = prop("Has no effect.", name="Path")
        groups: list[Any] | None = prop("Has no effect.", name="Groups")
        login: dict[str, Any] | None = prop("Has no effect.", name="LoginProfile")
        policies: list[Any] | None = prop("Its OS::Heat::AccessPolicy resources.", name="Policies")

    virtual = expendable = True

    def check(self, props: Properties) -> Iterator[Problem]:
        for name in ("Path", "Groups", "LoginProfile"):
            if props.has(name):
                yield Problem(
                    name, f'"{name}" has no effect: this user has keys alone', warning=True
                )
        if any(type(each) is not str for each in props.policies or ()):
            message = "a policy must be an OS::Heat::AccessPolicy, and any other allows nothing"
            yield Problem("Policies", message, warning=True)

    def create(self, ctx: Context, props: Properties) -> Ready:
        ctx.id = ctx.physical_name
        return Ready()


class AccessKey(ResourceType):
    """A user's key. Its reference is the key's id."""

    class Properties(Schema):
        serial: int | None = prop("A new value makes a new key.", name="Serial", replaces=True)
        user: str = prop("The AWS::IAM::User.", name="UserName", replaces=True)
        status: str | None = prop(
            "An inactive key opens nothing.",
            name="Status",
            constraints=[AllowedValues(["Active", "Inactive"])],
        )

    attributes: ClassVar = {
        "UserName": Attribute("Its user.", "string"),
        "SecretAccessKey": Attribute("What requests are signed with.", "string", secret=True),
    }
    virtual = True

    def create(self, ctx: Context, props: Properties) -> Ready:
        if ctx.stoker.properties_of(props.user) is None:
            raise Failure(f"could not find user {props.user}: use get_resource")
        ctx.id = ctx.token.replace("-", "")
        return Ready({"UserName": props.user, "SecretAccessKey": secrets.token_hex(20)})

    def adopt(self, ctx: Context, props: Properties) -> Ready:
        secret, ctx.data = ctx.data.get("SecretAccessKey"), {}
        return Ready({"UserName": props.user, "SecretAccessKey": secret})
