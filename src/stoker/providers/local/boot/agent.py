"""Runs a server's software deployments. This file is copied into servers, and runs there.

It uses only the standard library. Its argument is the file with its settings. With `--again`, in a
sandbox that has been started again, it first runs the deployments that had run before.
"""

from __future__ import annotations

import http.client
import json
import os
import re
import shutil
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any, TextIO

_WORK = Path("/var/lib/heat-config")
_RESULTS = _WORK / "deployed"
_BOOTED = Path("/run/stoker-booted")
_REPORTS = Path("/run/stoker/report")
_OWN_AGENT = Path("/etc/os-collect-config.conf")
_BOOT_SECONDS = 60
_LONGEST_OUTPUT = 64 * 1024
_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))

_PUPPET_OPTIONS = (
    "enable_facter",
    "enable_hiera",
    "modulepath",
    "tags",
    "enable_debug",
    "enable_verbose",
)
_PUPPET_CHANGED = 2
"""The detailed exit code for a run that made changes, and had no failure."""
_PUPPET_STATE = Path("/var/lib/puppet")
_PUPPET_LOGS = Path("/var/log/puppet")
_HIERA_DATA = Path("/etc/puppet/hieradata")
# Of each pair, Debian's packages read the first, and those of Puppet's makers the second.
_HIERA_CONFIGS = (Path("/etc/puppet/hiera.yaml"), Path("/etc/puppetlabs/puppet/hiera.yaml"))
_FACTER_CONFIGS = (Path("/etc/facter/facter.conf"), Path("/etc/puppetlabs/facter/facter.conf"))
_FACTER_BLOCK = """
# Stoker: these facts would call the cloud's metadata address.
facts.blocklist = ${?facts.blocklist} [ec2_metadata, ec2_userdata, az_metadata, gce, cloud]
"""


class _CannotRunError(Exception):
    """The deployment fails with this text, and nothing is run."""


def main(settings: Path, *, again: bool) -> None:
    url = json.loads(settings.read_text())["os-collect-config"]["request"]["metadata_url"]
    deadline = time.monotonic() + _BOOT_SECONDS  # user_data goes first, unless it never ends
    while not _BOOTED.exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    _RESULTS.mkdir(mode=0o700, parents=True, exist_ok=True)
    version = ""
    while not _OWN_AGENT.exists():
        try:
            request = urllib.request.Request(f"{url}&wait=true", headers={"If-None-Match": version})
            with _OPENER.open(request, timeout=600) as response:
                deployments, fetched = json.load(response)["deployments"], response.headers["ETag"]
            if again:
                again = False
                _deploy_again(deployments)
            # One at a time, since the list may have changed by the time that it ends.
            unanswered = (d for d in deployments if not (_RESULTS / f"{d['id']}.sent").exists())
            if deployment := next(unanswered, None):
                _deploy(deployment)
            version = "" if deployment else fetched
        except (OSError, ValueError, http.client.HTTPException) as error:
            if getattr(error, "code", None) != 304:
                time.sleep(1)
    print(f"stoker: {_OWN_AGENT} exists, so deployments are left to that agent", flush=True)
    if again:
        _report("finished", "boot finished")


def _deploy_again(deployments: list[dict[str, Any]]) -> None:
    """As a new server would, each as a CREATE with its latest inputs, but sending no answer."""
    for deployment in deployments:
        inputs = _inputs_of(deployment)
        name, last = inputs.get("deploy_resource_name"), inputs.get("deploy_action")
        has_run = last == "CREATE" and (_RESULTS / f"{deployment['id']}.json").exists()
        parts = deployment["config"]["configs"] if deployment["group"] == "component" else None
        creates = parts is None or any("CREATE" in part["actions"] for part in parts)
        if creates and (has_run or last in ("UPDATE", "SUSPEND", "RESUME")):
            print(f"stoker: running CREATE of the deployment {name} again", flush=True)
            inputs["deploy_action"] = "CREATE"
            given = [{**each, "value": inputs[each["name"]]} for each in deployment["inputs"]]
            result = _run(
                {**deployment, "id": f"{deployment['id']}-again", "inputs": given}, inputs
            )
            if status := result["deploy_status_code"]:
                # Lines stay whole, since a secret that is cut could not be masked.
                print(*result["deploy_stderr"].splitlines()[-40:], sep="\n", flush=True)
                _report("failed", f"the deployment {name} failed with status {status}")
    _report("finished", "boot finished")


def _report(outcome: str, text: str) -> None:
    print(f"stoker: {text}", flush=True)
    if _REPORTS.is_fifo():
        _REPORTS.write_text(f"{outcome} {' '.join(text.split())}\n")


def _inputs_of(deployment: dict[str, Any]) -> dict[str, Any]:
    return {each["name"]: each.get("value") for each in deployment["inputs"] or ()}


def _deploy(deployment: dict[str, Any]) -> None:
    """A result is kept before it is sent, so that nothing runs twice for want of a connection."""
    inputs, result = _inputs_of(deployment), _RESULTS / f"{deployment['id']}.json"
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
    if tool not in ("script", "puppet") or not isinstance(text, str | None):
        groups = 'the groups "script" and "puppet"'
        refusal = f'the agent of the local cloud runs text of {groups}, and not "{tool}"'
        return {"deploy_stdout": "", "deploy_stderr": refusal, "deploy_status_code": 127}
    folder = _WORK / f"heat-config-{tool}"
    folder.mkdir(mode=0o700, exist_ok=True)
    file = folder / (deployment["id"] + (".pp" if tool == "puppet" else ""))
    outputs = file.with_suffix(".output")
    # Files, since a daemon that the script starts would hold a pipe open.
    out, err = file.with_suffix(".stdout"), file.with_suffix(".stderr")
    with out.open("ab") as stdout, err.open("a", buffering=1, encoding="utf-8") as stderr:
        try:
            file.write_text(text or "", encoding="utf-8")
            file.chmod(0o700)
            if tool == "puppet":
                command, variables = _puppet(deployment, file, outputs, stderr)
            else:
                command = [str(file)] if (text or "").startswith("#!") else ["/bin/sh", str(file)]
                variables = {name: _as_text(value) for name, value in inputs.items()}
                variables["heat_outputs_path"] = str(outputs)
            status = subprocess.call(
                command,
                env={**os.environ, **variables},
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            )
        except _CannotRunError as error:
            status = 127
            stderr.write(str(error))
        except (OSError, ValueError) as error:
            status = 126
            stderr.write(f"the config cannot be started: {error}")
    files = {o["name"]: Path(f"{outputs}.{o['name']}") for o in deployment["outputs"] or ()}
    files |= {"deploy_stdout": out, "deploy_stderr": err}
    answer = {name: _end_of(path) for name, path in files.items() if path.is_file()}
    succeeded = tool == "puppet" and status == _PUPPET_CHANGED
    return {**answer, "deploy_status_code": 0 if succeeded else status}


def _puppet(
    deployment: dict[str, Any], manifest: Path, outputs: Path, warnings: TextIO
) -> tuple[list[str], dict[str, str]]:
    """The command and its variables, with the options and paths of heat-agents' hook."""
    path = f"{os.environ.get('PATH', os.defpath)}:/opt/puppetlabs/bin"
    if not (program := shutil.which("puppet", path=path)):
        raise _CannotRunError("puppet is not installed: add it to the image, or in user_data")
    for config in _FACTER_CONFIGS:
        _block_cloud_facts(config)
    _PUPPET_STATE.mkdir(exist_ok=True)  # a sandbox has Puppet's programs, but not its folders
    options, inputs = deployment.get("options") or {}, deployment["inputs"] or ()
    for name in sorted(options.keys() - _PUPPET_OPTIONS):
        warnings.write(f'stoker: the option "{name}" has no effect\n')
    command = [program, "apply", "--color=false", "--detailed-exitcodes", "--logdest=console"]
    for name, separator in (("modulepath", ":"), ("tags", ",")):
        if value := options.get(name):
            values = value if isinstance(value, list) else [value]
            command += [f"--{name}", separator.join(map(str, values))]
    for level in ("debug", "verbose"):
        if options.get(f"enable_{level}"):
            _PUPPET_LOGS.mkdir(mode=0o750, parents=True, exist_ok=True)
            command += [f"--{level}", f"--logdest={_PUPPET_LOGS}/heat-{level}.log"]
    facts = {"fqdn": fqdn} if (fqdn := subprocess.getoutput("hostname -f 2>/dev/null")) else {}
    if options.get("enable_facter", True):
        facts |= {each["name"]: _as_text(each.get("value")) for each in inputs}
    if options.get("enable_hiera"):
        name = facts["deploy_config_name"] = deployment["name"].replace("/", "_")
        _HIERA_DATA.mkdir(mode=0o700, parents=True, exist_ok=True)
        data = _HIERA_DATA / f"heat_config_{name}.json"
        data.touch(mode=0o600)
        data.write_text(json.dumps({each["name"]: _as_data(each) for each in inputs}))
        command += _hiera_arguments(manifest.with_name("hiera.yaml"), warnings)
    facts["heat_outputs_path"] = str(outputs)
    # A service starts with no locale, in which Puppet fails on text that is not ASCII.
    variables = {"HOME": "/root", "LANG": "C.UTF-8", **os.environ}
    return [*command, str(manifest)], variables | {f"FACTER_{k}": v for k, v in facts.items()}


def _block_cloud_facts(config: Path) -> None:
    """Facter takes no other file under Puppet, so this adds to what the server's own blocks."""
    text = config.read_text(encoding="utf-8") if config.exists() else ""
    if text.endswith(_FACTER_BLOCK):
        return
    if re.sub(r"(?m)^\s*(#|//).*", "", text).lstrip().startswith("{"):
        raise _CannotRunError(f"cloud facts cannot be blocked: remove the outer braces of {config}")
    config.parent.mkdir(parents=True, exist_ok=True)
    config.write_text(text.replace(_FACTER_BLOCK, "\n") + _FACTER_BLOCK, encoding="utf-8")


def _hiera_arguments(fallback: Path, warnings: TextIO) -> list[str]:
    """Heat leaves it to the image to list the data in a hierarchy, and stock images have none."""
    for config in filter(Path.exists, _HIERA_CONFIGS):
        text = re.sub(r"(?m)^\s*#.*", "", config.read_text(encoding="utf-8"))
        if re.search(r"hierarchy\W?:(?!\s*\[\s*\])", text):
            if "heat_config_" not in text:
                level = f"{_HIERA_DATA}/heat_config_%{{facts.deploy_config_name}}.json"
                warnings.write(f"stoker: the hierarchy in {config} lacks the inputs, {level}\n")
            return []
    inputs = {"name": "Inputs", "path": "heat_config_%{facts.deploy_config_name}.json"}
    defaults = {"datadir": str(_HIERA_DATA), "data_hash": "json_data"}
    fallback.write_text(json.dumps({"version": 5, "defaults": defaults, "hierarchy": [inputs]}))
    return [f"--hiera_config={fallback}"]


def _as_data(given: dict[str, Any]) -> Any:
    value = given.get("value")
    return str(value) if given.get("type") == "String" and isinstance(value, int | float) else value


def _as_text(value: Any) -> str:
    if isinstance(value, dict | list):
        return json.dumps(value)
    return "" if value is None else str(value)


def _end_of(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _LONGEST_OUTPUT))
        return file.read(_LONGEST_OUTPUT).decode(errors="replace")


if __name__ == "__main__":
    main(Path(sys.argv[1]), again="--again" in sys.argv)
