"""Install MariaDB on the system, and OpenStack in DIR/venv."""

import hashlib
import os
import shutil
import sys
from pathlib import Path

from .layout import SERVICES, Cloud
from .processes import Failure, run, running, say

UV = "uv==0.13.15"
REQUIREMENTS = Path(__file__).resolve().with_name("requirements.txt")
DEBIAN_PACKAGES = ("mariadb-server-core", "mariadb-client-core")

# Lets stevedore find our drivers.
ENTRY_POINTS = """\
[neutron.ml2.mechanism_drivers]
testcloud = testcloud.drivers.ports:NullMechanismDriver
[octavia.api.drivers]
testcloud = testcloud.drivers.balancers:NullProviderDriver
"""


def find_program(name: str) -> str | None:
    return shutil.which(name, path=os.environ.get("PATH", os.defpath) + ":/usr/sbin")


def install_mariadb(cloud: Cloud) -> None:
    if all(map(find_program, ("mariadbd", "mariadb-install-db", "my_print_defaults"))):
        return
    if os.geteuid() != 0 or not find_program("apt-get"):
        raise Failure(f"install MariaDB first (on Debian: {' '.join(DEBIAN_PACKAGES)})")
    apt = ["apt-get", "-o", "DPkg::Lock::Timeout=600"]
    env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    run(cloud, "apt", [*apt, "update"], env)
    # The -core packages hold programs only: they start no system service.
    run(cloud, "apt", [*apt, "install", "-y", "--no-install-recommends", *DEBIAN_PACKAGES], env)
    say("installed MariaDB")


def install_openstack(cloud: Cloud) -> None:
    stamp = cloud.venv / "testcloud.stamp"
    wanted = hashlib.sha256((REQUIREMENTS.read_text() + ENTRY_POINTS).encode()).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    if any(running(cloud, name) for name in SERVICES):
        raise Failure("the pinned versions changed: use `up --reset`")
    run(cloud, "pip", [sys.executable, "-m", "venv", "--clear", cloud.venv])
    run(cloud, "pip", [cloud.python, "-m", "pip", "install", UV])
    uv = cloud.venv / "bin" / "uv"
    run(cloud, "pip", [uv, "pip", "install", "--python", cloud.python, "-r", REQUIREMENTS])
    info = next(cloud.venv.glob("lib/python*/site-packages")) / "testcloud-0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: testcloud\nVersion: 0\n")
    (info / "entry_points.txt").write_text(ENTRY_POINTS)
    stamp.write_text(wanted)
    say("installed OpenStack")
