"""One HAProxy process, in a load balancer's network namespace, and its runtime API."""

from __future__ import annotations

import csv
import shutil
import signal
import socket
import subprocess
import threading
from collections.abc import Callable, Collection
from concurrent.futures import Future
from pathlib import Path

from stoker.providers.local import messages
from stoker.providers.local.keeper.identity import SCRATCH, Identity
from stoker.providers.local.keeper.kernel import MachineError, NetworkNamespace

_ANSWER_SECONDS = 10
_JAIL = SCRATCH / "empty"


class HAProxy:
    """It is killed when the keeper ends."""

    def __init__(self, admin: Path) -> None:
        self._admin = admin
        self._process: subprocess.Popen[bytes] | None = None
        self._ended = threading.Event()
        self._said = b""

    @property
    def running(self) -> bool:
        return self._process is not None and not self._ended.is_set()

    def start(
        self,
        identity: Identity,
        network: NetworkNamespace,
        config: Callable[[list[str]], str],
        listeners: Collection[int],
    ) -> None:
        """It takes over the admin socket's name only once it answers. Raises MachineError."""
        program = shutil.which("haproxy")
        if program is None:
            raise MachineError("a load balancer needs HAProxy: apt-get install -y haproxy")
        draft, file = self._admin.with_suffix(".new"), SCRATCH / f"{self._admin.stem}.cfg"
        draft.unlink(missing_ok=True)
        _JAIL.mkdir(exist_ok=True)
        # As root it gets a user that owns nothing. Otherwise it is the user, and needs a jail.
        user = [f"--reuid={identity.first}", f"--regid={identity.first}", "--clear-groups"]
        command = ["setpriv", *(user if identity.privileged else ()), "--no-new-privs"]
        command += ["--pdeathsig=KILL", program, "-db", "-f", str(file)]
        with socket.socket(socket.AF_UNIX) as admin:
            with messages.short_path(draft) as path:
                admin.bind(path)
            draft.chmod(0o600)
            admin.listen(64)
            head = ["nbthread 1", "maxconn 4096", "no strict-limits", "hard-stop-after 1h"]
            head += [f"stats socket fd@{admin.fileno()} level admin"]
            file.write_text(config(head if identity.privileged else [*head, f"chroot {_JAIL}"]))
            started: Future[subprocess.Popen[bytes]] = Future()
            arguments = (command, network, [admin.fileno(), *listeners], started)
            threading.Thread(target=self._run_in_thread, args=arguments, daemon=True).start()
            self._process = started.result()
        try:
            if not _ask(draft, "show info"):
                raise ConnectionResetError
        except OSError:
            self.kill()
            said = " ".join(self._said.decode(errors="replace").split())[-600:]
            raise MachineError(f"HAProxy 2.6 or later could not be started: {said}") from None
        finally:
            file.unlink()
        draft.replace(self._admin)

    def ask(self, *commands: str) -> str:
        return _ask(self._admin, "; ".join(commands)).strip()

    def servers(self) -> dict[str, dict[str, str]]:
        """The fields of `show stat`, by the server's name."""
        return {row["svname"]: row for row in self.statistics("-1 4 -1")}

    def statistics(self, which: str = "") -> list[dict[str, str]]:
        return list(csv.DictReader(self.ask(f"show stat {which}").removeprefix("# ").splitlines()))

    def retire(self) -> None:
        """It takes no more connections, and ends with the last that it has."""
        if self._process:
            self._process.send_signal(signal.SIGUSR1)

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._ended.wait(_ANSWER_SECONDS)

    def _run_in_thread(
        self,
        command: list[str],
        network: NetworkNamespace,
        passed: list[int],
        started: Future[subprocess.Popen[bytes]],
    ) -> None:
        """The signal at a parent's death comes when its thread ends, so this one stays."""
        try:
            network.enter()
            process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, pass_fds=passed
            )
        except (OSError, MachineError) as error:
            started.set_exception(error)
            return
        started.set_result(process)
        with process:
            for line in process.stdout or ():
                self._said = (self._said + line)[-2000:]
        self._ended.set()


def _ask(admin: Path, command: str) -> str:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_ANSWER_SECONDS)
        with messages.short_path(admin) as path:
            connection.connect(path)
        connection.sendall(command.encode() + b"\n")
        with connection.makefile("rb") as answer:
            return answer.read().decode(errors="replace")
