"""A server with a real image: a system container, whose process 1 is the image's own systemd."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from pathlib import Path

from stoker.providers.local.keeper import kernel, launcher
from stoker.providers.local.keeper.guest import ROOT, Guest, Hardware, mount_overlay
from stoker.providers.local.keeper.identity import SCRATCH

_POWER_OFF = signal.SIGRTMIN + 4
"""What systemd takes this signal to mean."""
_SYSFS = SCRATCH / "sysfs"
_START_SECONDS = 60


class Container(Guest):
    """Its files are three layers: the image, Stoker's settings over that, and what it writes."""

    def __init__(self, hardware: Hardware, image: Path, settings: Mapping[str, bytes]) -> None:
        super().__init__(hardware)
        self._image, self._settings = image, settings
        self._layer = SCRATCH / f"settings-{hardware.disk.folder.name}"

    def boot(self) -> None:
        self.identity.require_all_users()
        self._write_settings()
        threading.Thread(target=self._watch, args=self._power_on(), daemon=True).start()

    def suspend(self, desired: bool) -> None:
        self.cgroup.freeze(desired)
        self.suspended = desired

    def shut_down(self) -> None:
        self._ask_to_stop(_POWER_OFF)

    def stop(self) -> None:
        super().stop()
        shutil.rmtree(self._layer, ignore_errors=True)

    def _write_settings(self) -> None:
        """Only root may read those under /var, which hold the user data, or an agent's token."""
        shutil.rmtree(self._layer, ignore_errors=True)
        for name, content in self._settings.items():
            path = self._layer / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            secret = name.startswith(("var/", "etc/os-collect-config"))
            path.chmod(0o600 if secret else 0o644)
        for path in (self._layer, *self._layer.rglob("*")):
            self.identity.give(path)

    def _power_on(self) -> tuple[subprocess.Popen[bytes], int, int, int]:
        """Its launcher, our ends of its console and of its reports, and its end of the console."""
        with contextlib.ExitStack() as on_failure:
            reports, (console, far) = self._prepare(), os.openpty()
            for descriptor in (reports, console, far):
                on_failure.callback(os.close, descriptor)
            self.cgroup.delegate(self.identity)
            self.identity.lend(far)
            users = self.identity.new_user_namespace()
            ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            with ours:
                with theirs:
                    parent = kernel.in_a_thread(lambda: self._launch(users, far, theirs))
                on_failure.callback(parent.communicate)  # which ends it
                ours.settimeout(_START_SECONDS)
                pid = int(_expect(ours, "pid"))
                self.cgroup.admit(pid)
                ours.send(b"mount")
                _expect(ours, "mounted")
                on_failure.callback(self._ended.set)
                self._hold(pid, users)
                ours.send(b"boot")
                _expect(ours, "")
            on_failure.pop_all()
        return parent, console, reports, far

    def _launch(
        self, users: kernel.Namespace, console: int, control: socket.socket
    ) -> subprocess.Popen[bytes]:
        self.network.enter()
        kernel.unshare(kernel.NEW_MOUNTS)
        os.chdir(self.hardware.root_disk)
        image = os.open(self._image, os.O_PATH)  # its path may hold a comma or a colon
        try:
            lower = f"{self._layer}:/proc/self/fd/{image}"
            mount_overlay(self.identity, "root", lower, ROOT, setuid=True)
        finally:
            os.close(image)
        # Only the owner of a network namespace may mount its sysfs.
        _SYSFS.mkdir(exist_ok=True)
        flags = kernel.READ_ONLY | kernel.NO_SETUID | kernel.NO_DEVICES | kernel.NO_EXEC
        kernel.mount("sysfs", _SYSFS, "", flags)
        places = (users.path, ROOT, self._seed, _SYSFS, os.ttyname(console))
        command = [sys.executable, "-I", "-S", launcher.__file__, *map(str, places)]
        return subprocess.Popen(
            [*command, self.hardware.hostname, str(control.fileno())],
            cwd="/",
            stdin=subprocess.PIPE,
            pass_fds=[control.fileno()],
            start_new_session=True,
        )

    def _watch(self, parent: subprocess.Popen[bytes], console: int, reports: int, far: int) -> None:
        try:
            while True:
                status = self._follow(parent, console, reports)
                os.close(far)
                parent.communicate()
                if status != launcher.REBOOTS:
                    return
                time.sleep(0.5)  # or one that reboots at every boot would take a whole core
                with self._lock:
                    if self._stopping:
                        return
                    self.seed({"rebooted": b""})
                    parent, console, reports, far = self._power_on()
        except (kernel.MachineError, OSError) as error:
            self.hardware.disk.append_log(f"stoker: it could not reboot: {error}\n".encode())
        finally:
            self._ended.set()


def _expect(control: socket.socket, word: str) -> str:
    said, _, rest = control.recv(4096).decode(errors="replace").partition(" ")
    if said != word:
        raise kernel.MachineError(f"the server could not start: {rest or 'its launcher ended'}")
    return rest
