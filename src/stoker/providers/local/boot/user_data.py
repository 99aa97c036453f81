"""Reading user_data as cloud-init would: scripts, cloud-config, and MIME parts of both."""

from __future__ import annotations

import email
import email.message
import re
from dataclasses import dataclass, field

from stoker.providers.local.boot.cloud_config import CloudConfig

_STARTS = {
    "#!": "x-shellscript",
    "#cloud-config-": "x-cloud-config-archive",
    "#cloud-config": "cloud-config",
    "#cloud-boothook": "cloud-boothook",
    "#include": "x-include-url",
    "#part-handler": "part-handler",
    "## template: jinja": "jinja2",
}
_SCRIPTS = ("x-shellscript", "x-shellscript-per-instance", "x-shellscript-per-once")
_MIME = re.compile(r"^(mime-version:|content-type:\s*multipart/)", re.IGNORECASE | re.MULTILINE)
_DEPTH = 10


@dataclass
class UserData:
    """Warnings name keys and types, and never quote a value, which may be secret."""

    hooks: list[bytes] = field(default_factory=list)
    """Scripts for the start of every boot."""
    scripts: list[tuple[str, bytes]] = field(default_factory=list)
    """Scripts for the first boot, with the names that they are ordered by."""
    config: CloudConfig = field(default_factory=CloudConfig)
    warnings: list[str] = field(default_factory=list)


def read(text: str) -> UserData:
    found = UserData()
    _read_text(found, text.encode(errors="replace"), 0)
    found.config.finish()
    found.warnings = list(dict.fromkeys(found.warnings + found.config.warnings))
    return found


def _read_text(found: UserData, data: bytes, depth: int, name: str = "", merge: str = "") -> None:
    """Text whose kind is told by how it starts."""
    start = data.lstrip()[:4096].decode(errors="replace")
    kind = next((kind for mark, kind in _STARTS.items() if start.lower().startswith(mark)), None)
    if kind is not None:
        _add(found, kind, data.lstrip(), name, merge)
    elif _MIME.search(start):
        try:
            _read_message(found, email.message_from_bytes(data.lstrip()), depth + 1)
        except RecursionError:
            found.warnings.append("user_data is nested too deeply, and is not run")
    elif start:
        found.warnings.append(
            "text in user_data that starts with neither #! nor #cloud-config is not run"
        )


def _read_message(found: UserData, message: email.message.Message, depth: int) -> None:
    if depth > _DEPTH:
        raise RecursionError
    for part in message.walk():
        data = part.get_payload(decode=True)
        if not isinstance(data, bytes):
            continue
        kind, name = part.get_content_subtype(), part.get_filename() or ""
        merge = str(part.get("Merge-Type") or part.get("X-Merge-Type") or "")
        marked = data.lstrip().lower().startswith(tuple(mark.encode() for mark in _STARTS))
        if kind in ("plain", "x-not-multipart") or (kind == "x-shellscript" and marked):
            _read_text(found, data, depth, name, merge)
        elif data.strip():
            _add(found, kind, data, name, merge)


def _add(found: UserData, kind: str, data: bytes, name: str, merge: str) -> None:
    script = data.replace(b"\r\n", b"\n")
    if kind in _SCRIPTS:
        found.scripts.append((name or f"part-{len(found.scripts) + 1:03}", script))
    elif kind in ("cloud-boothook", "x-shellscript-per-boot"):
        found.hooks.append(script.removeprefix(b"#cloud-boothook").lstrip())
    elif kind == "cloud-config":
        found.config.add(data, merge)
    else:
        found.warnings.append(f'the local cloud does not run user_data of the type "{kind[:60]}"')
