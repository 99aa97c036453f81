"""Who the keeper is, and who its servers are."""

from __future__ import annotations

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from stoker.providers.local.keeper import kernel
from stoker.providers.local.user_ids import IDS, subordinate_ids

SCRATCH = Path("/sys")
"""The keeper's private tmpfs. A server's root must be able to walk to it, which rules out the
state folder, and it must hide nothing that the keeper needs."""

_UNUSED_IDS = 0x7100_0000  # above /etc/subuid's usual ranges and those of systemd's containers
_MAP = 'read _ && newuidmap "$1" 0 "$2" 1 1 "$3" "$6" && newgidmap "$1" 0 "$4" 1 1 "$5" "$6"'


@dataclass(frozen=True)
class Identity:
    first: int
    """The keeper's number for a server's root, both user and group."""
    count: int
    """How many users a server can have."""

    @property
    def privileged(self) -> bool:
        return self.first != 0

    @property
    def as_server_root(self) -> list[str]:
        """Options for nsenter. With no subordinate ids, groups cannot be dropped."""
        return ["--setuid=0", "--setgid=0"] if self.count > 1 else ["--preserve-credentials"]

    def require_all_users(self) -> None:
        if self.count < IDS:
            raise kernel.MachineError(
                f"a real image needs {IDS:,} user ids, and only {self.count:,} can be had"
            )

    def give(self, path: Path | str) -> None:
        if self.privileged:
            os.lchown(path, self.first, self.first)

    def lend(self, stream: int) -> None:
        """Let a server's users reopen a pipe or terminal of ours, as /dev/stdout."""
        os.fchown(stream, self.first, self.first)
        if not os.isatty(stream):
            os.fchmod(stream, 0o666)

    def new_user_namespace(self) -> kernel.Namespace:
        command = ["unshare", "--user", "sh", "-c", "echo; read _"]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT) as child:
            assert child.stdout is not None
            if complaint := child.stdout.readline().strip():
                raise kernel.MachineError(complaint.decode(errors="replace"))
            # A range cannot span two of our own, and an ordinary user's root is one by itself.
            others = f"1 {self.first + 1} {self.count - 1}\n" if self.count > 1 else ""
            for name in ("uid_map", "gid_map"):
                Path(f"/proc/{child.pid}/{name}").write_text(f"0 {self.first} 1\n{others}")
            return kernel.Namespace(f"/proc/{child.pid}/ns/user")


def become_root() -> Identity:
    """Take the power to make namespaces, and over servers' files. Call it before any thread."""
    user, group = os.geteuid(), os.getegid()
    if user == 0:
        return spare_ids(Path("/proc/self/uid_map").read_text())
    users, groups = (subordinate_ids(Path("/etc", name), user) for name in ("subuid", "subgid"))
    if users and groups and shutil.which("newuidmap"):
        numbers = map(str, (os.getpid(), user, users, group, groups, IDS - 1))
        pipe = subprocess.PIPE
        with subprocess.Popen(["sh", "-c", _MAP, "sh", *numbers], stdin=pipe) as mapper:
            kernel.unshare(kernel.NEW_USERS)
            mapper.communicate(b"\n")
        if mapper.returncode == 0:
            return Identity(0, IDS)
    else:
        kernel.unshare(kernel.NEW_USERS)
    Path("/proc/self/setgroups").write_text("deny")
    for name, own in (("uid_map", user), ("gid_map", group)):
        if not Path("/proc/self", name).read_text():
            Path("/proc/self", name).write_text(f"0 {own} 1")
    return Identity(0, 1)


def make_scratch() -> None:
    """Take private mounts. The machine's /sys is out of sight from then on."""
    kernel.unshare(kernel.NEW_MOUNTS)
    kernel.mount("tmpfs", SCRATCH, "mode=755")


def spare_ids(uid_map: str) -> Identity:
    """Ids for servers, never root's: with it they could read /etc/shadow and set the kernel."""
    ranges = [tuple(map(int, line.split())) for line in uid_map.splitlines()]
    start, _, size = max(ranges, key=lambda each: each[2])
    if start <= _UNUSED_IDS <= start + size - IDS:
        return Identity(_UNUSED_IDS, IDS)
    # A container has few ids. Its own users have the low ones, and nobody has the last.
    count = min(IDS, size // 2 - 2)
    if count < 1:
        raise kernel.MachineError("root here has no spare user ids to give to servers")
    return Identity(start + size // 2, count)
