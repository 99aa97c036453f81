"""What the local cloud needs of the machine, and how to get each thing."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from stoker.plugin import Requirement
from stoker.providers.local import programs
from stoker.providers.local.user_ids import IDS, subordinate_ids

_SWITCHES = (
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("user.max_user_namespaces", "0", "15000"),
)
"""Kernel settings that forbid user namespaces: the name, the value that does, and a better one."""

_IN_A_CONTAINER = "run Stoker outside the container, or start the container with --privileged"
_OF_CGROUPS = ("a cgroup for real images", "limits on memory and processes")


def packages() -> list[Requirement]:
    found = {}
    for program, package in programs.PACKAGES.items():
        needed = _program(program, package, f"{program} is missing", optional=False)
        if package not in found or not needed.met:
            found[package] = needed
    return list(found.values())


def mmdebstrap() -> Requirement:
    return _program("mmdebstrap", "mmdebstrap", "`stoker image build` needs it")


def ssh_client() -> Requirement:
    return _program("ssh", "openssh-client", "`stoker ssh` needs it")


def user_ids() -> Requirement:
    """An ordinary user borrows them from /etc/subuid, by a setuid program."""
    name, user = "subordinate user ids", os.geteuid()
    if user == 0:
        return Requirement(name, True, "root needs none", optional=True)
    if not (mapper := _program("newuidmap", "uidmap", "real images need it")).met:
        return mapper
    if all(subordinate_ids(Path("/etc", table), user) for table in ("subuid", "subgid")):
        return Requirement(name, True, optional=True)
    first = (1 << 29) + user % 8192 * IDS  # clear of the ranges that useradd gives out first
    span = f"{first}-{first + IDS - 1}"
    fix = _as_root(f'usermod --add-subuids {span} --add-subgids {span} "$USER"')
    return Requirement(name, False, f"real images need {IDS:,} in /etc/subuid", fix, optional=True)


def egress() -> list[Requirement]:
    tun = os.access("/dev/net/tun", os.R_OK | os.W_OK)
    fix = "" if tun else f"{_as_root('modprobe tun')} && {_as_root('chmod 666 /dev/net/tun')}"
    return [
        _program("slirp4netns", "slirp4netns", "local_egress needs it"),
        Requirement("/dev/net/tun", tun, "" if tun else "local_egress needs it", fix, True),
    ]


def _program(program: str, package: str, purpose: str, *, optional: bool = True) -> Requirement:
    path = shutil.which(program, path=programs.search_path())
    fix = "" if path else _as_root(f"apt-get install -y {package}")
    return Requirement(package, bool(path), path or purpose, fix, optional)


def check(state_dir: Path, *, with_haproxy: bool = True) -> list[Requirement]:
    """Try each thing for real, in a process of its own. Nothing is left behind."""
    if not sys.platform.startswith("linux"):
        return [Requirement("Linux", False, "the local cloud runs only on Linux", "use a Linux VM")]
    found = packages()
    if not all(each.met for each in found):
        return found
    if with_haproxy:
        found.append(_program("haproxy", "haproxy", "load balancers need it", optional=False))
    near = next(path for path in (state_dir, *state_dir.parents) if path.is_dir())
    command, environment = programs.in_own_cgroup(
        *programs.python("stoker.providers.local.keeper.probe", str(near))
    )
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
    found += [
        Requirement(
            name, error is None, error or "", fix_for(name) if error else "", name in _OF_CGROUPS
        )
        for name, error in results.items()
    ]
    return [*found, user_ids(), mmdebstrap(), ssh_client(), *egress()]


def advice(state_dir: Path) -> str:
    """What every server needs and is unmet, in words for an error; empty if nothing is."""
    return advice_on([each for each in check(state_dir, with_haproxy=False) if not each.optional])


def advice_on(needed: Sequence[Requirement]) -> str:
    return "; ".join(
        f"the local cloud needs {each.name} ({each.detail}). To fix it: {each.fix}"
        for each in needed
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
            return _as_root(
                "modprobe -a nf_tables nft_ct nft_chain_nat nft_masq nft_nat nft_reject_inet"
            )
        case _ if name in _OF_CGROUPS:
            return (
                "log in with a systemd user session, or have root give you the cgroup that Stoker "
                "runs in, with its memory and pids controllers"
            )
        case "overlayfs":
            return (
                f"{_as_root('modprobe overlay')}  # needs Linux 5.11, STOKER_HOME on a local "
                "file system such as ext4, and for an ordinary user no mount below /usr"
            )
    return _IN_A_CONTAINER


def _as_root(command: str) -> str:
    return command if os.geteuid() == 0 else f"sudo {command}"
