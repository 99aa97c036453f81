"""Mounting volumes' folders in running servers."""

from __future__ import annotations

import os
import shutil
import subprocess
import threading
from collections.abc import Mapping
from pathlib import Path

from stoker.providers.local.keeper import kernel
from stoker.providers.local.keeper.identity import Identity
from stoker.providers.local.programs import SYSTEM_PATH

_ENTERED = {"user": "user", "mnt": "mount", "pid": "pid"}


class Mounts:
    """Those of one boot of one server."""

    def __init__(self, identity: Identity) -> None:
        self._identity, self._lock = identity, threading.Lock()
        self.made: dict[str, tuple[Path, str]] = {}
        """By attachment: the folder, and its path in the server."""
        self.errors: dict[str, str] = {}

    def apply(
        self, namespaces: Mapping[str, kernel.Namespace], desired: Mapping[str, tuple[Path, str]]
    ) -> None:
        with self._lock:
            self.errors = {}
            for key in [key for key, mount in self.made.items() if desired.get(key) != mount]:
                kernel.unmount_in(namespaces["mnt"], self.made.pop(key)[1])
            for key in desired.keys() - self.made.keys():
                try:
                    self._mount(namespaces, *desired[key])
                    self.made[key] = desired[key]
                except (kernel.MachineError, OSError, subprocess.SubprocessError) as error:
                    self.errors[key] = f"the volume cannot be mounted: {error}"

    def _mount(self, namespaces: Mapping[str, kernel.Namespace], folder: Path, path: str) -> None:
        if not folder.exists():
            folder.mkdir(parents=True)
            self._identity.give(folder)
        # As the server's own root, since the path is the server's to tamper with.
        inside = (f"--{option}={namespaces[name].path}" for name, option in _ENTERED.items())
        command = [shutil.which("nsenter") or "nsenter", *inside, *self._identity.as_server_root]
        subprocess.run(
            [*command, "--", "mkdir", "-p", path],
            env={"PATH": SYSTEM_PATH},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=10,
        )
        kernel.mount_in(namespaces["mnt"], os.fspath(folder), path)
