"""All that the keeper has made, and bringing it into line with the records."""

from __future__ import annotations

import asyncio
import threading
import time
from collections import defaultdict
from collections.abc import Coroutine, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stoker.providers.local.disks import Disk, ImageFolder, VolumeFolder
from stoker.providers.local.keeper import cgroups, egress, sandbox_root, wiring
from stoker.providers.local.keeper.balancers import Balancers
from stoker.providers.local.keeper.container import Container
from stoker.providers.local.keeper.fabric import Fabric
from stoker.providers.local.keeper.forwarding import Forwarding
from stoker.providers.local.keeper.guest import Guest, Hardware
from stoker.providers.local.keeper.identity import Identity
from stoker.providers.local.keeper.kernel import MachineError
from stoker.providers.local.keeper.resolver import Resolvers
from stoker.providers.local.keeper.sandbox import Sandbox
from stoker.providers.local.keeper.signals import Signals
from stoker.providers.local.keeper.uplinks import Uplinks
from stoker.providers.local.model import images
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.ledger import Ledger
from stoker.providers.local.model.records import Attachment, Server


@dataclass(frozen=True)
class Boot:
    """What Stoker gives a server to boot with."""

    seed: Mapping[str, bytes]
    """The files of its /run/stoker."""
    settings: Mapping[str, bytes]
    """The files that lie over a real image, by their paths."""
    notify: str
    """The path at which Stoker is told how the boot went."""
    again: bool
    """It had stopped by itself, and is started on the same disk."""
    has_booted: bool
    """On any disk. So Stoker may hold that its last boot failed, and is told of a good one too."""


class Machine:
    def __init__(self, state_dir: Path, identity: Identity, limits: cgroups.Cgroups) -> None:
        self._state_dir = state_dir
        self._identity, self._cgroups = identity, limits
        self._ledger = Ledger(state_dir)
        self.records = Records()
        """As last applied."""
        self.fabric = Fabric(identity)
        self.forwarding = Forwarding()
        self.balancers = Balancers(state_dir, identity, self.fabric)
        # A server often signals the moment that it listens, and its floating IP must work by then.
        self._signals = Signals(before_each=self.forwarding.refresh)
        self._resolvers = Resolvers()
        self.uplinks = Uplinks(self.fabric)
        self._devices: dict[str, wiring.Device] = {}
        self._addresses = self._guarded = egress.machine_addresses()
        self.boots: dict[str, Boot] = {}
        self.guests: dict[str, Guest] = {}
        self._guest_locks: dict[str, threading.RLock] = defaultdict(threading.RLock)
        self._image_lock = threading.Lock()
        self._image_built = False
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def sync(self, *, retry: bool) -> None:
        """Not for two threads at once. With `retry`, what failed before is tried again."""
        records, addresses = self._ledger.read(), self._addresses
        same = records is self.records and addresses == self._guarded
        if same and not (retry and self.fabric.errors):
            self.uplinks.apply(self._devices)
            self.balancers.apply(records)
            return
        for server_id in [key for key in list(self.guests) if records.get(Server, key) is None]:
            self.stop(server_id)
        way_out = egress.Egress.of(records.settings.get("local_egress"), addresses)
        devices = self._devices = wiring.devices(records, way_out)
        self.fabric.apply(devices)
        self.uplinks.apply(devices)
        self.balancers.apply(records)
        live = {link.port for device in devices.values() for link in device.links if link.up}
        self._on_loop(self._signals.apply(records, self.fabric))
        self._on_loop(self.forwarding.apply(records, self.fabric, live))
        self._on_loop(self._resolvers.apply(records, self.fabric))
        self.records, self._guarded = records, addresses
        attached = {each.server for each in records.all(Attachment)}
        for server_id, guest in list(self.guests.items()):
            if server_id not in attached and not guest.mounts.made:
                continue
            with self._guest_locks[server_id]:
                if namespaces := guest.running and guest.namespaces:
                    guest.mounts.apply(namespaces, self._volumes(server_id))

    def follow_changes(self) -> None:
        """Those that no record tells of: what servers listen on, and the machine's addresses."""
        self._on_loop(self.forwarding.refresh())
        self._addresses = egress.machine_addresses()

    def boot(self, server_id: str, boot: Boot) -> None:
        """Start a server, unless it is running."""
        with self._guest_locks[server_id]:
            if server_id in self.guests and self.guests[server_id].running:
                return
            self.stop(server_id)
            guest = self._guest(server_id, boot)
            self.guests[server_id], self.boots[server_id] = guest, boot
            guest.seed(boot.seed)
            guest.boot()

    def _guest(self, server_id: str, boot: Boot) -> Guest:
        records, network = self.records, self.fabric.namespace(server_id)
        server = records.get(Server, server_id)
        if server is None or network is None:
            raise MachineError("the server has been deleted")
        disk, volume = Disk(self._state_dir, server_id), images.root_volume(records, server_id)
        megabytes = records.settings.get("local_memory") or cgroups.default_memory()
        worth_telling = boot.has_booted

        def on_report(guest: Guest) -> None:
            nonlocal worth_telling
            worth_telling |= bool(guest.boot_failures)
            if worth_telling and boot.notify:
                asyncio.run_coroutine_threadsafe(self._signals.notify(boot.notify), self._loop)

        hardware = Hardware(
            hostname=server.hostname,
            identity=self._identity,
            network=network,
            disk=disk,
            root_disk=VolumeFolder(self._state_dir, volume).root_disk if volume else disk.folder,
            new_cgroup=lambda: self._cgroups.make(f"{server_id}-{time.time_ns():x}", megabytes),
            volumes=lambda: self._volumes(server_id),
            on_report=on_report,
        )
        if image := images.booted_by(records, server_id):
            if not self._cgroups.can_run_systemd:
                raise MachineError("a real image needs a cgroup of its own: see `stoker doctor`")
            return Container(hardware, ImageFolder(self._state_dir, image.id).root, boot.settings)
        with self._image_lock:
            if not self._image_built:
                sandbox_root.build(self._identity)
                self._image_built = True
        return Sandbox(hardware, self._state_dir.resolve().parent)

    def stop(self, server_id: str) -> None:
        with self._guest_locks[server_id]:
            if server_id in self.guests:
                self.guests[server_id].stop()
                del self.guests[server_id], self.boots[server_id]

    def _volumes(self, server_id: str) -> dict[str, tuple[Path, str]]:
        return {
            each.id: (VolumeFolder(self._state_dir, each.volume).folder, each.path)
            for each in self.records.where(Attachment, server=server_id)
            if not each.boots
        }

    def _on_loop(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()
