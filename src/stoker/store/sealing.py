"""Encrypting values, with their secret marks, under the server's key."""

from __future__ import annotations

import base64
import json
import os
from pathlib import Path
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from stoker.hot.values import Secret
from stoker.store.errors import StoreError

_FORMAT = b"\x01"
_NONCE = 12


class Seal:
    """A sealed value is the format's byte, a nonce, and AES-256-GCM of a tag, a newline and JSON.

    A secret is written as a map with the tag as its only key. The tag is random, so no data can
    pass for one; it is empty where there are no secrets.
    """

    def __init__(self, key: bytes) -> None:
        self._cipher = AESGCM(key)

    def close(self, value: Any) -> bytes:
        tag = ""

        def tagged(secret: Any) -> Any:
            nonlocal tag
            if type(secret) is not Secret:
                raise TypeError(f"a {type(secret).__name__} cannot be stored")
            tag = tag or os.urandom(8).hex()
            return {tag: secret.value}

        text = json.dumps(value, default=tagged, separators=(",", ":"), check_circular=False)
        nonce = os.urandom(_NONCE)
        return _FORMAT + nonce + self._cipher.encrypt(nonce, f"{tag}\n{text}".encode(), None)

    def open(self, sealed: bytes) -> Any:
        try:
            plain = self._cipher.decrypt(sealed[1 : 1 + _NONCE], sealed[1 + _NONCE :], None)
        except InvalidTag:
            raise StoreError("the encryption key is not the one that this database uses") from None
        tag, _, text = plain.decode().partition("\n")
        if not tag:
            return json.loads(text)
        return json.loads(text, object_hook=lambda item: Secret(item[tag]) if tag in item else item)


def read_key(path: Path, *, create: bool) -> bytes:
    if create and not path.exists():
        _write_key(path)
    try:
        key = base64.urlsafe_b64decode(path.read_bytes())
    except FileNotFoundError:
        raise StoreError(
            f"the encryption key {path} is missing, and the database cannot be read without it: "
            "restore it from a backup"
        ) from None
    except (OSError, ValueError) as error:
        raise StoreError(f"the encryption key {path} cannot be read: {error}") from None
    if len(key) != 32:
        raise StoreError(f"the encryption key {path} is damaged: restore it from a backup")
    return key


def _write_key(path: Path) -> None:
    """The key must be on disk, whole, before anything is encrypted with it."""
    draft = path.with_suffix(".new")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(base64.urlsafe_b64encode(AESGCM.generate_key(256)) + b"\n")
        file.flush()
        os.fsync(file.fileno())
    draft.rename(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
