"""Making the tarball of a Debian cloud image, with mmdebstrap."""

from __future__ import annotations

import collections
import os
import platform
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from stoker.plugin import Failure
from stoker.plugin.machine import Progress
from stoker.providers.local import programs, requirements

_PACKAGES = (
    *("systemd-sysv", "libpam-systemd", "dbus", "cloud-init", "openssh-server", "sudo"),
    *("ca-certificates", "curl", "wget", "python3", "locales", "lsb-release"),
)
_PACKAGE_NAME = re.compile(r"[a-z0-9][a-z0-9+.-]+")
_COMPONENTS = {"main", "contrib", "non-free", "non-free-firmware"}
_FINISH = (
    'cd "$1" && rm -f etc/ssh/ssh_host_* etc/hostname etc/resolv.conf && '
    "echo LANG=C.UTF-8 >etc/default/locale"
)
"""Each server makes its own keys, and the next two are copies of this machine's. With no locale
set, cloud-init would try to generate one, and fail."""


def build(tarball: Path, packages: Sequence[str], progress: Progress) -> None:
    if odd := [name for name in packages if not _PACKAGE_NAME.fullmatch(name)]:
        raise Failure(f"{odd[0]!r} is not the name of a Debian package")
    if lacking := requirements.advice_on([requirements.mmdebstrap()]):
        raise Failure(lacking)
    release = platform.freedesktop_os_release()
    suite = release.get("VERSION_CODENAME", "") if release.get("ID") == "debian" else ""
    if not suite:
        progress("This machine has no Debian sources, so Debian's own mirror is used", None)
    draft = tarball.with_name(f"{tarball.name}.part")
    try:
        with tempfile.TemporaryDirectory(prefix="stoker-sources-") as folder:
            sources = write_sources(Path(folder), suite) if suite else []
            command = [
                shutil.which("mmdebstrap", path=programs.search_path()) or "mmdebstrap",
                *("--variant=important", "--format=tar", f"--customize-hook={_FINISH}"),
                f"--include={','.join([*_PACKAGES, *packages])}",
                *(suite or "stable", "-", *map(str, sources)),
            ]
            _run(command, draft, progress)
        draft.replace(tarball)
    finally:
        draft.unlink(missing_ok=True)


def _run(command: list[str], tarball: Path, progress: Progress) -> None:
    last = collections.deque[str](maxlen=12)
    environment = _proxies() | dict(os.environ) | {"PATH": programs.search_path()}
    environment.pop("APT_CONFIG", None)
    with (
        tarball.open("wb") as output,
        subprocess.Popen(
            command,
            env=environment,
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.PIPE,
            errors="replace",
        ) as builder,
    ):
        assert builder.stderr is not None
        try:
            for line in builder.stderr:
                last.append(line.rstrip()[:300])
                if line.startswith("I: ") and line.rstrip().endswith("..."):
                    progress(line[3:].rstrip(".\n").capitalize(), None)
        except KeyboardInterrupt:
            builder.communicate()  # it was interrupted too, and must undo its mounts
            raise
    if builder.returncode:
        raise Failure("mmdebstrap failed. Its last lines were:\n" + "\n".join(last))


def write_sources(folder: Path, suite: str) -> list[Path]:
    """Files with the machine's entries for Debian itself, or with all if none is known for that."""
    entries = list(_entries(suite))
    chosen = [text for text, is_debian in entries if is_debian] or [text for text, _ in entries]
    folder.chmod(0o755)  # an ordinary user's mmdebstrap reads them as another user
    paths = []
    for number, text in enumerate(dict.fromkeys(chosen)):
        paths.append(folder / f"{number}.{'list' if text.startswith('deb') else 'sources'}")
        paths[-1].write_text(text + "\n")
        paths[-1].chmod(0o644)
    return paths


def _entries(suite: str) -> Iterator[tuple[str, bool]]:
    """Each entry of apt's sources as it is written, with its options, and if it is Debian's."""
    fields = "$(RELEASE)\t$(COMPONENT)\t$(SOURCESENTRY)"
    query = ["indextargets", "--no-release-info", "--format", fields, "Created-By: Packages"]
    for line in _ask("apt-get", *query).splitlines():
        release, component, place = line.split("\t", 2)
        path, _, number = place.rpartition(":")
        lines = Path(path).read_text(errors="replace").splitlines()
        if path.endswith(".sources"):  # apt numbers its paragraphs
            bare = "\n".join(each.rstrip() for each in lines if not each.startswith("#"))
            lines = re.split(r"\n{2,}", bare.strip())
        ours = release.removesuffix("-updates").removesuffix("-security") in (suite, "stable")
        yield lines[int(number) - 1].strip(), ours and component in _COMPONENTS


def _proxies() -> dict[str, str]:
    """mmdebstrap reads none of the machine's settings for apt."""
    found = {}
    for scheme in ("http", "https") if shutil.which("apt-config") else ():
        key = f"Acquire::{scheme}::Proxy"
        if "://" in (url := _ask("apt-config", "dump", "--format", "%v%n", key).partition("\n")[0]):
            found[f"{scheme}_proxy"] = url
    return found


def _ask(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise Failure(f"{command[0]} failed: {done.stderr.strip()[-500:]}")
    return done.stdout
