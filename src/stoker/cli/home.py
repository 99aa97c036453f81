"""The state folder: its token, and the lock and address of the server that holds it."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import time
from collections.abc import Iterator
from typing import NamedTuple

from stoker.cli.terminal import Failed
from stoker.state_folder import state_folder


class Running(NamedTuple):
    url: str
    pid: int


class Home:
    def __init__(self) -> None:
        self.path = state_folder()
        self.log = self.path / "server.log"
        self._address = self.path / "server.json"

    def make(self) -> None:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.path / "server.lock").touch(mode=0o600)
        except OSError as error:
            raise Failed(
                f"the state folder {self.path} cannot be written: {error.strerror}. "
                "Set STOKER_HOME to another."
            ) from None

    def token(self) -> str:
        path = self.path / "token"
        if not path.exists():
            import secrets

            self.write(path.name, secrets.token_urlsafe(32))
        return path.read_text().strip()

    def write(self, name: str, text: str) -> None:
        """For this user's eyes only, and never seen half written."""
        draft = self.path / f".{name}.{os.getpid()}"
        try:
            draft.touch(mode=0o600)
            draft.write_text(text + "\n")
            draft.rename(self.path / name)
        except OSError as error:
            draft.unlink(missing_ok=True)
            raise Failed(f"{self.path / name} cannot be written: {error.strerror}") from None

    @contextlib.contextmanager
    def lock(self, name: str, patience: float) -> Iterator[bool]:
        """Whether the lock was had. The kernel frees it however the process ends."""
        deadline = time.monotonic() + patience
        with (self.path / name).open("a") as file:
            while True:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    if time.monotonic() >= deadline:
                        yield False
                        return
                    time.sleep(0.02)
            yield True

    @contextlib.contextmanager
    def serving(self) -> Iterator[None]:
        self.make()
        with self.lock("server.lock", patience=1) as had:
            if not had:
                raise Failed(f"a server already uses {self.path}: end it with `stoker stop`")
            self._address.unlink(missing_ok=True)
            try:
                yield
            finally:
                self._address.unlink(missing_ok=True)

    def announce(self, url: str) -> None:
        if not (self.path / "port").exists():  # so that a background server keeps its URLs alive
            self.write("port", url.rpartition(":")[2])
        self.write(self._address.name, json.dumps({"url": url, "pid": os.getpid()}))

    def in_use(self) -> bool:
        try:
            with (self.path / "server.lock").open() as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def server(self) -> Running | None:
        """The server that is ready. An address that a killed one left behind does not count."""
        try:
            return Running(**json.loads(self._address.read_text())) if self.in_use() else None
        except (OSError, ValueError, TypeError):
            return None
