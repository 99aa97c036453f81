"""The programs that the local cloud runs."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

PACKAGES = {
    "bwrap": "bubblewrap",
    "nft": "nftables",
    "ip": "iproute2",
    "nsenter": "util-linux",
    "unshare": "util-linux",
}
"""Each program, and the Debian package that has it."""


def search_path() -> str:
    """An ordinary user's PATH lacks the sbin folders."""
    return f"{SYSTEM_PATH}:{os.environ.get('PATH', '')}".rstrip(":")


def python(module: str, *arguments: str) -> tuple[list[str], dict[str, str]]:
    """The command and environment that run one of Stoker's modules, with none of our secrets."""
    inherited = filter(None, os.environ.get("PYTHONPATH", "").split(":"))
    folders = (Path(__file__).parents[3], *(Path(each).absolute() for each in inherited))
    environment = {"PATH": search_path(), "PYTHONPATH": ":".join(map(str, folders))}
    for name in ("LD_LIBRARY_PATH", "PYTHONHOME"):
        if name in os.environ:
            environment[name] = os.environ[name]
    return [sys.executable, "-P", "-X", "utf8", "-m", module, *arguments], environment


def in_own_cgroup(
    command: list[str], environment: dict[str, str]
) -> tuple[list[str], dict[str, str]]:
    """Where systemd runs, have it delegate a cgroup, which also outlives Stoker's own service."""
    if not Path("/run/systemd/system").is_dir():
        return command, environment
    bus = ("XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS")
    with_bus = environment | {name: os.environ[name] for name in bus if name in os.environ}
    scope = [
        *("systemd-run", "--user" if os.geteuid() else "--system", "--no-ask-password"),
        *("--scope", "--quiet", "--collect", "--description=Stoker's local cloud"),
        *("--property=Delegate=yes", "--property=TasksMax=infinity", "--"),
    ]
    try:
        subprocess.run([*scope, "true"], env=with_bus, capture_output=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return command, environment
    return [*scope, *command], with_bus
