"""The file that holds the encryption key."""

from __future__ import annotations

import base64
import itertools
import os
from pathlib import Path

from stoker.store.encryption import Cipher
from stoker.store.errors import StoreError

_LENGTH = 32


def first_key(path: Path) -> bytes:
    """Return the key for a new database: the one in the file, or else a new one."""
    if not path.exists():
        write_new_key(path)
    return read_key(path)


def cipher_for(encrypted: bytes, path: Path) -> Cipher:
    """Find the key that decrypts the value. This finishes a rotation that was interrupted."""
    try:
        (cipher := Cipher(read_key(next_key(path)))).load(encrypted)
    except StoreError:
        pass  # there is no next key, or nothing was encrypted with it
    else:
        put_next_in_place(path)
        return cipher
    cipher = Cipher(read_key(path))
    try:
        cipher.load(encrypted)
    except StoreError:
        raise StoreError(
            f"the encryption key {path} is not the one that this database or backup uses: copy "
            f"that one there, or name it with --key-file. "
            f"A rotation keeps the old one as {path.name}.oldN"
        ) from None
    return cipher


def next_key(path: Path) -> Path:
    return path.with_name(f"{path.name}.next")


def put_next_in_place(path: Path) -> Path:
    """Make the next key the current one. The old key is kept for backups, at the returned path."""
    free = next(number for number in itertools.count(1) if not _old_key(path, number).exists())
    if not next_key(path).exists():
        return _old_key(path, free - 1)
    kept = _old_key(path, free)
    try:
        if path.exists():
            path.rename(kept)
        next_key(path).rename(path)
        sync_folder(path.parent)
    except OSError as error:
        raise StoreError(
            f"{next_key(path)} is now the key: rename it to {path} ({error})"
        ) from None
    return kept


def _old_key(path: Path, number: int) -> Path:
    return path.with_name(f"{path.name}.old{number}")


def read_key(path: Path) -> bytes:
    try:
        key = base64.urlsafe_b64decode(path.read_bytes())
    except FileNotFoundError:
        raise StoreError(
            f"the encryption key {path} is missing, and the database cannot be read without it: "
            "restore it from a backup, or copy it from another server"
        ) from None
    except (OSError, ValueError) as error:
        raise StoreError(f"the encryption key {path} cannot be read: {error}") from None
    if len(key) != _LENGTH:
        raise StoreError(f"the encryption key {path} is damaged: restore it from a backup")
    return key


def write_new_key(path: Path) -> None:
    """Write a key and sync it, since it must be on disk before anything is encrypted with it."""
    draft = path.with_name(f"{path.name}.draft")
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(base64.urlsafe_b64encode(os.urandom(_LENGTH)) + b"\n")
            file.flush()
            os.fsync(file.fileno())
        draft.rename(path)
        sync_folder(path.parent)
    except OSError as error:
        raise StoreError(f"the encryption key {path} cannot be written: {error.strerror}") from None


def sync_folder(path: Path) -> None:
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
