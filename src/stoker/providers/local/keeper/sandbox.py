"""A server with no image: a bubblewrap sandbox over the machine's /usr, with no init system."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path

from stoker.providers.local.keeper import kernel, sandbox_root
from stoker.providers.local.keeper.guest import ENVIRONMENT, ROOT, Guest, Hardware

# Process 1 only reads a pipe from the keeper, so the server ends when the keeper does. With
# SIGCHLD ignored, the kernel reaps orphans for it, and no signal from inside can end it.
# It boots at the first line, once its volumes are there.
_INIT = (
    "echo; read _ || exit; "
    "sh /run/stoker/boot </dev/null & exec env --ignore-signal=CHLD cat >/dev/null"
)
_GRACE_SECONDS = 10


class Sandbox(Guest):
    def __init__(self, hardware: Hardware, hidden: Path) -> None:
        """`hidden` is a folder to keep from it, should that lie in /usr."""
        super().__init__(hardware)
        self._hidden = hidden

    def boot(self) -> None:
        with contextlib.ExitStack() as on_failure:
            reports, lifeline, output = self._prepare(), os.pipe(), os.pipe()
            for ours in (reports, lifeline[1], output[0]):
                on_failure.callback(os.close, ours)
            try:
                self.identity.lend(output[1])
                users = self.identity.new_user_namespace()
                parent, pid = kernel.in_a_thread(
                    lambda: self._launch(users, lifeline[0], output[1])
                )
            finally:
                os.close(lifeline[0])
                os.close(output[1])
            on_failure.pop_all()
        # Its first line is empty. Anything else is bubblewrap's complaint.
        first = os.read(output[0], 1)
        try:
            if first != b"\n":
                time.sleep(0.1)
                complaint = (first + os.read(output[0], 1000)).decode(errors="replace")
                raise kernel.MachineError(f"the server could not start: {complaint.strip()}")
            self._hold(pid, users)
            with contextlib.suppress(OSError):  # it runs without limits, and `doctor` says so
                self.cgroup.admit(pid)
            os.write(lifeline[1], b"\n")
        finally:
            watching = (parent, output[0], reports, lifeline[1])
            threading.Thread(target=self._watch, args=watching, daemon=True).start()

    def suspend(self, desired: bool) -> None:
        signalled = {self.pid}  # process 1 must go on reading its pipe
        # A process may fork before its turn comes, so look again until there is no new one.
        for _ in range(100):
            if not (fresh := self._processes() - signalled):
                break
            for pid in fresh:
                self._signal(pid, signal.SIGSTOP if desired else signal.SIGCONT)
            signalled |= fresh
            if not desired:
                break
        self.suspended = desired

    def shut_down(self) -> None:
        def end_in_order() -> None:
            deadline = time.monotonic() + _GRACE_SECONDS
            for pid in self._processes() - {self.pid}:
                self._signal(pid, signal.SIGTERM)
            while self._processes() - {self.pid} and time.monotonic() < deadline:
                time.sleep(0.05)
            self._ask_to_stop(signal.SIGKILL)

        if not self._stopping:
            self._stopping = True
            threading.Thread(target=end_in_order, daemon=True).start()

    def _launch(
        self, users: kernel.Namespace, stdin: int, output: int
    ) -> tuple[subprocess.Popen[bytes], int]:
        self.network.enter()
        sandbox_root.mount(self.identity, self.hardware.root_disk)
        reading, writing = os.pipe()
        command = [
            *("nsenter", f"--user={users.path}", *self.identity.as_server_root, "--"),
            *(shutil.which("bwrap") or "bwrap", "--info-fd", str(writing), "--as-pid-1"),
            *("--unshare-pid", "--unshare-uts", "--unshare-ipc"),
            *("--hostname", self.hardware.hostname),
            *("--bind", str(ROOT), "/", "--proc", "/proc", "--dev", "/dev"),
            *("--chmod", "1777", "/dev/shm", "--tmpfs", "/run"),
            *("--ro-bind", str(self._seed), "/run/stoker"),
            *(("--tmpfs", str(self._hidden)) if self._hidden.is_relative_to("/usr") else ()),
            *("--cap-add", "ALL", "--new-session", "--chdir", "/", "sh", "-c", _INIT),
        ]
        with os.fdopen(reading, "rb") as info:
            try:
                parent = subprocess.Popen(
                    command,
                    executable=shutil.which("nsenter"),
                    env=ENVIRONMENT,
                    stdin=stdin,
                    stdout=output,
                    stderr=output,
                    pass_fds=[writing],
                )
            finally:
                os.close(writing)
            return parent, json.loads(info.read() or b"{}").get("child-pid", 0)

    def _watch(
        self, parent: subprocess.Popen[bytes], output: int, reports: int, lifeline: int
    ) -> None:
        self._follow(parent, output, reports)
        os.close(lifeline)
        self._ended.set()

    def _processes(self) -> set[int]:
        numbers = (int(path.name) for path in Path("/proc").iterdir() if path.name.isdigit())
        return set(filter(self._holds, numbers))

    def _holds(self, pid: int) -> bool:
        try:
            own = os.fstat(self.namespaces["pid"].fileno())
            return os.path.samestat(own, Path(f"/proc/{pid}/ns/pid").stat())
        except (OSError, KeyError):
            return False

    def _signal(self, pid: int, number: signal.Signals) -> None:
        with contextlib.suppress(ProcessLookupError):
            process = os.pidfd_open(pid)
            try:
                if self._holds(pid):  # asked again, now that the number cannot change hands
                    signal.pidfd_send_signal(process, number)
            finally:
                os.close(process)
