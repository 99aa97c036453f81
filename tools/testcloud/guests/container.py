"""Start and stop one guest, under systemd-nspawn."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

from ..layout import Cloud
from ..processes import Failure, spawn, stop
from .network import Network

ROOT_UID = 1000 * 65536
NSPAWN = (
    "systemd-nspawn",
    "--quiet",
    "--register=no",
    "--keep-unit",
    "--console=read-only",
    "--resolv-conf=off",
    "--link-journal=no",
    f"--private-users={ROOT_UID}:65536",
)
BOOT = """\
for group in $CGROUPS; do echo $$ >"$group/cgroup.procs"; done
cd "$FOLDER"
mount -t overlay guest -o "lowerdir=$IMAGE,upperdir=disk,workdir=work" root
exec "$@" --private-users-ownership=off -D root --bind-ro="$FOLDER/config-drive:/config-drive" -b
"""


def own_cgroups() -> list[Path]:
    """This process's folders in the hierarchies that systemd uses."""
    mounts = Path("/sys/fs/cgroup")
    hybrid = {"": mounts / "unified", "name=systemd": mounts / "systemd"}
    roots = {"": mounts} if (mounts / "cgroup.procs").exists() else hybrid
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return [roots[kind] / path.lstrip("/") for _, kind, path in lines if kind in roots]


def remove_cgroups(folder: Path) -> None:
    """Those of a guest that has stopped."""
    with contextlib.suppress(FileNotFoundError):
        for group in (folder / "cgroups").read_text().split():
            for path, _, _ in os.walk(group, topdown=False):
                Path(path).rmdir()


class Container:
    """Its disk is a layer over the image, and outlives a stop."""

    def __init__(self, cloud: Cloud, uuid: str, ports: list[int], macs: list[str]) -> None:
        self.cloud, self.name, self.ports, self.macs = cloud, f"guest-{uuid}", ports, macs
        self.folder = cloud.guests / uuid
        self.disk, self.config_drive = self.folder / "disk", self.folder / "config-drive"
        self.process: subprocess.Popen[bytes] | None = None
        self.network: Network | None = None

    def create(self, snapshot: Path | None) -> None:
        if not self.cloud.guest_image.with_suffix(".stamp").exists():
            raise Failure("the guests have no image: run `testcloud image DIR`")
        for name in ("disk", "work", "root", "config-drive"):
            (self.folder / name).mkdir(parents=True)
        os.chown(self.disk, ROOT_UID, ROOT_UID)
        if snapshot:
            subprocess.run(["cp", "-aT", snapshot, self.disk], check=True)

    def start(self) -> None:
        self.stop()
        # Guests that shared a cgroup would each manage the others' services.
        groups = [group / f"testcloud-{self.name}" for group in own_cgroups()]
        (self.folder / "cgroups").write_text(" ".join(map(str, groups)))
        for group in groups:
            group.mkdir()
        env = {
            "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
            "CGROUPS": " ".join(map(str, groups)),
            "FOLDER": str(self.folder),
            "IMAGE": str(self.cloud.guest_image),
        }
        argv = ["unshare", "--mount", "sh", "-ec", BOOT, "sh", *NSPAWN, f"--machine={self.name}"]
        self.network = Network(self.ports, self.macs)
        self.process = self.network.inside(lambda: spawn(self.cloud, self.name, argv, env))

    def stop(self) -> None:
        """systemd-nspawn takes SIGTERM as a request for an orderly shutdown."""
        stop(self.cloud, [self.name])
        if self.process:
            self.process.wait()
        if self.network:
            self.network.close()
        self.process = self.network = None
        remove_cgroups(self.folder)

    def snapshot(self, target: Path) -> None:
        self.stop()
        target.parent.mkdir(exist_ok=True)
        subprocess.run(["cp", "-aT", self.disk, target], check=True)
        self.start()

    def destroy(self) -> None:
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def console(self) -> bytes:
        return self.cloud.log(self.name).read_bytes()
