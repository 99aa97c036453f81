"""Unpack the tarball on standard input into the folder in the first argument.

The tarball is untrusted. This process makes that folder its root, so no name or link leads out of
it; it makes no device; and each file gets one of the servers' ids, so none is setuid to the
machine's root. Nothing from the tarball is run or imported.

It prints lines of JSON: its progress, and last an error or what it learned of the image.
"""

from __future__ import annotations

import bz2  # noqa: F401  (tarfile imports these late, when there is nothing left to import from)
import contextlib
import gzip  # noqa: F401
import json
import lzma
import os
import re
import shutil
import sys
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any

from stoker.providers.local.keeper.identity import Identity, become_root
from stoker.providers.local.keeper.kernel import MachineError, sync_file_system
from stoker.providers.local.user_ids import IDS

_SPARE_BYTES = 1 << 30
"""What must stay free on the disk."""
_MOST_FILES = 1_000_000
_NOBODY = 65534
_UNITS = ("/etc/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system")


class _Refused(Exception):
    """Why the tarball is no image."""


def main(root: Path) -> int:
    try:
        identity = become_root()
        identity.require_all_users()
        os.chroot(root)
        os.chdir("/")
        sys.path.clear()
        sys.meta_path.clear()
        os.umask(0o022)
        size = _extract(sys.stdin.buffer, identity)
        facts = _examine()
        sync_file_system(Path("/"))
    except (_Refused, MachineError) as error:
        _say(error=str(error))
    except (tarfile.TarError, EOFError, zlib.error, lzma.LZMAError) as error:
        _say(error=f"it is damaged or cut short: {str(error)[:200]}")
    except (OSError, ValueError, LookupError, OverflowError, RecursionError) as error:
        _say(error=f"it cannot be unpacked: {str(error)[:300]}")
    except KeyboardInterrupt:
        pass
    else:
        _say(size=size, **facts)
        return 0
    return 1


def _say(**fields: Any) -> None:
    print(json.dumps(fields), flush=True)


def _extract(source: IO[bytes], identity: Identity) -> int:
    whole, size = os.fstat(source.fileno()).st_size, 0
    room = shutil.disk_usage("/").free - _SPARE_BYTES

    def members() -> Iterator[tarfile.TarInfo]:
        nonlocal size
        told = -1
        for number, member in enumerate(archive):
            size += max(member.size, 0) + 4096 * member.isdir()
            if size > room or number > _MOST_FILES:
                raise _Refused(f"it would fill the disk, or has over {_MOST_FILES:,} files")
            if ".." in PurePosixPath(member.name).parts:
                raise _Refused(f"the name {member.name[:200]!r} leads out of the image")
            if told != (told := 100 * source.tell() // whole):
                _say(share=told / 100)
            if not member.isdev():
                owners = (each if 0 <= each < IDS else _NOBODY for each in (member.uid, member.gid))
                member.uid, member.gid = (identity.first + each for each in owners)
                _clear_the_way(member)
                yield member

    with _opened(source) as archive:
        archive.errorlevel = 2
        vars(archive)["extraction_filter"] = lambda member, _: member  # later Pythons drop owners
        archive.extractall("/", members(), numeric_owner=True)
        _require_the_end(archive)
    for folder, _, _ in os.walk("/"):  # those that the tarball only implies
        if os.lstat(folder).st_uid < identity.first:
            identity.give(folder)
    Path("/").chmod(0o755)
    return size


def _opened(source: IO[bytes]) -> tarfile.TarFile:
    try:
        return tarfile.open(fileobj=source)
    except tarfile.ReadError:
        raise _Refused(
            "it is not a tarball, plain or compressed with gzip, bzip2 or xz. A disk image such as "
            "qcow2 will not do: use the distribution's root file system"
        ) from None


def _clear_the_way(member: tarfile.TarInfo) -> None:
    """As with tar, a later file takes the place of an earlier one, and is not written into it."""
    if not member.isdir():
        with contextlib.suppress(FileNotFoundError):
            Path("/", member.name).unlink()


def _require_the_end(archive: tarfile.TarFile) -> None:
    """tarfile takes a cut or a damaged header for the end. Reading on also checks the checksum."""
    assert archive.fileobj is not None
    archive.fileobj.seek(archive.offset)
    if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise tarfile.ReadError("its end is missing")
    archive.fileobj.read(1 << 20)


def _examine() -> dict[str, Any]:
    if not any(Path(folder, "systemd/systemd").is_file() for folder in ("/lib", "/usr/lib")):
        top = ", ".join(sorted(path.name[:40] for path in Path("/").iterdir())[:6]) or "nothing"
        raise _Refused(f"it is not a root file system with systemd: at its top is {top!r}")
    if not _has_unit("cloud-final.service"):
        raise _Refused("it has no cloud-init, so no user_data would run: use a cloud image")
    system = ""
    with contextlib.suppress(OSError), Path("/etc/os-release").open("rb") as file:
        if found := re.search(rb"""^PRETTY_NAME=["']?([^"'\n]*)""", file.read(1 << 16), re.M):
            system = found[1][:80].decode(errors="replace")
    return {"system": system, "has_agent": _has_unit("os-collect-config.service")}


def _has_unit(name: str) -> bool:
    return any(Path(folder, name).is_file() for folder in _UNITS)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
