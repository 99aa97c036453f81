"""The server that is started for a user on first use."""

from __future__ import annotations

import contextlib
import os
import random
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

from stoker.cli.home import Home, Running
from stoker.cli.terminal import Failed, say

_PATIENCE = 60.0
_LARGEST_LOG = 10 * 2**20


def ensure_running(home: Home) -> Running:
    if running := home.server():
        return running
    home.make()
    with home.lock("start.lock", _PATIENCE):  # two commands at once must start one server
        return home.server() or _start(home)


def stop(home: Home) -> bool:
    """False if none was running."""
    deadline, signalled = time.monotonic() + _PATIENCE, False
    while home.in_use():
        if not signalled and (running := home.server()):
            with contextlib.suppress(ProcessLookupError):
                os.kill(running.pid, signal.SIGTERM)
            signalled = True
        if time.monotonic() > deadline:
            raise Failed(f"the server has not ended: see {home.log}")
        time.sleep(0.05)
    return signalled


def _start(home: Home) -> Running:
    if home.log.exists() and home.log.stat().st_size > _LARGEST_LOG:
        home.log.rename(home.log.with_suffix(".log.1"))
    home.log.touch(mode=0o600)
    logged_before = home.log.stat().st_size
    with home.log.open("ab") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "stoker", "serve", "--bind", f"127.0.0.1:{_port(home)}"],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd="/",
            env=os.environ | paths(home),
            start_new_session=True,
        )
    deadline = time.monotonic() + _PATIENCE
    while (running := home.server()) is None:
        if (process.poll() is not None and not home.in_use()) or time.monotonic() > deadline:
            said = home.log.read_bytes()[logged_before:][-2000:].decode(errors="replace").strip()
            raise Failed(f"the server did not start. {home.log} says:\n{said}")
        time.sleep(0.02)
    say(f"Started a server in the background at {running.url}. `stoker stop` ends it.")
    return running


def paths(home: Home) -> dict[str, str]:
    """The variables that hold paths, in full, since the server has another working folder."""
    names = (
        "STOKER_ENVIRONMENT_DIR",
        "STOKER_PLUGIN_DIR",
        "STOKER_CONFIG",
        "STOKER_KEY_FILE",
        "STOKER_TLS_CERT",
        "STOKER_TLS_KEY",
        "OS_CLIENT_CONFIG_FILE",
        "OS_CLIENT_SECURE_FILE",
    )
    given = {name: str(Path(os.environ[name]).absolute()) for name in names if os.environ.get(name)}
    return given | {"STOKER_HOME": str(home.path)}


def _port(home: Home) -> int:
    """The same one each time, since signal URLs hold it."""
    try:
        last = [int((home.path / "port").read_text())]
    except (OSError, ValueError):
        last = []
    for port in (*last, *random.sample(range(20000, 32000), 50)):  # below the ephemeral ports
        with contextlib.suppress(OSError, OverflowError), socket.create_server(("127.0.0.1", port)):
            if last and port != last[0]:
                say(f"warning: port {last[0]} is taken, so older signal URLs work only in servers")
            home.write("port", str(port))
            return port
    raise Failed("no port on 127.0.0.1 is free")
