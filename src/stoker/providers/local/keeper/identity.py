"""Who the keeper is, and who its servers are."""

from __future__ import annotations

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from stoker.providers.local.keeper import kernel

SCRATCH = Path("/sys")
"""The keeper's private tmpfs. A server's root must be able to walk to it, which rules out the
state folder, and it must hide nothing that the keeper needs."""

_UNUSED_IDS = 0x7100_0000  # above /etc/subuid's usual ranges and those of systemd's containers
_IDS = 65536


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
        """Options for nsenter. In an ordinary user's namespace, groups cannot be dropped."""
        return ["--setuid=0", "--setgid=0"] if self.privileged else ["--preserve-credentials"]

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
            for name in ("uid_map", "gid_map"):
                Path(f"/proc/{child.pid}/{name}").write_text(f"0 {self.first} {self.count}")
            return kernel.Namespace(f"/proc/{child.pid}/ns/user")


def become_root() -> Identity:
    """Take private mounts, and the power to make namespaces. Call it before any thread starts."""
    user, group = os.geteuid(), os.getegid()
    if user == 0:
        identity = spare_ids(Path("/proc/self/uid_map").read_text())
    else:
        kernel.unshare(kernel.NEW_USERS)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"0 {user} 1")
        Path("/proc/self/gid_map").write_text(f"0 {group} 1")
        identity = Identity(0, 1)
    kernel.unshare(kernel.NEW_MOUNTS)
    kernel.mount("tmpfs", SCRATCH, "mode=755")
    return identity


def spare_ids(uid_map: str) -> Identity:
    """Ids for servers, never root's: with it they could read /etc/shadow and set the kernel."""
    ranges = [tuple(map(int, line.split())) for line in uid_map.splitlines()]
    start, _, size = max(ranges, key=lambda each: each[2])
    if start <= _UNUSED_IDS <= start + size - _IDS:
        return Identity(_UNUSED_IDS, _IDS)
    # A container has few ids. Its own users have the low ones, and nobody has the last.
    count = min(_IDS, size // 2 - 2)
    if count < 1:
        raise kernel.MachineError("root here has no spare user ids to give to servers")
    return Identity(start + size // 2, count)
