"""OS::Nova::KeyPair."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

from stoker.plugin import (
    AllowedValues,
    Attribute,
    CustomConstraint,
    Length,
    ResourceType,
    Schema,
    prop,
)


class KeyPairProperties(Schema):
    name: str = prop("The name that servers use.", replaces=True, constraints=[Length(1, 255)])
    save_private_key: bool = prop(
        "Keep a generated private key, in the attribute private_key.", default=False, replaces=True
    )
    public_key: str | None = prop("The key to import. Without it, a pair is made.", replaces=True)
    type: str | None = prop(
        "The kind of key.", replaces=True, constraints=[AllowedValues(["ssh", "x509"])]
    )
    user: str | None = prop(
        "The user who owns it.", replaces=True, constraints=[CustomConstraint("keystone.user")]
    )


class KeyPair(ResourceType):
    """A public key for logging in to servers. Its id is its name."""

    Properties = KeyPairProperties
    attributes: ClassVar[Mapping[str, Attribute]] = {
        "public_key": Attribute("The public key.", "string"),
        "private_key": Attribute("The private key, if it was saved.", "string", secret=True),
        "show": Attribute("The key pair, as the cloud describes it.", "map"),
    }

    def collides(self, props: KeyPairProperties, old: KeyPairProperties) -> bool:
        return props.name == old.name
