"""The way out: for each server, a slirp4netns that turns its packets into the machine's sockets.

Its interface, `uplink`, has no address and its own routing table, so a server's addresses and
default route look as they do on a cloud. What may pass is decided by the server's firewall.
"""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass

from stoker.providers.local.keeper import firewall
from stoker.providers.local.keeper.fabric import Fabric
from stoker.providers.local.keeper.kernel import MachineError, NetworkNamespace
from stoker.providers.local.keeper.wiring import Device

_TABLE = 100
_RULES = {100: "lookup main suppress_prefixlength 0", 200: f"lookup {_TABLE}"}
"""First the routes to what is near, and then the way out in place of the default route."""


@dataclass
class _Running:
    process: subprocess.Popen[bytes]
    matches: Device | None = None


class Uplinks:
    def __init__(self, fabric: Fabric) -> None:
        self._fabric = fabric
        self._running: dict[str, _Running] = {}
        self._with_rules: set[str] = set()
        self.errors: dict[str, str] = {}

    def apply(self, devices: Mapping[str, Device]) -> None:
        """This also restarts a process that has died."""
        desired = {key: device for key, device in devices.items() if device.way_out}
        for key, running in list(self._running.items()):
            if key not in desired or running.process.poll() is not None:
                running.process.kill()
                self._running.pop(key).process.communicate()
        self._with_rules &= devices.keys()
        errors = {}
        for key, device in desired.items():
            namespace = self._fabric.namespace(key)
            try:
                if key in self._fabric.errors or namespace is None:
                    continue  # its firewall may be missing
                if key not in self._running:
                    self._running[key] = _Running(_start(namespace))
                if self._running[key].matches != device:
                    self._route(key, namespace, device)
            except (MachineError, OSError) as error:
                errors[key] = f"it has no way out: {error}"
        self.errors = errors

    def _route(self, key: str, namespace: NetworkNamespace, device: Device) -> None:
        assert device.way_out is not None
        if key not in self._with_rules:
            rules = [f"rule add pref {place} {rule}" for place, rule in _RULES.items()]
            namespace.ip([*rules, f"route add local {firewall.UPLINK_SOURCE} dev lo"])
            self._with_rules.add(key)
        through = f"via {firewall.UPLINK_GATEWAY} dev {firewall.UPLINK} onlink"
        before = self._running[key].matches
        stale = set(before.way_out.routed if before and before.way_out else ())
        namespace.ip(
            [
                f"link set {firewall.UPLINK} up mtu 65520",
                *(f"route replace throw {each} table {_TABLE}" for each in device.way_out.routed),
                *(
                    f"route del throw {each} table {_TABLE}"
                    for each in stale.difference(device.way_out.routed)
                ),
                f"route replace default {through} src {device.way_out.source} table {_TABLE}",
            ]
        )
        self._running[key].matches = device


def _start(namespace: NetworkNamespace) -> subprocess.Popen[bytes]:
    program = shutil.which("slirp4netns")
    if program is None:
        raise MachineError("local_egress needs slirp4netns: apt-get install -y slirp4netns")
    waiting, ready = os.pipe()
    command = [
        *(program, "--disable-host-loopback", "--disable-dns", "--mtu=65520"),
        *("--enable-sandbox", "--enable-seccomp", f"--cidr={firewall.UPLINK_RANGE}"),
        *("--exit-fd=0", f"--ready-fd={ready}", "--netns-type=path", namespace.path),
        firewall.UPLINK,
    ]
    with os.fdopen(waiting, "rb") as answer:
        try:
            process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, pass_fds=[ready]
            )
        finally:
            os.close(ready)
        if not answer.read(1):
            process.communicate()
            raise MachineError("slirp4netns did not start; see `stoker doctor`, and keeper.log")
    return process
