"""The address and token of a NetBox. They are apart from its client, which is slow to import."""

from __future__ import annotations

from stoker.plugin import Schema, prop


class NetBox(Schema):
    url: str = prop("Where NetBox is.")
    token: str = prop("An API token that may write IP addresses.", secret=True)
    ca: str | None = prop("The certificate to trust, as PEM.")
