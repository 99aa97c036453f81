"""Starts a container's systemd, and stays as its parent. The container ends when the keeper does.

It follows systemd's container interface. bubblewrap will not do, since it switches off setuid and
so sudo, and crun refuses some machines with two versions of cgroups. One runs for each server, so
it is a script that imports little, and nothing of Stoker's.
"""

from __future__ import annotations

import ctypes
import os
import select
import signal
import sys
from pathlib import Path

REBOOTS = 133
"""Its exit status if the container asks to be started again."""

_USERS, _MOUNTS, _CGROUPS = 0x1000_0000, 0x2_0000, 0x200_0000
_PROCESSES, _HOST_NAME, _IPC = 0x2000_0000, 0x400_0000, 0x800_0000
_READ_ONLY, _NO_SETUID, _NO_DEVICES, _NO_EXEC, _REMOUNT = 0x1, 0x2, 0x4, 0x8, 0x20
_BIND, _RECURSIVE, _PRIVATE, _SHARED = 0x1000, 0x4000, 0x4_0000, 0x10_0000
_PLAIN = _NO_SETUID | _NO_DEVICES
_PARENT_DEATH_SIGNAL, _LAZILY = 1, 2
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_LINKS = {"ptmx": "pts/ptmx", "fd": "/proc/self/fd"} | {
    name: f"/proc/self/fd/{number}" for number, name in enumerate(("stdin", "stdout", "stderr"))
}
_INIT = [
    "/sbin/init",
    "systemd.show_status=error",
    "systemd.log_level=notice",
    "systemd.log_color=no",
]

_libc = ctypes.CDLL(None, use_errno=True)


def main(users: str, root: str, seed: str, sysfs: str, console: str, name: str, fd: str) -> int:
    """The keeper is at the other end of `fd`, and acts between the steps."""
    control = int(fd)
    os.set_inheritable(control, False)
    try:
        _call("setns", os.open(users, os.O_RDONLY), _USERS)
        os.setgroups([])
        os.setresgid(0, 0, 0)
        os.setresuid(0, 0, 0)
        _call("unshare", _PROCESSES | _HOST_NAME | _IPC)
        _call("sethostname", name.encode(), len(name))
        if pid := os.fork():
            os.write(control, b"pid %d" % pid)
            os.close(control)
            return _wait_for(pid)
        _call("prctl", _PARENT_DEATH_SIGNAL, signal.SIGKILL)
        if os.read(control, 64):  # it is in its cgroup, which becomes the root of all that it sees
            _call("unshare", _MOUNTS | _CGROUPS)
            _enter(root, seed, sysfs, console)
            os.write(control, b"mounted")
        if os.read(control, 64):  # it has its volumes
            _become_init()
    except OSError as error:
        os.write(control, f"failed {error}".encode())
    os._exit(1)


def _wait_for(pid: int) -> int:
    init = os.pidfd_open(pid)
    if init not in select.select([init, 0], [], [])[0]:
        signal.pidfd_send_signal(init, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    return REBOOTS if status == -signal.SIGHUP else 0  # as reboot(2) reports it


def _enter(root: str, seed: str, sysfs: str, console: str) -> None:
    """Every path below is in a folder that is made here, so no link of the image's is followed."""
    _mount("", "/", "", _PRIVATE | _RECURSIVE)
    _mount(root, root, "", _BIND | _RECURSIVE)
    os.chdir(root)
    for folder in map(Path, ("dev", "proc", "run", "sys")):
        if folder.is_symlink() or folder.is_file():
            folder.unlink()
        folder.mkdir(exist_ok=True)
    _mount("proc", "proc", "proc", _PLAIN | _NO_EXEC)
    _mount(sysfs, "sys", "", _BIND | _RECURSIVE)
    _mount("cgroup2", "sys/fs/cgroup", "cgroup2", _PLAIN | _NO_EXEC)
    _mount("tmpfs", "dev", "tmpfs", _NO_SETUID, "mode=755,size=4m")
    _mount("tmpfs", "run", "tmpfs", _PLAIN, "mode=755,size=10%")
    for folder in map(Path, ("dev/pts", "dev/shm", "run/stoker")):
        folder.mkdir()
    _mount("devpts", "dev/pts", "devpts", _NO_SETUID, "newinstance,ptmxmode=0666,mode=620,gid=5")
    _mount("tmpfs", "dev/shm", "tmpfs", _PLAIN, "mode=1777")
    for device, source in {"console": console, **{n: f"/dev/{n}" for n in _DEVICES}}.items():
        Path("dev", device).touch()
        _mount(source, f"dev/{device}", "", _BIND)
    for link, target in _LINKS.items():
        Path("dev", link).symlink_to(target)
    _mount(seed, "run/stoker", "", _BIND)
    _mount("", "run/stoker", "", _BIND | _REMOUNT | _READ_ONLY | _PLAIN)
    _call("pivot_root", b".", b".")
    _call("umount2", b".", _LAZILY)
    os.chdir("/")
    _mount("", "/", "", _SHARED | _RECURSIVE)  # so that its services see volumes that come later


def _become_init() -> None:
    os.setsid()
    console = os.open("/dev/console", os.O_RDWR | os.O_NOCTTY)
    for stream in (0, 1, 2):
        os.dup2(console, stream)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(_INIT[0], _INIT, {"container": "stoker", "TERM": "dumb"})
    except OSError as error:
        raise OSError(f"its {_INIT[0]} does not run on this machine: {error.strerror}") from None


def _mount(source: str, target: str, kind: str, flags: int, options: str = "") -> None:
    names = (os.fsencode(each) or None for each in (source, target, kind))
    _call("mount", *names, ctypes.c_ulong(flags), options.encode(), about=target)


def _call(function: str, *arguments: object, about: str = "") -> None:
    if getattr(_libc, function)(*arguments):
        raise OSError(f"{function} {about}".strip() + f": {os.strerror(ctypes.get_errno())}")


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
