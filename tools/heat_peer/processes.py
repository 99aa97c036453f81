"""Starting and stopping processes, by their pid files."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import time
import urllib.error
from collections.abc import Callable
from pathlib import Path
from typing import Any


def running(run: Path, name: str) -> int | None:
    """The recorded process id, if that process is still the one we started."""
    try:
        pid = int((run / f"{name}.pid").read_text())
        return pid if bytes(run) in Path(f"/proc/{pid}/cmdline").read_bytes() else None
    except (OSError, ValueError):
        return None


def spawn(run: Path, name: str, argv: list[str], ready: Callable[[], Any]) -> None:
    env = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    with (run / f"{name}.out").open("ab") as out:
        child = subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, stdout=out, stderr=out, env=env,
            start_new_session=True,
        )  # fmt: skip
    (run / f"{name}.pid").write_text(str(child.pid))
    deadline = time.monotonic() + 90
    while child.poll() is None and time.monotonic() < deadline:
        try:
            ready().close()
            return
        except urllib.error.HTTPError as error:
            print(error, error.read().decode(), file=sys.stderr)
            break
        except OSError:
            time.sleep(0.05)
    stop(run)
    sys.exit(f"{name} did not start: see {run}/{name}.out and {run}/heat.log")


def stop(run: Path) -> None:
    for name in ("heat", "mariadb"):
        if pid := running(run, name):
            os.kill(pid, signal.SIGTERM)
            deadline = time.monotonic() + 30
            while running(run, name) and time.monotonic() < deadline:
                time.sleep(0.05)
            if running(run, name):
                os.kill(pid, signal.SIGKILL)
        (run / f"{name}.pid").unlink(missing_ok=True)
