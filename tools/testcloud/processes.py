"""Start, watch and stop the processes of a test cloud, by their pid files."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .layout import HOST, SERVICES, Cloud, project_of

START_TIMEOUT = 600.0
STARTED = time.monotonic()


class Failure(Exception):
    """Something went wrong that the user should read about."""


def say(message: str) -> None:
    sys.stderr.write(f"[{time.monotonic() - STARTED:5.1f}s] {message}\n")


def failure(cloud: Cloud, name: str, what: str) -> Failure:
    tail = "\n".join(cloud.log(name).read_text(errors="replace").splitlines()[-15:])
    return Failure(f"{name} {what}; {cloud.log(name)} ends:\n{tail}")


def start_time(pid: int) -> str | None:
    """When a live process started, which tells it from a later one with its id."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    return None if fields[0] == "Z" else fields[19]


def running(cloud: Cloud, name: str) -> int | None:
    try:
        pid, started = cloud.pid_file(name).read_text().split()
    except (OSError, ValueError):
        return None
    return int(pid) if start_time(int(pid)) == started else None


def spawn(
    cloud: Cloud, name: str, argv: list[Any], env: dict[str, str] | None = None
) -> subprocess.Popen[bytes]:
    with cloud.log(name).open("ab") as log:
        process = subprocess.Popen(
            [str(arg) for arg in argv],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=cloud.root,
            env=env,
            start_new_session=True,
        )
    cloud.pid_file(name).write_text(f"{process.pid}\n{start_time(process.pid)}\n")
    return process


def run(cloud: Cloud, name: str, argv: list[Any], env: dict[str, str] | None = None) -> None:
    status = spawn(cloud, name, argv, env).wait()
    cloud.pid_file(name).unlink(missing_ok=True)
    if status:
        raise failure(cloud, name, f"exited with status {status}")


def stop(cloud: Cloud, names: list[str]) -> None:
    for signum in (signal.SIGTERM, signal.SIGKILL):
        for name in names:
            if pid := running(cloud, name):
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(pid, signum)
        deadline = time.monotonic() + 20
        while any(running(cloud, name) for name in names) and time.monotonic() < deadline:
            time.sleep(0.05)
    for name in names:
        cloud.pid_file(name).unlink(missing_ok=True)


def wait_until(cloud: Cloud, name: str, ready: Callable[[], bool]) -> None:
    deadline = time.monotonic() + START_TIMEOUT
    while not ready():
        if not running(cloud, name):
            raise failure(cloud, name, "died")
        if time.monotonic() > deadline:
            raise failure(cloud, name, "did not become ready")
        time.sleep(0.2)


def require_free(port: int) -> None:
    """Fail now rather than mistake somebody else's server for ours."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except OSError as error:
            raise Failure(f"cannot use {HOST}:{port} ({error}); see --base-port") from None


def answers(url: str) -> bool:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        opener.open(url, timeout=30).close()
    except urllib.error.HTTPError as error:
        return error.code < 500
    except OSError:
        return False
    return True


def child(cloud: Cloud, action: str, *service: str) -> tuple[list[Any], dict[str, str]]:
    """Command and environment (no proxy, none of the caller's OS_*) for the module `child`."""
    env = {key: os.environ[key] for key in ("PATH", "LD_LIBRARY_PATH") if key in os.environ}
    env |= {
        # Aodh, Barbican, Gnocchi and Heat look for their configuration file in HOME.
        "HOME": str(cloud.home(*service) if service else cloud.state),
        "PYTHONPATH": str(Path(__file__).resolve().parent.parent),
        "TMPDIR": str(cloud.root / "tmp"),
        "LANG": "C.UTF-8",
        "PYTHONUNBUFFERED": "1",
        "MALLOC_ARENA_MAX": "2",
        "OPENBLAS_NUM_THREADS": "1",
        "OS_NOVA_DISABLE_EVENTLET_PATCHING": "true",
        "OS_CINDER_DISABLE_EVENTLET_PATCHING": "true",
        "OS_NEUTRON_CONFIG_FILES": "neutron.conf",
        **{f"OS_{name.upper()}_CONFIG_DIR": str(cloud.home(name)) for name in SERVICES},
    }
    env |= {f"OS_{project_of(name).upper()}_CONFIG_DIR": env["HOME"] for name in service}
    python = [cloud.python, "-P", "-m", "testcloud.child"]
    return [*python, cloud.root, cloud.base_port, action, *service], env
