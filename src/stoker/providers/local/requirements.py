"""What the local cloud needs of the machine, and how to get each thing."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from stoker.plugin import Requirement
from stoker.providers.local import programs

_SWITCHES = (
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("user.max_user_namespaces", "0", "15000"),
)
"""Kernel settings that forbid user namespaces: the name, the value that does, and a better one."""

_IN_A_CONTAINER = "run Stoker outside the container, or start the container with --privileged"


def packages() -> list[Requirement]:
    found = {}
    for program, package in programs.PACKAGES.items():
        path = shutil.which(program, path=programs.search_path())
        fix = "" if path else _as_root(f"apt-get install -y {package}")
        if package not in found or not path:
            found[package] = Requirement(package, bool(path), path or f"{program} is missing", fix)
    return list(found.values())


def check(state_dir: Path, *, with_haproxy: bool = True) -> list[Requirement]:
    """Try each thing for real, in a process of its own. Nothing is left behind."""
    if not sys.platform.startswith("linux"):
        return [Requirement("Linux", False, "the local cloud runs only on Linux", "use a Linux VM")]
    found = packages()
    if not all(each.met for each in found):
        return found
    if with_haproxy:
        path = shutil.which("haproxy", path=programs.search_path())
        fix = "" if path else _as_root("apt-get install -y haproxy")
        found.append(Requirement("haproxy", bool(path), path or "load balancers need it", fix))
    near = next(path for path in (state_dir, *state_dir.parents) if path.is_dir())
    command, environment = programs.python("stoker.providers.local.keeper.probe", str(near))
    try:
        done = subprocess.run(
            command, env=environment, cwd="/", capture_output=True, text=True, timeout=60
        )
        results: dict[str, str | None] = json.loads(done.stdout)
    except subprocess.TimeoutExpired:
        return [*found, Requirement("a trial server", False, "it did not start in 60 s")]
    except ValueError:
        last_line = done.stderr.strip().rpartition("\n")[2]
        return [*found, Requirement("a trial server", False, last_line)]
    return found + [
        Requirement(name, error is None, error or "", "" if error is None else fix_for(name))
        for name, error in results.items()
    ]


def advice(state_dir: Path) -> str:
    """What is unmet, in words for an error; empty if nothing is."""
    return "; ".join(
        f"the local cloud needs {each.name} ({each.detail}). To fix it: {each.fix}"
        for each in check(state_dir, with_haproxy=False)
        if not each.met
    )


def fix_for(name: str, settings: Path = Path("/proc/sys")) -> str:
    match name:
        case "user namespaces":
            for key, forbidding, better in _SWITCHES:
                path = settings / key.replace(".", "/")
                if path.exists() and path.read_text().strip() == forbidding:
                    return _as_root(f"sysctl -w {key}={better}")
            return _IN_A_CONTAINER
        case "bridges and veth":
            return _as_root("modprobe -a bridge veth")
        case "nftables in the kernel":
            return _as_root("modprobe -a nf_tables nft_ct nft_chain_nat nft_masq")
        case "overlayfs":
            return (
                f"{_as_root('modprobe overlay')}  # needs Linux 5.11, STOKER_HOME on a local "
                "file system such as ext4, and for an ordinary user no mount below /usr"
            )
    return _IN_A_CONTAINER


def _as_root(command: str) -> str:
    return command if os.geteuid() == 0 else f"sudo {command}"
