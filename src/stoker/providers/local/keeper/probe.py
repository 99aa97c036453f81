"""Try, step by step, what a keeper does, and print each step's error or null, as JSON."""

from __future__ import annotations

import json
import sys
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

from stoker.providers.local.disks import Disk
from stoker.providers.local.keeper import firewall, image, kernel
from stoker.providers.local.keeper.guest import Guest
from stoker.providers.local.keeper.identity import become_root
from stoker.providers.local.model.records import Port, Records


def _steps(near: Path) -> Iterator[str]:
    """Name each step, then do it."""
    yield "user namespaces"
    identity = become_root()
    identity.new_user_namespace()
    network = kernel.NetworkNamespace.new({})

    yield "bridges and veth"
    network.ip(["link add trial type bridge", "link add one type veth peer name other"])

    yield "nftables in the kernel"
    port = Port(id="", project="", network="", addresses={"10.0.0.2": ""})
    network.nft(firewall.Groups(Records()).ruleset([port]))
    network.nft(firewall.router_ruleset(port))

    yield "overlayfs"
    image.build(identity, whole=False)
    with tempfile.TemporaryDirectory(dir=near, prefix="stoker-trial-") as folder:
        kernel.in_a_thread(lambda: image.mount(identity, Path(folder)))

        yield "a trial server"
        guest = Guest(identity, Disk(Path(folder), str(uuid.uuid4())), network)
        guest.seed({"boot": b""})
        guest.boot("trial", hidden=Path(folder), volumes={})
        guest.stop()


def main(near: Path) -> None:
    results: dict[str, str | None] = {}
    try:
        for step in _steps(near):
            results[step] = None
    except (kernel.MachineError, OSError) as error:
        results[next(reversed(results))] = str(error)
    print(json.dumps(results))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
