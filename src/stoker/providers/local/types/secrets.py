"""Barbican's secrets and containers on the local cloud, where a ref is a record's id."""

from __future__ import annotations

import base64
from collections.abc import Iterator, Mapping
from typing import Any

from stoker.plugin import Context, Problem
from stoker.providers.local.model import records as model
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.edit import Edit
from stoker.providers.local.types import limits
from stoker.providers.local.types.recorded import Recorded
from stoker.providers.schemas import secrets as schema


class Secret(Recorded[model.Secret, schema.Secret.Properties], schema.Secret):
    """A password, a key or a certificate. `get_resource` gives its ref."""

    kind = model.Secret
    simulated = "it is kept unencrypted, in a file that only you can read"

    def check(self, props: schema.Secret.Properties) -> Iterator[Problem]:
        yield from limits.ignored(props, {"expiration": "a secret stays until it is deleted"})
        yield from super().check(props)

    def make(self, edit: Edit, props: schema.Secret.Properties) -> model.Secret:
        made, text = model.Secret(**edit.own(), name=edit.name(props.name)), props.payload or ""
        payload = base64.b64decode(text) if props.payload_content_encoding else text.encode()
        made.payload = base64.b64encode(payload).decode()
        made.details = {k: v for k, v in props.as_dict().items() if not k.startswith("payload")}
        return edit.records.add(made)

    def describe(self, ctx: Context, records: Records, record: model.Secret) -> dict[str, Any]:
        return {**record.details, "name": record.name, "secret_ref": record.id, "status": "ACTIVE"}

    def more_attributes(
        self, ctx: Context, records: Records, record: model.Secret, show: Mapping[str, Any]
    ) -> Mapping[str, Any]:
        return {"decrypted_payload": schema.payload_text(base64.b64decode(record.payload)) or None}


class _Container(Recorded[model.SecretContainer, Any], schema.Container):
    kind = model.SecretContainer

    def make(self, edit: Edit, props: Any) -> model.SecretContainer:
        refs = {name: edit.existing(model.Secret, ref).id for name, ref in self.refs(props).items()}
        made = model.SecretContainer(**edit.own(), name=edit.name(props.name), secrets=refs)
        return edit.records.add(made)

    def describe(
        self, ctx: Context, records: Records, record: model.SecretContainer
    ) -> dict[str, Any]:
        return {
            "name": record.name,
            "type": self.container_type,
            "container_ref": record.id,
            "status": "ACTIVE",
            "secret_refs": record.secrets,
            "consumers": [],
        }


class GenericContainer(_Container, schema.GenericContainer):
    """Secrets that belong together. `get_resource` gives its ref."""


class CertificateContainer(_Container, schema.CertificateContainer):
    """A certificate and its key, as a listener takes them. `get_resource` gives its ref."""


class RSAContainer(_Container, schema.RSAContainer):
    """A pair of RSA keys. `get_resource` gives its ref."""
