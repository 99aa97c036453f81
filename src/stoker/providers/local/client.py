"""Asking the keeper, and starting it when there is none."""

from __future__ import annotations

import socket
import subprocess
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any

from stoker.plugin import Failure, Retry
from stoker.providers.local import messages, programs, requirements
from stoker.providers.local.model.ledger import locked

_ANSWER_SECONDS = 120
_START_SECONDS = 30


class KeeperClient:
    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir

    def connect(self) -> socket.socket | None:
        """A connection, or None if no keeper is running."""
        connection = socket.socket(socket.AF_UNIX)
        try:
            with messages.short_path(self._state_dir / messages.SOCKET) as path:
                connection.connect(path)
        except (FileNotFoundError, ConnectionRefusedError):
            connection.close()
            return None
        connection.settimeout(_ANSWER_SECONDS)
        return connection

    def ask(self, verb: str, *, start: bool = False, **arguments: Any) -> dict[str, Any] | None:
        """The keeper's answer, or None if none is running. Every request is safe to repeat."""
        for _ in range(3):
            connection = self.connect() or (self._start() if start else None)
            if connection is None:
                return None
            try:
                with connection:
                    messages.send(connection, {"verb": verb, **arguments})
                    answer: dict[str, Any] = messages.receive(connection)[0]
                    if answer.get("leaving"):
                        connection.recv(1)  # closed only by the end of the process
            except ConnectionError:
                continue  # it was leaving, or was killed
            except TimeoutError:
                break
            if "error" in answer:
                raise self.failure(answer["error"])
            return answer
        raise Retry(f"the local cloud's keeper does not answer; see {self._state_dir}/keeper.log")

    def sync(self, ports: Collection[str] = (), *, start: bool = False) -> list[str]:
        """Make the machine match the records, and return the notices about these ports."""
        answer = self.ask("sync", start=start, ports=list(ports))
        return answer["news"] if answer else []

    def outdated(self) -> str:
        """What to do about a keeper that an older Stoker started; empty if there is none."""
        status = self.ask("status")
        if status is None or "version" in status:
            return ""
        return (
            "an older Stoker started the local cloud. End that with `kill "
            f"{status['keeper']}`: its servers stop and keep their disks, and `stoker up NAME "
            "--repair` starts them again"
        )

    def failure(self, message: str) -> Failure:
        """An error of the machine, explained by what the machine lacks if it lacks something."""
        return Failure(requirements.advice(self._state_dir) or message)

    def _start(self) -> socket.socket:
        with locked(self._state_dir / "start.lock"):
            if connection := self.connect():
                return connection
            if not all(each.met for each in requirements.packages()):
                raise self.failure("a program that the local cloud needs is missing")
            command, environment = programs.in_own_cgroup(
                *programs.python("stoker.providers.local.keeper", str(self._state_dir))
            )
            log = self._state_dir / "keeper.log"
            with log.open("wb") as output:
                # It forks, and the first process ends once the second is listening or has failed.
                started = subprocess.Popen(
                    command,
                    env=environment,
                    cwd="/",
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
            deadline = time.monotonic() + _START_SECONDS
            while started.poll() is None and time.monotonic() < deadline:
                time.sleep(0.01)
            started.kill()
            started.wait()
            if connection := self.connect():
                return connection
        last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
        raise self.failure(f"the local cloud could not start: {last_line or 'no answer'}")
