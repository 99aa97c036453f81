"""What a server is told about itself."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from stoker.providers.local.boot.cloud_config import File
from stoker.providers.local.model import names
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.edit import look_up
from stoker.providers.local.model.records import KeyPair, Server
from stoker.providers.schemas.server import ServerProperties


def hostname_for(name: str) -> str:
    cleaned = re.sub(r"[^a-z0-9-]", "", re.sub(r"[ _.]", "-", name.lower()))
    return cleaned[:63].strip("-") or "server"


def system_files(records: Records, server: Server) -> dict[str, str]:
    """What DHCP and an image's first boot would set up."""
    own = names.addresses(records, server, f"{server.hostname}.")[0]
    servers = (names.RESOLVER, *names.name_servers(records, server))
    resolver = [*(f"nameserver {each}" for each in servers), "options timeout:3 attempts:2", ""]
    return {
        "/etc/hostname": f"{server.hostname}\n",
        "/etc/hosts": f"127.0.0.1 localhost\n::1 localhost\n{own} {server.hostname}\n",
        "/etc/resolv.conf": "\n".join(resolver),
        "/etc/machine-id": server.id.replace("-", "") + "\n",
    }


def sandbox_files(records: Records, server: Server, props: ServerProperties) -> Iterator[File]:
    """Written at first boot, before user_data runs."""
    for path, text in (system_files(records, server) | props.personality).items():
        yield File(path, str(text or "").encode(errors="replace"))
    for key in _keys(records, server, props).values():
        yield File("/root/.ssh/authorized_keys", f"{key.strip()}\n".encode(), 0o600, append=True)


def meta_data(records: Records, server: Server, props: ServerProperties) -> dict[str, Any]:
    """The content of meta_data.json, with the keys that Nova's has."""
    tagged = zip(props.networks or (), names.ports(records, server), strict=False)
    keys = _keys(records, server, props)
    return {
        "uuid": server.id,
        "name": server.name,
        "hostname": server.hostname,
        "launch_index": 0,
        "project_id": server.project,
        "availability_zone": server.details["OS-EXT-AZ:availability_zone"],
        "meta": server.details["metadata"],
        "public_keys": keys,
        "keys": [{"name": name, "type": "ssh", "data": key} for name, key in keys.items()],
        "devices": [
            {"type": "nic", "mac": port.mac, "tags": [interface.tag]}
            for interface, port in tagged
            if interface.tag
        ],
    }


def seed(records: Records, server: Server, props: ServerProperties) -> dict[str, bytes]:
    """The copy in /run/stoker, which follows updates."""
    return {"meta_data.json": json.dumps(meta_data(records, server, props)).encode()}


def _keys(records: Records, server: Server, props: ServerProperties) -> dict[str, str]:
    pair = look_up(records, server.project, KeyPair, props.key_name) if props.key_name else None
    return {pair.name: pair.public_key} if pair else {}
