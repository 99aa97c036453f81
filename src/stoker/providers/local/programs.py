"""The programs that the local cloud runs."""

from __future__ import annotations

import os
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
    environment = {"PATH": search_path(), "PYTHONPATH": str(Path(__file__).parents[3])}
    for name in ("LD_LIBRARY_PATH", "PYTHONHOME"):
        if name in os.environ:
            environment[name] = os.environ[name]
    return [sys.executable, "-P", "-X", "utf8", "-m", module, *arguments], environment
