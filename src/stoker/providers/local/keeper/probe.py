"""Try, step by step, what a keeper does, and print each step's error or null, as JSON."""

from __future__ import annotations

import json
import sys
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

from stoker.providers.local.disks import Disk
from stoker.providers.local.keeper import firewall, kernel, sandbox_root
from stoker.providers.local.keeper.cgroups import Cgroups, default_memory
from stoker.providers.local.keeper.guest import Hardware
from stoker.providers.local.keeper.identity import become_root, make_scratch
from stoker.providers.local.keeper.sandbox import Sandbox
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.records import Port


def _steps(near: Path) -> Iterator[str]:
    """Name each step, then do it."""
    yield "user namespaces"
    identity, cgroups = become_root(), Cgroups()
    make_scratch()
    identity.new_user_namespace()
    network = kernel.NetworkNamespace.new({})

    yield "bridges and veth"
    network.ip(["link add trial type bridge", "link add one type veth peer name other"])

    yield "nftables in the kernel"
    port = Port(id="", project="", network="", addresses={"10.0.0.2": ""})
    network.nft(firewall.Groups(Records()).ruleset([port]))
    network.nft(firewall.router_ruleset(port))

    yield "overlayfs"
    sandbox_root.build(identity, whole=False)
    with tempfile.TemporaryDirectory(dir=near, prefix="stoker-trial-") as folder:
        kernel.in_a_thread(lambda: sandbox_root.mount(identity, Path(folder)))

        yield "a trial server"
        disk = Disk(Path(folder), str(uuid.uuid4()))
        hardware = Hardware(
            hostname="trial",
            identity=identity,
            network=network,
            disk=disk,
            root_disk=disk.folder,
            new_cgroup=lambda: cgroups.make("trial", default_memory()),
        )
        guest = Sandbox(hardware, hidden=Path(folder))
        guest.seed({"boot": b""})
        guest.boot()
        try:
            yield "a cgroup for real images"
            if not cgroups.can_run_systemd:
                raise kernel.MachineError("this user may make no cgroup of version 2")
            guest.cgroup.admit(guest.pid)

            yield "limits on memory and processes"
            if cgroups.controllers != {"memory", "pids"}:
                raise kernel.MachineError("without them, one server can use all of the machine")
        finally:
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
