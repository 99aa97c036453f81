"""The files that lie over a real image: its config drive, and what fits it to a container."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_DRIVE = "var/lib/cloud/seed/config_drive/openstack"
_UNITS = "etc/systemd/system"
_AGENT_SETTINGS = "var/lib/stoker/agent.json"

# With one data source, cloud-init never looks for a metadata service. The keeper sets up the
# network, there is no partition to grow, and host keys would bury a script's output in the log.
_CLOUD_INIT = """\
datasource_list: [ConfigDrive]
network: {config: disabled}
growpart: {mode: "off"}
resize_rootfs: false
ssh: {emit_keys_to_console: false}
ssh_quiet_keygen: true
no_ssh_fingerprints: true
"""
_MASKED = (
    *("systemd-networkd.service", "systemd-networkd.socket", "systemd-resolved.service"),
    *("systemd-networkd-wait-online.service", "networking.service", "ifupdown-pre.service"),
    *("NetworkManager.service", "NetworkManager-wait-online.service"),
    *("console-getty.service", "getty-static.service", "systemd-journald-audit.socket"),
    *("sys-kernel-config.mount", "sys-kernel-debug.mount", "sys-kernel-tracing.mount"),
    *("dev-hugepages.mount", "proc-sys-fs-binfmt_misc.automount"),
    *("snapd.seeded.service", "pollinate.service"),
    *("apt-daily.timer", "apt-daily-upgrade.timer"),
)
"""They would fail or wait in a container, take over its console, or hold apt's lock at boot."""

_STAGES = ("cloud-init-local", "cloud-init", "cloud-init-network", "cloud-config", "cloud-final")
_TO_THE_LOG = "StandardOutput=append:/dev/console\nStandardError=inherit\n"
_NO_METADATA_ADDRESS = "[Service]\nEnvironment=OS_EC2__METADATA_URL=http://127.0.0.1:9/\n"
"""Heat's agents may rewrite the collector's settings, which brings back its `ec2` default."""
_UNIT = """\
[Unit]
Description={description}
DefaultDependencies=no
After=multi-user.target {after}
Before=shutdown.target
Conflicts=shutdown.target

[Service]
ExecStart=/usr/bin/env python3 -I /run/stoker/{command}
Environment=HOME=/root LANG=C.UTF-8
"""


def seed() -> dict[str, bytes]:
    """Stoker's programs, for /run/stoker."""
    return {name: Path(__file__).with_name(name).read_bytes() for name in ("agent.py", "report.py")}


def settings(
    meta_data: Mapping[str, Any],
    user_data: str,
    files: Mapping[str, Any],
    system_files: Mapping[str, str],
    agent: Mapping[str, Any] | None,
    *,
    has_agent: bool,
) -> dict[str, bytes]:
    """`files` is the server's personality, and `has_agent` means the image's os-collect-config."""
    contents = {f"/content/{number:04}": path for number, path in enumerate(files)}
    listed = [{"path": path, "content_path": name} for name, path in contents.items()]
    texts = {
        f"{_DRIVE}/latest/meta_data.json": json.dumps({**meta_data, "files": listed}),
        **({f"{_DRIVE}/latest/user_data": user_data} if user_data else {}),
        **{_DRIVE + name: str(files[path] or "") for name, path in contents.items()},
        **{path.lstrip("/"): text for path, text in system_files.items()},
        "etc/fstab": "",
        "etc/cloud/cloud.cfg.d/zz-stoker.cfg": _CLOUD_INIT,
        **{f"{_UNITS}/{unit}": "" for unit in _MASKED},
        **{f"{_UNITS}/{s}.service.d/stoker.conf": f"[Service]\n{_TO_THE_LOG}" for s in _STAGES},
    }
    desired = ["stoker-boot.service"]
    texts[f"{_UNITS}/stoker-boot.service"] = _unit(
        "Tell Stoker how the boot went", "cloud-final.service", "report.py", "Type=oneshot"
    )
    if has_agent:
        texts["etc/os-collect-config.conf"] = _collector_settings(agent)
        texts[f"{_UNITS}/os-collect-config.service.d/stoker.conf"] = _NO_METADATA_ADDRESS
        desired += ["os-collect-config.service"] if agent else []
    elif agent:
        texts[_AGENT_SETTINGS] = json.dumps({"os-collect-config": agent})
        texts[f"{_UNITS}/stoker-agent.service"] = _unit(
            "Stoker's agent for software deployments",
            "stoker-boot.service",
            f"agent.py /{_AGENT_SETTINGS}",
            "Restart=on-failure\nKillMode=process\nTasksMax=infinity\nOOMPolicy=continue",
        )
        desired.append("stoker-agent.service")
    texts[f"{_UNITS}/multi-user.target.d/stoker.conf"] = f"[Unit]\nWants={' '.join(desired)}\n"
    return {path: text.encode(errors="replace") for path, text in texts.items()}


def _unit(description: str, after: str, command: str, more: str) -> str:
    unit = _UNIT.format(description=description, after=after, command=command)
    return f"{unit}{_TO_THE_LOG}{more}\n"


def _collector_settings(agent: Mapping[str, Any] | None) -> str:
    """By default os-collect-config would first call the EC2 metadata address."""
    lines = ["[DEFAULT]", "command = os-refresh-config"]
    if agent is None:
        return "\n".join([*lines, "collectors = heat_local", ""])
    url = agent["request"]["metadata_url"]
    return "\n".join([*lines, "collectors = request", "[request]", f"metadata_url = {url}", ""])
