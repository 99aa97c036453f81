"""One stack, on a server of its own that can be killed."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import httpx

_PATIENCE = 120


class Trial:
    def __init__(self, home: Path, plugin_dir: Path | None) -> None:
        self._home, self._port, self._id = home, 0, ""
        self._flags = ["--plugin-dir", str(plugin_dir)] if plugin_dir else []

    def __enter__(self) -> Trial:
        address, log = self._home / "server.json", self._home / "server.log"
        address.unlink(missing_ok=True)
        program = [sys.executable, "-m", "stoker.testing.crash_after_create", "serve", *self._flags]
        with log.open("a") as out:
            self._server = subprocess.Popen(
                [*program, "--bind", f"127.0.0.1:{self._port}"],
                env=os.environ | {"STOKER_HOME": str(self._home)},
                stdout=out,
                stderr=out,
            )
        _until(lambda: address.exists() or self._server.poll() is not None)
        if not address.exists():
            raise AssertionError(f"the server did not start: {log.read_text()}")
        self._url = json.loads(address.read_text())["url"]
        self._port = int(self._url.rpartition(":")[2])
        return self

    def __exit__(self, *error: object) -> None:
        if self._id:
            with contextlib.suppress(AssertionError, httpx.HTTPError):
                self.delete()
        self._server.terminate()
        self._server.wait()

    def create_through_a_crash(self, template: Mapping[str, Any], name: str) -> str:
        """Create the stack, kill the server midway and restart it. Returns the id that was lost."""

        def is_over() -> bool:
            with contextlib.suppress(httpx.HTTPError):
                return self._has_ended()
            return self._server.poll() is not None

        (self._home / "crash-at").write_text(name)
        self._id = "trial"
        with contextlib.suppress(httpx.HTTPError):
            self._ask("POST", "", stack_name=self._id, template=template)
        _until(is_over)
        if self._server.poll() is None:
            raise AssertionError(f"the create set no id: {self._show()['reason']}")
        self.__enter__()
        self._id = self._show()["id"]
        self._wait()
        return (self._home / "lost").read_text()

    def update(self, template: Mapping[str, Any] | None) -> None:
        """Update the stack. With no template, repair it."""
        body = {"template": template} if template else {"existing": True, "repair": True}
        self._ask("PUT", f"/{self._id}", **body)
        self._wait()

    def delete(self) -> None:
        self._ask("DELETE", f"/{self._id}")
        self._wait()
        self._id = ""

    def drift(self) -> dict[str, Any]:
        return {e["resource"]: e for e in self._ask("POST", f"/{self._id}/drift")["resources"]}

    def plan(self) -> dict[str, Any]:
        changes = self._ask("POST", f"/{self._id}/plan", existing=True)["changes"]
        return {each["resource"]: each for each in changes}

    def id_of(self, name: str) -> str:
        return str(next(e["id"] for e in self._show()["resources"] if e["resource"] == name))

    def _has_ended(self) -> bool:
        return "PROGRESS" not in self._show()["status"]

    def _wait(self) -> None:
        _until(self._has_ended)
        if not (shown := self._show())["status"].endswith("COMPLETE"):
            raise AssertionError(shown["reason"])

    def _show(self) -> Any:
        return self._ask("GET", f"/{self._id}")

    def _ask(self, method: str, path: str, **body: Any) -> Any:
        answer = httpx.request(
            method,
            f"{self._url}/stoker/v1/projects/default/stacks{path}",
            json=body or None,
            headers={"X-Auth-Token": (self._home / "token").read_text().strip()},
            trust_env=False,
            timeout=_PATIENCE,
        )
        if not answer.is_success:
            raise AssertionError(answer.text)
        return answer.json()


def _until(question: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _PATIENCE
    while not question():
        if time.monotonic() > deadline:
            raise AssertionError(f"nothing has happened for {_PATIENCE} s")
        time.sleep(0.05)
