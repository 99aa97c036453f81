"""The files in a sandbox's /run/stoker: `boot`, and what that runs and copies."""

from __future__ import annotations

import json
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from stoker.providers.local.boot.cloud_config import File
from stoker.providers.local.boot.user_data import UserData
from stoker.providers.local.model.records import Server

_FINISHED = "/var/lib/cloud/instance/boot-finished"
_STARTED = "/var/lib/cloud/instance/boot-started"
_AGENT_SETTINGS = "/var/lib/heat-cfntools/cfn-init-data"
"""Where images that are built for Heat look."""

# As under cloud-init, a step that fails is reported and the next one runs.
_PRELUDE = """\
step() {
    name=$1; shift
    "$@" || report failed "$name failed with status $?"
}
report() {
    echo "stoker: $2"
    [ ! -p /run/stoker/report ] || echo "$1 $2" >/run/stoker/report
}
put() {
    mkdir -p -- "$(dirname -- "$2")" || return
    if [ "$5" = append ]; then cat "$1" >>"$2"; else cat "$1" >"$2"; fi || return
    [ "$4" = root:root ] || chown -- "$4" "$2"
    owned=$?
    chmod -- "$3" "$2" && return $owned
}
mkdir -p /var/lib/cloud/instance
rm -f /var/lib/cloud/instance/boot-finished
export STOKER_REPORT=/run/stoker/report
"""


def seed(
    server: Server,
    system_files: Sequence[File],
    user_data: UserData,
    agent: Mapping[str, Any] | None,
    hint: str,
    *,
    again: bool,
) -> dict[str, bytes]:
    """The steps are in cloud-init's order: hooks, bootcmd, write_files, then scripts by name.

    No init system starts what they set up, so all run at every boot, and deployments run `again`.
    """
    files = {"hint": f"stoker: {hint}\n".encode(errors="replace")}

    def stored(content: bytes) -> str:
        name = f"part-{len(files)}"
        files[name] = content
        return f"/run/stoker/{name}"

    def run(name: str, script: bytes) -> str:
        return shlex.join(["step", name, stored(script)])

    def put(file: File) -> str:
        how = [f"{file.mode:o}", file.owner, "append" if file.append else "replace"]
        path = "/" + file.path.lstrip("/")
        return shlex.join(["step", f"writing {path}", "put", stored(file.content), path, *how])

    def shell(lines: Sequence[str]) -> bytes:
        return "\n".join(["#!/bin/sh", *lines, ""]).encode(errors="replace")

    def start_agent() -> list[str]:
        settings = json.dumps({"os-collect-config": agent, "deployments": []}).encode()
        program = stored(Path(__file__).with_name("agent.py").read_bytes())
        return [
            put(File(_AGENT_SETTINGS, settings, 0o600)),
            f"step 'the agent' python3 -I {program} {_AGENT_SETTINGS}{' --again' * again} &",
        ]

    config = user_data.config
    scripts = user_data.scripts + ([("runcmd", shell(config.runcmd))] if config.runcmd else [])
    lines = [
        _PRELUDE,
        shlex.join(["echo", f"stoker: {server.hostname} is booting"]),
        # An earlier release left this file empty, and a root volume may hold another server's.
        f"if [ ! -e {_STARTED} ] || grep -qvx {server.id} {_STARTED}; then",
        *map(put, system_files),
        f"echo {server.id} >{_STARTED}",
        "fi",
        *(start_agent() if agent else []),
        *(run("a boot hook", hook) for hook in user_data.hooks),
        *([run("bootcmd", shell(config.bootcmd))] if config.bootcmd else []),
        *map(put, config.files),
        *(run(name, script) for name, script in sorted(scripts, key=lambda each: each[0])),
        f"date | tee /run/stoker-booted >{_FINISHED}",
        # The agent says so once it has run the deployments again.
        *([] if agent and again else ['report finished "boot finished"']),
    ]
    return files | {"boot": shell(lines)}
