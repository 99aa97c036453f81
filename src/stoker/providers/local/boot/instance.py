"""What a server is told about itself."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from stoker.providers.local.boot.cloud_config import File
from stoker.providers.local.model.edit import look_up
from stoker.providers.local.model.records import KeyPair, Port, Records, Server, Subnet
from stoker.providers.schemas.server import ServerProperties


def hostname_for(name: str) -> str:
    cleaned = re.sub(r"[^a-z0-9-]", "", re.sub(r"[ _.]", "-", name.lower()))
    return cleaned[:63].strip("-") or "server"


def system_files(records: Records, server: Server, props: ServerProperties) -> Iterator[File]:
    """Written at first boot, before user_data runs."""
    ports = _ports(records, server)
    own = next((ip for port in ports for ip in port.addresses), "127.0.1.1")
    subnets = [records.need(Subnet, where) for port in ports for where in port.addresses.values()]
    servers = dict.fromkeys(each for subnet in subnets for each in subnet.nameservers)
    # No name server outside can answer, so a look-up should fail soon.
    resolver = [*(f"nameserver {each}" for each in servers), "options timeout:1 attempts:1", ""]
    texts = {
        "/etc/hostname": f"{server.hostname}\n",
        "/etc/hosts": f"127.0.0.1 localhost\n::1 localhost\n{own} {server.hostname}\n",
        "/etc/resolv.conf": "\n".join(resolver),
        "/etc/machine-id": server.id.replace("-", "") + "\n",
    }
    for path, text in (texts | props.personality).items():
        yield File(path, str(text or "").encode(errors="replace"))
    for key in _keys(records, server, props).values():
        yield File("/root/.ssh/authorized_keys", f"{key.strip()}\n".encode(), 0o600, append=True)


def meta_data(records: Records, server: Server, props: ServerProperties) -> dict[str, bytes]:
    """The file meta_data.json, with the keys that Nova's has."""
    tagged = zip(props.networks or (), _ports(records, server), strict=False)
    content = {
        "uuid": server.id,
        "name": server.name,
        "hostname": server.hostname,
        "project_id": server.project,
        "availability_zone": server.details["OS-EXT-AZ:availability_zone"],
        "meta": server.details["metadata"],
        "public_keys": _keys(records, server, props),
        "devices": [
            {"type": "nic", "mac": port.mac, "tags": [interface.tag]}
            for interface, port in tagged
            if interface.tag
        ],
    }
    return {"meta_data.json": json.dumps(content).encode()}


def _ports(records: Records, server: Server) -> list[Port]:
    return list(filter(None, (records.get(Port, each["port"]) for each in server.interfaces)))


def _keys(records: Records, server: Server, props: ServerProperties) -> dict[str, str]:
    pair = look_up(records, server.project, KeyPair, props.key_name) if props.key_name else None
    return {pair.name: pair.public_key} if pair else {}
