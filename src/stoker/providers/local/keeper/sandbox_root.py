"""The files that all sandboxes start from: the machine's /usr, and a small root around it."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
from pathlib import Path

from stoker.providers.local.keeper import kernel
from stoker.providers.local.keeper.guest import ROOT, mount_overlay
from stoker.providers.local.keeper.identity import SCRATCH, Identity
from stoker.providers.local.programs import SYSTEM_PATH

_BASE, _SKELETON = SCRATCH / "base", SCRATCH / "skeleton"

_FOLDERS = (
    "dev etc/default etc/profile.d home media mnt opt proc root run srv sys tmp usr "
    "var/cache var/lib var/local var/log var/opt var/spool var/tmp var/www"
)
_FROM_THE_MACHINE = (
    "alternatives debian_version ld.so.cache ld.so.conf ld.so.conf.d localtime lsb-release "
    "mime.types os-release protocols services shells ssl/certs/ca-certificates.crt ssl/openssl.cnf"
)
"""What programs in /usr need of /etc. None of it is about the machine's users or its network."""

_SUDO = """#!/bin/sh
# Nothing is setuid here, so the real sudo cannot work. This one serves root's scripts.
user=root
while :; do
    case $1 in
        -u) user=$2; shift 2 ;;
        --) shift; break ;;
        -[EHnS] | -[is]) shift ;;
        -*) echo "sudo: $1 is not supported on the local cloud" >&2; exit 1 ;;
        *) break ;;
    esac
done
[ $# -gt 0 ] || set -- bash
[ "$user" = "$(id -un)" ] && exec env "$@"
exec setpriv --reuid "$user" --regid "$(id -g "$user")" --init-groups env "$@"
"""
_WRAPPED = ("apt-get", "apt", "dnf", "yum", "systemctl", "service")
_NEEDS_AN_IMAGE = """#!/bin/sh
# This program needs what a sandbox lacks. When it fails, say why, and how to get a real image.
name=${0##*/}
PATH=/usr/sbin:/usr/bin "$name" "$@" && exit
status=$?
cat /run/stoker/hint >&2
case " $* " in *" install "*)
    [ ! -w "$STOKER_REPORT" ] || echo "lacks $name could not install a package" >"$STOKER_REPORT"
esac
exit $status
"""
_FILES = {
    "etc/passwd": "root:x:0:0:root:/root:/bin/bash\n"
    "www-data:x:33:33:www-data:/var/www:/usr/sbin/nologin\n"
    "nobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin\n",
    "etc/group": "root:x:0:\nadm:x:4:\ntty:x:5:\nsudo:x:27:\nwww-data:x:33:\nusers:x:100:\n"
    "nogroup:x:65534:\n",
    "etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
    "etc/profile": f"export PATH={SYSTEM_PATH}\nPS1='\\u@\\h:\\w\\$ '\n"
    'for script in /etc/profile.d/*.sh; do [ -r "$script" ] && . "$script"; done; unset script\n',
}


def build(identity: Identity, *, whole: bool = True) -> None:
    """Make the read-only layers. Without `whole`, only the top of /usr is writable."""
    for folder in (_BASE, _SKELETON, *(_BASE / name for name in _FOLDERS.split())):
        folder.mkdir(parents=True, exist_ok=True)
    for name, mode in (("tmp", 0o1777), ("var/tmp", 0o1777), ("root", 0o700)):
        (_BASE / name).chmod(mode)
    for name in ("bin", "sbin", "lib", "lib32", "lib64", "libx32"):
        if Path("/usr", name).is_dir():
            (_BASE / name).symlink_to(f"usr/{name}")
    (_BASE / "var/run").symlink_to("/run")
    (_BASE / "etc/mtab").symlink_to("/proc/self/mounts")
    for name, text in _FILES.items():
        (_BASE / name).write_text(text)
    java = [str(path.relative_to("/etc")) for path in Path("/etc").glob("java-*")]
    for name in _FROM_THE_MACHINE.split() + java:
        _copy(Path("/etc", name), _BASE / "etc" / name)
    present = (n for n in _WRAPPED if shutil.which(n, path="/usr/sbin:/usr/bin"))
    (_SKELETON / "local/bin").mkdir(parents=True)
    for name, text in {"sudo": _SUDO, **dict.fromkeys(present, _NEEDS_AN_IMAGE)}.items():
        (_SKELETON / "local/bin" / name).write_text(text)
        (_SKELETON / "local/bin" / name).chmod(0o755)
    for path in (_BASE, *_BASE.rglob("*"), _SKELETON, *_SKELETON.rglob("*")):
        identity.give(path)
    if whole:
        _mirror_folders(identity)


def mount(identity: Identity, disk: Path) -> None:
    """Put a server's file system at ROOT, seen by this thread and its children alone."""
    kernel.unshare(kernel.NEW_MOUNTS)
    os.chdir(disk)
    mount_overlay(identity, "root", str(_BASE), ROOT)
    mount_overlay(identity, "usr", f"{_SKELETON}:/usr", ROOT / "usr")
    os.chdir("/")


def _copy(source: Path, target: Path) -> None:
    """Copy what every user of the machine can read."""
    with contextlib.suppress(FileNotFoundError, PermissionError):
        mode = source.lstat().st_mode
        target.parent.mkdir(parents=True, exist_ok=True)
        if stat.S_ISLNK(mode):
            target.symlink_to(source.readlink())
        elif stat.S_ISREG(mode) and mode & stat.S_IROTH:
            target.write_bytes(source.read_bytes())
        elif stat.S_ISDIR(mode) and mode & stat.S_IXOTH:
            for child in source.iterdir():
                _copy(child, target / child.name)


def _mirror_folders(identity: Identity) -> None:
    """Lay an empty folder that the server owns over each of /usr's, to make it writable."""
    device = Path("/usr").stat().st_dev
    pending = ["/usr"]
    while pending:
        with contextlib.suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    continue
                found = entry.stat(follow_symlinks=False)
                # Owning a private folder would open it.
                if found.st_mode & 0o005 != 0o005 or found.st_dev != device:
                    continue
                mirror = _SKELETON / entry.path.removeprefix("/usr/")
                mirror.mkdir(exist_ok=True)
                identity.give(mirror)
                if found.st_nlink != 2:  # two links: it holds no folder
                    pending.append(entry.path)
