"""Build the root file system of the guests: Debian 12 with cloud-init and Heat's agents."""

import hashlib
import os
import re
import shutil
from pathlib import Path

from ..layout import Cloud
from ..processes import Failure, run, say
from .container import NSPAWN

PACKAGES = "systemd-sysv,dbus,cloud-init,python3-yaml,curl,sudo,heat-cfntools"
TOOLS = Path(__file__).resolve().parents[2]

# cloud-init and os-collect-config would call the metadata address, so each gets its one source.
# Heat adds the ec2 collector to its own servers, so that is pointed at a closed port of the guest.
# A guest has only a loopback interface, which leaves cloud-init no network to set up.
FILES = {
    "etc/cloud/cloud.cfg.d/99-testcloud.cfg": """\
datasource_list: [ConfigDrive]
network: {config: disabled}
growpart: {mode: "off"}
resize_rootfs: false
apt: {preserve_sources_list: true}
""",
    "etc/os-collect-config.conf": """\
[DEFAULT]
collectors = heat_local
command = os-refresh-config
""",
    "etc/systemd/system/os-collect-config.service": """\
[Unit]
After=cloud-config.service
[Service]
Environment=PYTHONPATH=/opt/heat-agents LC_ALL=C
ExecStart=/usr/local/bin/os-collect-config --polling-interval 2 --ec2-metadata-url http://127.0.0.1:9
Restart=on-failure
StandardOutput=journal+console
[Install]
WantedBy=cloud-init.target
""",
}
# Where the elements of heat-agents put these in an image.
HOOKS = {
    "heat-config/os-apply-config": "usr/libexec/os-apply-config/templates",
    "heat-config/os-refresh-config": "usr/libexec/os-refresh-config",
    "heat-config/bin": "usr/local/bin",
    "heat-config-script/install.d/hook-script.py": "var/lib/heat-config/hooks/script",
}
PROGRAMS = ("os-collect-config", "os-refresh-config", "os-apply-config", "dib-run-parts")


def build_image(cloud: Cloud) -> None:
    stamp = cloud.guest_image.with_suffix(".stamp")
    recipe = Path(__file__).read_bytes() + (TOOLS / "heat-agents").read_bytes()
    wanted = hashlib.sha256(recipe).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    if os.geteuid() != 0:
        raise Failure("only root can build and boot the guests")
    stamp.unlink(missing_ok=True)
    root, agents = cloud.guest_image, cloud.root / "tmp" / "heat-agents"
    shutil.rmtree(root, ignore_errors=True)
    debian = ["mmdebstrap", "--variant=important", f"--include={PACKAGES}", "bookworm", root]
    run(cloud, "image", debian)
    run(cloud, "image", [TOOLS / "heat-agents", cloud.venv / "bin" / "pip", agents])
    install_agents(agents, root)
    for name, text in FILES.items():
        (root / name).write_text(text)
    for name in ("etc/resolv.conf", "etc/machine-id"):  # the first is a copy of this machine's
        (root / name).write_text("")
    inside = [*NSPAWN, "--private-network", "--private-users-ownership=chown", "-D", root]
    run(cloud, "image", [*inside, "systemctl", "enable", "os-collect-config"])
    stamp.write_text(wanted)
    say("built the guests' image")


def install_agents(agents: Path, root: Path) -> None:
    shutil.copytree(agents / "python", root / "opt/heat-agents")
    pairs = [(agents / "hooks" / source, root / to) for source, to in HOOKS.items()]
    pairs += [(agents / "python/bin" / name, root / "usr/local/bin" / name) for name in PROGRAMS]
    for source, target in pairs:
        for file in filter(Path.is_file, (source, *source.rglob("*"))):
            copy = target / file.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            text = re.sub(r"\A#!.*python.*", "#!/usr/bin/python3", file.read_text())
            copy.write_text(text)
            copy.chmod(0o755 if text.startswith("#!") else 0o600)
