"""Runs a server's software deployments. This file is copied into servers, and runs there.

It uses only the standard library. Its one argument is the file with its settings.
"""

from __future__ import annotations

import http.client
import json
import os
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

_WORK = Path("/var/lib/heat-config/heat-config-script")
_RESULTS = Path("/var/lib/heat-config/deployed")
_BOOTED = Path("/run/stoker-booted")
_OWN_AGENT = Path("/etc/os-collect-config.conf")
_BOOT_SECONDS = 60
_LONGEST_OUTPUT = 64 * 1024
_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def main(settings: Path) -> None:
    url = json.loads(settings.read_text())["os-collect-config"]["request"]["metadata_url"]
    deadline = time.monotonic() + _BOOT_SECONDS  # user_data goes first, unless it never ends
    while not _BOOTED.exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    for folder in (_WORK, _RESULTS):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    version = ""
    while not _OWN_AGENT.exists():
        try:
            request = urllib.request.Request(f"{url}&wait=true", headers={"If-None-Match": version})
            with _OPENER.open(request, timeout=600) as response:
                deployments, fetched = json.load(response)["deployments"], response.headers["ETag"]
            # One at a time, since the list may have changed by the time that it ends.
            unanswered = (d for d in deployments if not (_RESULTS / f"{d['id']}.sent").exists())
            if deployment := next(unanswered, None):
                _deploy(deployment)
            version = "" if deployment else fetched
        except (OSError, ValueError, http.client.HTTPException) as error:
            if getattr(error, "code", None) != 304:
                time.sleep(1)
    print(f"stoker: {_OWN_AGENT} exists, so deployments are left to that agent", flush=True)


def _deploy(deployment: dict[str, Any]) -> None:
    """A result is kept before it is sent, so that nothing runs twice for want of a connection."""
    inputs = {each["name"]: each.get("value") for each in deployment["inputs"] or ()}
    result = _RESULTS / f"{deployment['id']}.json"
    if not result.exists():
        name, action = inputs.get("deploy_resource_name"), inputs.get("deploy_action")
        print(f"stoker: running {action} of the deployment {name}", flush=True)
        result.write_text(json.dumps(_run(deployment, inputs)))
    if url := inputs.get("deploy_signal_id"):
        verb, headers = inputs.get("deploy_signal_verb"), {"Content-Type": "application/json"}
        try:
            _OPENER.open(
                urllib.request.Request(url, result.read_bytes(), headers, method=verb)
            ).close()
        except urllib.error.HTTPError as error:
            if error.code >= 500:
                raise
            print(f"stoker: its answer was refused with {error.code}", flush=True)
    result.with_suffix(".sent").touch()


def _run(deployment: dict[str, Any], inputs: dict[str, Any]) -> dict[str, Any]:
    tool, text = deployment["group"], deployment["config"]
    if tool == "component":
        part = next(p for p in text["configs"] if inputs["deploy_action"] in p["actions"])
        tool, text = part["tool"], part["config"]
    if tool != "script" or not isinstance(text, str | None):
        refusal = f'the agent of the local cloud runs text of the group "script", and not "{tool}"'
        return {"deploy_stdout": "", "deploy_stderr": refusal, "deploy_status_code": 127}
    script, outputs = _WORK / deployment["id"], _WORK / f"{deployment['id']}.output"
    script.write_text(text or "")
    script.chmod(0o700)
    variables = {name: _as_text(value) for name, value in inputs.items()}
    variables = {**os.environ, **variables, "heat_outputs_path": str(outputs)}
    command = [str(script)] if (text or "").startswith("#!") else ["/bin/sh", str(script)]
    # Files, since a daemon that the script starts would hold a pipe open.
    out, err = script.with_suffix(".stdout"), script.with_suffix(".stderr")
    with out.open("ab") as stdout, err.open("ab") as stderr:
        try:
            status = subprocess.call(
                command,
                env=variables,
                cwd=_WORK,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            )
        except (OSError, ValueError) as error:
            status = 126
            stderr.write(f"the script cannot be started: {error}".encode())
    files = {o["name"]: Path(f"{outputs}.{o['name']}") for o in deployment["outputs"] or ()}
    files |= {"deploy_stdout": out, "deploy_stderr": err}
    answer = {name: _end_of(path) for name, path in files.items() if path.is_file()}
    return {**answer, "deploy_status_code": status}


def _as_text(value: Any) -> str:
    if isinstance(value, dict | list):
        return json.dumps(value)
    return "" if value is None else str(value)


def _end_of(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _LONGEST_OUTPUT))
        return file.read(_LONGEST_OUTPUT).decode(errors="replace")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
