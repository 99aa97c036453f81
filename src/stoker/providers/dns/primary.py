"""The address and key of a zone's primary server."""

from __future__ import annotations

from stoker.plugin import AllowedValues, Range, Schema, prop

_ALGORITHMS = [f"hmac-{name}" for name in ("md5", "sha1", "sha224", "sha256", "sha384", "sha512")]


class Key(Schema):
    name: str = prop("The key's name.")
    algorithm: str = prop(
        "Its algorithm.", default="hmac-sha256", constraints=[AllowedValues(_ALGORITHMS)]
    )
    secret: str = prop("The key, in base64.", secret=True)


class Primary(Schema):
    server: str | None = prop("The zone's primary server.")
    port: int = prop("Its port.", default=53, constraints=[Range(1, 65535)])
    tsig: Key | None = prop("The key that signs each request.")
