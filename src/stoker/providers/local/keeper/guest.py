"""A running server: a bubblewrap sandbox, watched by a thread."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Mapping
from pathlib import Path

from stoker.providers.local.disks import Disk
from stoker.providers.local.keeper import image, kernel
from stoker.providers.local.keeper.identity import SCRATCH, Identity
from stoker.providers.local.keeper.volumes import Mounts
from stoker.providers.local.programs import SYSTEM_PATH

ENVIRONMENT = {
    "PATH": SYSTEM_PATH,
    "HOME": "/root",
    "USER": "root",
    "LOGNAME": "root",
    "LANG": "C.UTF-8",
}

# Process 1 only reads a pipe from the keeper, so the server ends when the keeper does. With
# SIGCHLD ignored, the kernel reaps orphans for it, and no signal from inside can end it.
# It boots at the first line, once its volumes are there.
_INIT = (
    "echo; read _ || exit; "
    "sh /run/stoker/boot </dev/null & exec env --ignore-signal=CHLD cat >/dev/null"
)


class Guest:
    def __init__(self, identity: Identity, disk: Disk, network: kernel.NetworkNamespace) -> None:
        self.identity = identity
        self.network = network
        self.namespaces: dict[str, kernel.Namespace] = {}
        self.pid = 0
        """Of its process 1, as the machine numbers it."""
        self.suspended = False
        self.mounts = Mounts(identity)
        self._disk = disk
        self._seed = SCRATCH / f"seed-{disk.folder.name}"
        self._ended = threading.Event()
        self._process: int | None = None
        self._process_lock = threading.Lock()

    @property
    def running(self) -> bool:
        return self.pid != 0 and not self._ended.is_set()

    def seed(self, files: Mapping[str, bytes]) -> None:
        """Put files in the server's /run/stoker."""
        self._seed.mkdir(exist_ok=True)
        for name, content in files.items():
            # By renaming, which follows no link that the server may have put in its way.
            draft = self._seed.with_name(f"draft-{threading.get_ident()}")
            draft.write_bytes(content)
            draft.chmod(0o755)
            draft.replace(self._seed / name)

    def boot(self, hostname: str, hidden: Path, volumes: Mapping[str, tuple[Path, str]]) -> None:
        """Start it. `hidden` is a folder to keep from it, should that lie in /usr."""
        self._disk.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lifeline, output = os.pipe(), os.pipe()
        try:
            self.identity.lend(output[1])
            sandbox, pid = kernel.in_a_thread(
                lambda: self._launch(hostname, hidden, lifeline[0], output[1])
            )
        except Exception:
            os.close(lifeline[1])
            os.close(output[0])
            raise
        finally:
            os.close(lifeline[0])
            os.close(output[1])
        # Its first line is empty. Anything else is bubblewrap's complaint.
        first = os.read(output[0], 1)
        try:
            if first != b"\n":
                time.sleep(0.1)
                complaint = (first + os.read(output[0], 1000)).decode(errors="replace")
                raise kernel.MachineError(f"the server could not start: {complaint.strip()}")
            self._process = os.pidfd_open(pid)
            for name in ("mnt", "pid", "uts", "ipc"):
                self.namespaces[name] = kernel.Namespace(f"/proc/{pid}/ns/{name}")
            self.pid = pid
            self.mounts.apply(self.namespaces, volumes)
            os.write(lifeline[1], b"\n")
        finally:
            watching = (sandbox, output[0], lifeline[1])
            threading.Thread(target=self._watch, args=watching, daemon=True).start()

    def stop(self) -> None:
        """End every process of the server, and wait until they are gone."""
        with self._process_lock, contextlib.suppress(ProcessLookupError):
            if self._process is not None:
                signal.pidfd_send_signal(self._process, signal.SIGKILL)
        if self.pid and not self._ended.wait(60):
            raise kernel.MachineError("the server's processes did not end within 60 s")
        shutil.rmtree(self._seed, ignore_errors=True)

    def suspend(self, wanted: bool) -> None:
        signalled = {self.pid}  # process 1 must go on reading its pipe
        # A process may fork before its turn comes, so look again until there is no new one.
        for _ in range(100):
            if not (fresh := self._processes() - signalled):
                break
            for pid in fresh:
                self._signal(pid, signal.SIGSTOP if wanted else signal.SIGCONT)
            signalled |= fresh
            if not wanted:
                break
        self.suspended = wanted

    def _launch(
        self, hostname: str, hidden: Path, stdin: int, output: int
    ) -> tuple[subprocess.Popen[bytes], int]:
        users = self.namespaces["user"] = self.identity.new_user_namespace()
        self.network.enter()
        image.mount(self.identity, self._disk.folder)
        reading, writing = os.pipe()
        command = [
            *("nsenter", f"--user={users.path}", *self.identity.as_server_root, "--"),
            *(shutil.which("bwrap") or "bwrap", "--info-fd", str(writing), "--as-pid-1"),
            *("--unshare-pid", "--unshare-uts", "--unshare-ipc", "--hostname", hostname),
            *("--bind", str(image.ROOT), "/", "--proc", "/proc", "--dev", "/dev"),
            *("--chmod", "1777", "/dev/shm", "--tmpfs", "/run"),
            *("--ro-bind", str(self._seed), "/run/stoker"),
            *(("--tmpfs", str(hidden)) if hidden.is_relative_to("/usr") else ()),
            *("--cap-add", "ALL", "--new-session", "--chdir", "/", "sh", "-c", _INIT),
        ]
        with os.fdopen(reading, "rb") as info:
            try:
                sandbox = subprocess.Popen(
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
            return sandbox, json.loads(info.read() or b"{}").get("child-pid", 0)

    def _watch(self, sandbox: subprocess.Popen[bytes], output: int, lifeline: int) -> None:
        while data := os.read(output, 1 << 16):
            with contextlib.suppress(OSError):  # a full disk must not block the server
                self._disk.append_log(data)
            time.sleep(0.005)  # nor may a flood of output take the keeper's time
        sandbox.wait()
        with self._process_lock:
            os.close(lifeline)
            os.close(output)
            if self._process is not None:
                os.close(self._process)
            self._process = None
        self.namespaces = {}  # they would keep its file system mounted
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
