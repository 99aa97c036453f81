"""Barbican's secrets, containers and orders. Barbican changes none of them in place."""

from __future__ import annotations

import base64
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from stoker.plugin import (
    AllowedValues,
    Attribute,
    CustomConstraint,
    Problem,
    Range,
    ResourceType,
    Schema,
    declared_properties,
    prop,
)
from stoker.providers.schemas.references import an_id

BINARY = "application/octet-stream"
_SECRET_TYPES = ["symmetric", "public", "private", "certificate", "passphrase", "opaque"]
_FOR_KEYS = ("algorithm", "bit_length", "mode", "payload_content_type", "expiration")
_FOR_CERTIFICATES = "request_type subject_dn source_container_ref ca_id profile request_data"
_ORDERS = {
    "key": _FOR_KEYS,
    "asymmetric": (*_FOR_KEYS, "pass_phrase"),
    "certificate": _FOR_CERTIFICATES.split(),
}
_STATUS = Attribute("Its status.", "string")


def _fixed(description: str, *allowed: str, **options: Any) -> Any:
    constraints = [AllowedValues(allowed)] if allowed else []
    return prop(description, replaces=True, **{"constraints": constraints, **options})


def _a_secret(description: str) -> Any:
    return an_id(description, "barbican.secret", replaces=True)


def payload_text(payload: bytes) -> str:
    """A payload as an attribute gives it. One that is not text, such as an AES key, is base64."""
    try:
        return payload.decode()
    except UnicodeDecodeError:
        return base64.b64encode(payload).decode()


class Named(Schema):
    name: str | None = _fixed("Its name.")


class OfAKey(Named):
    expiration: str | None = _fixed("When Barbican drops it, in ISO 8601.")
    algorithm: str | None = _fixed("The algorithm that it is for.")
    mode: str | None = _fixed("That algorithm's mode.")


def _check_expiration(props: OfAKey) -> Iterator[Problem]:
    """A time that has passed stops no update of the stack. Barbican refuses it for a new secret."""
    for constraint, warning in (("iso_8601", False), ("expiration", True)):
        text = props.expiration
        if text and (fault := CustomConstraint(constraint).violation(text, text)):
            yield Problem("expiration", fault, warning=warning)
            return


class Secret(ResourceType):
    """A password, a key or a certificate. `get_resource` gives its ref."""

    class Properties(OfAKey):
        payload: str | None = _fixed("The secret.", secret=True, null_is_empty=True)
        secret_type: str = _fixed("What it is.", *_SECRET_TYPES, default="opaque")
        payload_content_type: str | None = _fixed("The payload's type.", "text/plain", BINARY)
        payload_content_encoding: str | None = _fixed("How a binary one is written.", "base64")
        bit_length: int | None = _fixed("A key's length.", constraints=[Range(0)])

    holds_data = True
    attributes: ClassVar = {
        "status": _STATUS,
        "decrypted_payload": Attribute(
            "The secret, in base64 if it is not text.", "string", secret=True, costly=True
        ),
    }

    def check(self, props: Properties) -> Iterator[Problem]:
        if props.has("payload_content_type") and not props.has("payload"):
            yield Problem("payload_content_type", "payload_content_type needs payload")
        if props.has("payload_content_encoding") != (props.payload_content_type == BINARY):
            yield Problem("", f"payload_content_encoding goes with the type {BINARY}, and only so")
        elif props.payload_content_encoding:
            try:
                base64.b64decode(props.payload or "")
            except ValueError:
                yield Problem("payload", "the payload is not base64")
        yield from _check_expiration(props)


class Container(ResourceType):
    container_type: ClassVar[str]
    holds_data = True
    attributes: ClassVar = {
        "status": _STATUS,
        "container_ref": Attribute("Its ref.", "string"),
        "secret_refs": Attribute("The refs of its secrets, by name.", "map"),
        "consumers": Attribute("What has registered as using it.", "list"),
    }

    def refs(self, props: Any) -> Mapping[str, str]:
        """Its secrets, by their names in it."""
        given = props.as_dict().items()
        return {key.removesuffix("_ref"): ref for key, ref in given if ref and key != "name"}

    def check(self, props: Any) -> Iterator[Problem]:
        if len(refs := self.refs(props).values()) != len(set(refs)):
            yield Problem("", "Duplicate refs are not allowed.")


class Entry(Schema):
    name: str = prop("Its name in the container.")
    ref: str = an_id("The secret.", "barbican.secret")


class GenericContainer(Container):
    """Secrets that belong together. `get_resource` gives its ref."""

    class Properties(Named):
        secrets: list[Entry] | None = _fixed("The secrets.", null_is_empty=True)

    container_type = "generic"

    def refs(self, props: Properties) -> Mapping[str, str]:
        return {each.name: each.ref for each in props.secrets or ()}

    def check(self, props: Properties) -> Iterator[Problem]:
        names = [each.name for each in props.secrets or ()]
        for name in sorted({name for name in names if names.count(name) > 1}):
            yield Problem("secrets", f'two secrets are named "{name}"')
        yield from super().check(props)


class WithPrivateKey(Named):
    private_key_ref: str | None = _a_secret("The private key.")
    private_key_passphrase_ref: str | None = _a_secret("What that is encrypted with.")


class CertificateContainer(Container):
    """A certificate and its key, as a listener takes them. `get_resource` gives its ref."""

    class Properties(WithPrivateKey):
        certificate_ref: str | None = _a_secret("The certificate.")
        intermediates_ref: str | None = _a_secret("The certificates that it is signed by.")

    container_type = "certificate"


class RSAContainer(Container):
    """A pair of RSA keys. `get_resource` gives its ref."""

    class Properties(WithPrivateKey):
        public_key_ref: str | None = _a_secret("The public key.")

    container_type = "rsa"


class Order(ResourceType):
    """Has Barbican make a key, or a pair. As in Heat, what it has made outlives it."""

    class Properties(OfAKey):
        type: str = _fixed("What to make.", *_ORDERS)
        payload_content_type: str | None = _fixed("The key's content type.")
        bit_length: int | None = _fixed("The key's length.")
        request_type: str | None = _fixed(
            "How a certificate is asked for.", "stored-key", "simple-cmc", "custom"
        )
        subject_dn: str | None = _fixed("The certificate's subject.")
        source_container_ref: str | None = an_id(
            "The keys that it is for.", "barbican.container", replaces=True
        )
        ca_id: str | None = _fixed("The authority that signs it.")
        profile: str | None = _fixed("That authority's profile.")
        request_data: str | None = _fixed("The signing request.")
        pass_phrase: str | None = _fixed(
            "What the private key is encrypted with.", secret=True, null_is_empty=True
        )

    holds_data = True
    attributes: ClassVar = {
        "status": _STATUS,
        "order_ref": Attribute("Its ref.", "string"),
        "secret_ref": Attribute("The ref of the key.", "string"),
        "container_ref": Attribute("The ref of the pair's container.", "string"),
        "public_key": Attribute("The public key.", "string", costly=True),
        "private_key": Attribute("The private key.", "string", secret=True, costly=True),
        "certificate": Attribute("The certificate.", "string", costly=True),
        "intermediates": Attribute("The certificates that sign it.", "string", costly=True),
    }

    def check(self, props: Properties) -> Iterator[Problem]:
        allowed = {"name", "type", *_ORDERS[props.type]}
        for name in filter(props.has, declared_properties(self.Properties).keys() - allowed):
            yield Problem(name, f"an order of the type {props.type} takes no {name}")
        if props.type != "certificate" and not (props.has("algorithm") and props.has("bit_length")):
            yield Problem("type", f"{props.type} needs algorithm and bit_length")
        if props.has("profile") and not props.has("ca_id"):
            yield Problem("profile", "profile needs ca_id")
        yield from _check_expiration(props)
