"""OS::Nova::KeyPair on the local cloud."""

from __future__ import annotations

import datetime
from collections.abc import Iterable
from typing import Any

from stoker.plugin import Context, Failure, Problem, Ready
from stoker.providers.local.model import records as model
from stoker.providers.local.model.edit import Edit, look_up
from stoker.providers.local.types import limits
from stoker.providers.local.types.recorded import Recorded
from stoker.providers.schemas import keypair as schema
from stoker.providers.schemas.keypair import KeyPairProperties


class KeyPair(Recorded[model.KeyPair, KeyPairProperties], schema.KeyPair):
    """A public key, which is put in root's authorized_keys in each server that names it."""

    kind = model.KeyPair
    readable = ("name", "public_key")

    def check(self, props: KeyPairProperties) -> Iterable[Problem]:
        return limits.ignored(props, {"user": limits.OWN_PROJECT})

    def id_of(self, record: model.KeyPair) -> str:
        return record.name

    def record(self, ctx: Context, records: model.Records) -> model.KeyPair | None:
        return look_up(records, ctx.project, model.KeyPair, ctx.id) if ctx.id else None

    def create(self, ctx: Context, props: KeyPairProperties) -> Ready:
        made = self.record_once(ctx, props)
        if props.public_key:
            return Ready({**made.attributes, "private_key": ""})
        # The private key is never in the cloud's records. If a crash loses it, nothing has used
        # the pair yet, and the repeated create makes another.
        public, private = _generate(props.type or "ssh")
        with self.editing(ctx) as edit:
            self.living(ctx, edit.records).public_key = public
        saved = private if props.save_private_key else ""
        return Ready({**self.settle(ctx).attributes, "private_key": saved})

    def make(self, edit: Edit, props: KeyPairProperties) -> model.KeyPair:
        if other := edit.look_up(model.KeyPair, props.name):
            raise Failure(f"{other} already exists")
        pair = model.KeyPair(**edit.own(), name=props.name, public_key=props.public_key or "")
        pair.details = {"type": props.type or "ssh"}
        return edit.records.add(pair)

    def describe(
        self, ctx: Context, records: model.Records, record: model.KeyPair
    ) -> dict[str, Any]:
        return {"name": record.name, "public_key": record.public_key, **record.details}


def _generate(kind: str) -> tuple[str, str]:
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
