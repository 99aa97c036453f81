"""What a server is given to run at first boot, in the forms that cloud-init and Ignition read."""

from __future__ import annotations

import base64
import email
import json
from collections.abc import Mapping
from email.message import Message
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText
from typing import Any

_METADATA_FILES = ("/var/lib/heat-cfntools/cfn-init-data", "/var/lib/cloud/data/cfn-init-data")
"""Where Heat's agents look for their first settings."""
_SCRIPT_FILE = "/var/lib/heat-cfntools/cfn-userdata"
_IGNITION_FILES = ("/var/lib/os-collect-config/local-data", *_METADATA_FILES)


def wrapped(form: str, text: str, metadata: Mapping[str, Any], user: str | None) -> str:
    if form == "RAW":
        return text
    if form == "SOFTWARE_CONFIG" and (ignition := _ignition(text, metadata)):
        return ignition
    files = dict.fromkeys(_METADATA_FILES, json.dumps(metadata)) if metadata else {}
    if form == "HEAT_CFNTOOLS":
        files |= {_SCRIPT_FILE: text} if text and not text.startswith("#!") else {}
        own = [_part(text, "x-shellscript", "cfn-userdata")] if text.startswith("#!") else []
    else:
        own = _parts_of(text)
    parts = [_part(_writing(files), "cloud-boothook", "stoker-files")] if files else []
    if user:
        parts.append(_part(f"#cloud-config\nuser: {json.dumps(user)}\n", "cloud-config", "user"))
    return MIMEMultipart(_subparts=[*parts, *own]).as_string() if parts or own else ""


def _parts_of(text: str) -> list[Message]:
    message = email.message_from_string(text)
    if message.is_multipart():
        return [part for part in message.walk() if not part.is_multipart()]
    return [_part(text, "plain", "user-data")] if text else []  # cloud-init tells by its start


def _part(text: str, subtype: str, name: str) -> Message:
    part = MIMEText(text, subtype, "us-ascii" if text.isascii() else "utf-8")
    part.add_header("Content-Disposition", "attachment", filename=name)
    return part


def _writing(files: Mapping[str, str]) -> str:
    """A boot hook runs before all else. It is base64, so no text of a user's reaches the shell."""
    lines = ["#!/bin/sh", "umask 077"]
    for path, text in files.items():
        lines.append(f"mkdir -p -m 755 {path.rpartition('/')[0]}")
        lines.append(f"[ -e {path} ] || echo {encoded(text)} | base64 -d >{path}")
    return "\n".join(lines) + "\n"


def _ignition(text: str, metadata: Mapping[str, Any]) -> str | None:
    try:
        config = json.loads(text)
        old = str(config["ignition"]["version"]).startswith("2.")
        files = config.setdefault("storage", {}).setdefault("files", [])
        source = f"data:;base64,{encoded(json.dumps(metadata))}"
        for path in _IGNITION_FILES:
            more = {"filesystem": "root"} if old else {}
            files.append({"path": path, "mode": 0o600, "contents": {"source": source}, **more})
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    return json.dumps(config)


def encoded(text: str) -> str:
    return base64.b64encode(text.encode(errors="replace")).decode()
