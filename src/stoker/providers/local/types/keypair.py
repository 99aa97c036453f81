"""OS::Nova::KeyPair on the local cloud."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from stoker.plugin import Context, Failure, Problem, Ready
from stoker.providers.local.model import records as model
from stoker.providers.local.model.collection import Records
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

    def record(self, ctx: Context, records: Records) -> model.KeyPair | None:
        return look_up(records, ctx.project, model.KeyPair, ctx.id) if ctx.id else None

    def create(self, ctx: Context, props: KeyPairProperties) -> Ready:
        made = self.record_once(ctx, props)
        if props.public_key:
            return Ready({**made.attributes, "private_key": ""})
        # The private key is never in the cloud's records. If a crash loses it, nothing has used
        # the pair yet, and the repeated create makes another.
        public, private = schema.generate(props.type or "ssh")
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

    def describe(self, ctx: Context, records: Records, record: model.KeyPair) -> dict[str, Any]:
        return {"name": record.name, "public_key": record.public_key, **record.details}
