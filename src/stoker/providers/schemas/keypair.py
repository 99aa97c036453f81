"""OS::Nova::KeyPair."""

from __future__ import annotations

import datetime
from collections.abc import Iterable, Mapping
from typing import ClassVar

from stoker.plugin import (
    AllowedValues,
    Attribute,
    Length,
    ResourceType,
    Schema,
    prop,
)
from stoker.providers.schemas.references import an_id


class KeyPairProperties(Schema):
    name: str = prop("The name that servers use.", replaces=True, constraints=[Length(1, 255)])
    save_private_key: bool = prop(
        "Keep a generated private key, in the attribute private_key.", default=False, replaces=True
    )
    public_key: str | None = prop("The key to import. Without it, a pair is made.", replaces=True)
    type: str | None = prop(
        "The kind of key.", replaces=True, constraints=[AllowedValues(["ssh", "x509"])]
    )
    user: str | None = an_id("The user who owns it.", "keystone.user", replaces=True)


class KeyPair(ResourceType):
    """A public key for logging in to servers. Its id is its name."""

    Properties = KeyPairProperties
    attributes: ClassVar[Mapping[str, Attribute]] = {
        "public_key": Attribute("The public key.", "string"),
        "private_key": Attribute("The private key, if it was saved.", "string", secret=True),
        "show": Attribute("The key pair, as the cloud describes it.", "map"),
    }

    def claims(self, props: KeyPairProperties) -> Iterable[str]:
        """A pair that Stoker made could not be made again."""
        return [f"key pair {props.name}"] if props.public_key else ()

    def collides(self, props: KeyPairProperties, old: KeyPairProperties) -> bool:
        return props.name == old.name


def generate(kind: str) -> tuple[str, str]:
    """A public key or certificate, and its private key, in the forms that Nova gives."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    pem = forms.Encoding.PEM
    private = key.private_bytes(pem, forms.PrivateFormat.TraditionalOpenSSL, forms.NoEncryption())
    if kind == "ssh":
        public = key.public_key().public_bytes(forms.Encoding.OpenSSH, forms.PublicFormat.OpenSSH)
    else:
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "stoker")])
        now = datetime.datetime.now(datetime.UTC)
        until = now + datetime.timedelta(days=3650)
        serial = x509.random_serial_number()
        builder = x509.CertificateBuilder(name, name, key.public_key(), serial, now, until)
        public = builder.sign(key, hashes.SHA256()).public_bytes(pem)
    return public.decode(), private.decode()
