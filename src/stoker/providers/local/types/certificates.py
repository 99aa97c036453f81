"""A listener's certificates, from the two forms in which Octavia takes them from Barbican."""

from __future__ import annotations

import base64
from typing import Any

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs12

from stoker.plugin import Failure
from stoker.providers.local.model.edit import Edit
from stoker.providers.local.model.records import Secret, SecretContainer

_PEM = serialization.Encoding.PEM


def pem_of(edit: Edit, ref: Any) -> str:
    """The chain and its key, written afresh, so that HAProxy is given only what has been read."""
    try:
        key, chain = _read(edit, str(ref))
        if key is None or not chain:
            raise ValueError("it lacks a certificate or a private key")
        if key.public_key() != chain[0].public_key():
            raise ValueError("its private key is not its certificate's")
    except (ValueError, TypeError, UnsupportedAlgorithm) as error:
        raise Failure(f'"{ref}" cannot be a listener\'s certificate: {error}') from None
    form = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    parts = [*(each.public_bytes(_PEM) for each in chain), key.private_bytes(_PEM, *form)]
    return b"".join(parts).decode()


def _read(edit: Edit, ref: str) -> tuple[Any, list[x509.Certificate]]:
    if secret := edit.look_up(Secret, ref):
        key, own, more = pkcs12.load_key_and_certificates(base64.b64decode(secret.payload), None)
        return key, [own, *more] if own else []
    held = edit.existing(SecretContainer, ref).secrets.items()
    parts = {name: base64.b64decode(edit.existing(Secret, key).payload) for name, key in held}
    if not {"certificate", "private_key"} <= parts.keys():
        return None, []
    passphrase = parts.get("private_key_passphrase")
    chain = parts["certificate"] + b"\n" + parts.get("intermediates", b"")
    return (
        serialization.load_pem_private_key(parts["private_key"], passphrase),
        x509.load_pem_x509_certificates(chain),
    )
