"""All that the keeper has made, and bringing it into line with the records."""

from __future__ import annotations

import asyncio
import threading
from collections import defaultdict
from collections.abc import Coroutine, Mapping
from pathlib import Path
from typing import Any

from stoker.providers.local.disks import Disk, VolumeFolder
from stoker.providers.local.keeper import image, wiring
from stoker.providers.local.keeper.balancers import Balancers
from stoker.providers.local.keeper.fabric import Fabric
from stoker.providers.local.keeper.forwarding import Forwarding
from stoker.providers.local.keeper.guest import Guest
from stoker.providers.local.keeper.identity import Identity
from stoker.providers.local.keeper.kernel import MachineError
from stoker.providers.local.keeper.signals import Signals
from stoker.providers.local.model.ledger import Ledger
from stoker.providers.local.model.records import Attachment, Records, Server


class Machine:
    def __init__(self, state_dir: Path, identity: Identity) -> None:
        self._state_dir = state_dir
        self._identity = identity
        self._ledger = Ledger(state_dir)
        self.records = Records()
        """As last applied."""
        self.fabric = Fabric(identity)
        self.forwarding = Forwarding()
        self.balancers = Balancers(state_dir, identity, self.fabric)
        # A server often signals the moment that it listens, and its floating IP must work by then.
        self._signals = Signals(before_each=self.forwarding.refresh)
        self.guests: dict[str, Guest] = {}
        self._guest_locks: dict[str, threading.RLock] = defaultdict(threading.RLock)
        self._image_lock = threading.Lock()
        self._image_built = False
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def sync(self, *, retry: bool) -> None:
        """Not for two threads at once. With `retry`, what failed before is tried again."""
        records = self._ledger.read()
        if records is self.records and not (retry and self.fabric.errors):
            self.balancers.apply(records)
            return
        for server_id in [key for key in list(self.guests) if records.get(Server, key) is None]:
            self.stop(server_id)
        devices = wiring.devices(records)
        self.fabric.apply(devices)
        self.balancers.apply(records)
        live = {link.port for device in devices.values() for link in device.links if link.up}
        self._on_loop(self._signals.apply(records, self.fabric))
        self._on_loop(self.forwarding.apply(records, self.fabric, live))
        self.records = records
        attached = {each.server for each in records.all(Attachment)}
        for server_id, guest in list(self.guests.items()):
            if server_id not in attached and not guest.mounts.made:
                continue
            with self._guest_locks[server_id]:
                if namespaces := guest.running and guest.namespaces:
                    guest.mounts.apply(namespaces, self._volumes(server_id))

    def follow_listeners(self) -> None:
        self._on_loop(self.forwarding.refresh())

    def boot(self, server_id: str, seed: Mapping[str, bytes]) -> None:
        """Start a server, unless it is running."""
        with self._image_lock:
            if not self._image_built:
                image.build(self._identity)
                self._image_built = True
        with self._guest_locks[server_id]:
            if server_id in self.guests and self.guests[server_id].running:
                return
            self.stop(server_id)
            server, network = self.records.get(Server, server_id), self.fabric.namespace(server_id)
            if server is None or network is None:
                raise MachineError("the server has been deleted")
            guest = Guest(self._identity, Disk(self._state_dir, server_id), network)
            self.guests[server_id] = guest
            guest.seed(seed)
            guest.boot(server.hostname, self._state_dir.resolve().parent, self._volumes(server_id))

    def stop(self, server_id: str) -> None:
        with self._guest_locks[server_id]:
            if server_id in self.guests:
                self.guests[server_id].stop()
                del self.guests[server_id]

    def _volumes(self, server_id: str) -> dict[str, tuple[Path, str]]:
        return {
            each.id: (VolumeFolder(self._state_dir, each.volume).folder, each.path)
            for each in self.records.all(Attachment)
            if each.server == server_id
        }

    def _on_loop(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()
