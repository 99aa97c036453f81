"""`records.json`, which held all the records before they moved to SQLite.

A keeper outlives an upgrade. An older one reads only this file, and would stop every server that
it did not find there, so the records stay here until that keeper has ended. The file then only
says that they have moved, which an older Stoker refuses to read.
"""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from stoker.plugin import Failure
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.records import KINDS

MOVED = b'{"format": 2}'
_FORMAT = 1
_FIRST_KINDS = frozenset(
    {
        *("Network", "Subnet", "Port", "Router", "RouterInterface", "SecurityGroup", "Rule"),
        *("FloatingIP", "Association", "Server", "KeyPair", "Volume", "Attachment", "Note"),
        *("Balancer", "Listener", "Pool", "Member", "Monitor"),
    }
)
"""An older keeper fails on any other kind under `records`. It skips other keys."""


def parse(path: Path, text: bytes) -> Records:
    try:
        stored = json.loads(text)
        if stored["format"] != _FORMAT:
            raise Failure(f"{path} was written by a newer Stoker")
        listed = stored["records"] + stored.get("later_records", [])
        found = Records().with_changes(
            (), enumerate(KINDS[kind](**fields) for kind, fields in listed)
        )
        found.signal_socket = stored["signal_socket"]
        found.signal_addresses = stored["signal_addresses"]
        found.settings = stored.get("settings", {})
    except (ValueError, LookupError, TypeError) as error:
        raise Failure(f"{path} cannot be read: {error}") from error
    return found


def dump(records: Records) -> bytes:
    stored: dict[str, Any] = {"format": _FORMAT, **records.header}
    stored |= {"records": [], "later_records": []}
    for record in records.by_id.values():
        kind = type(record).__name__
        stored["records" if kind in _FIRST_KINDS else "later_records"].append([kind, vars(record)])
    return json.dumps(stored).encode()


def write(path: Path, text: bytes) -> None:
    """Replace it whole, so that a crash leaves the old or the new."""
    draft = path.with_suffix(".new")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
