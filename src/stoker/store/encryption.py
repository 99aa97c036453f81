"""Encrypting values, with their secret marks, under the server's key."""

from __future__ import annotations

import json
import os
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from stoker.hot.values import Secret
from stoker.store.errors import StoreError

_FORMAT = b"\x01"
_NONCE = 12
_PLAIN = json.JSONEncoder(separators=(",", ":"), check_circular=False)


class Cipher:
    """Encrypts and decrypts values under one key.

    An encrypted value is the format's byte, a nonce, and AES-256-GCM of a tag, a newline and JSON.
    A secret is written as a map with the tag as its only key. The tag is random, so no data can
    pass for one; it is empty where there are no secrets.
    """

    def __init__(self, key: bytes) -> None:
        self._cipher = AESGCM(key)

    def dump(self, value: Any) -> bytes:
        tag = ""

        def tagged(secret: Any) -> Any:
            nonlocal tag
            if type(secret) is not Secret:
                raise TypeError(f"a {type(secret).__name__} cannot be stored")
            tag = tag or os.urandom(8).hex()
            return {tag: secret.value}

        try:
            text = _PLAIN.encode(value)
        except TypeError:
            text = json.dumps(value, default=tagged, separators=(",", ":"), check_circular=False)
        return self.encrypt(f"{tag}\n{text}".encode())

    def load(self, encrypted: bytes) -> Any:
        tag, _, text = self.decrypt(encrypted).decode().partition("\n")
        if not tag:
            return json.loads(text)
        return json.loads(text, object_hook=lambda item: Secret(item[tag]) if tag in item else item)

    def encrypt(self, plain: bytes) -> bytes:
        nonce = os.urandom(_NONCE)
        return _FORMAT + nonce + self._cipher.encrypt(nonce, plain, None)

    def decrypt(self, encrypted: bytes) -> bytes:
        try:
            return self._cipher.decrypt(encrypted[1 : 1 + _NONCE], encrypted[1 + _NONCE :], None)
        except (InvalidTag, ValueError):
            raise StoreError("a record is damaged, or was encrypted with another key") from None
