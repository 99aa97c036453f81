"""The systemd unit and the sample configuration, moved under a folder of the test's own."""

import configparser
import json
import re
import shlex
import subprocess

import httpx

from tests.support.server import BIN, EXAMPLES, eventually


def install(root):
    (folder := root / "etc/stoker").mkdir(parents=True)
    (folder / "environment.d").mkdir()
    for file in (EXAMPLES / "service").iterdir():
        text = re.sub(r"(?<=[= ])/(etc|var/lib)/stoker", rf"{root}/\1/stoker", file.read_text())
        text = text.replace("/opt/stoker/bin", str(BIN))
        text = text.replace("https://identity.example.com", "http://127.0.0.1:1")
        text = re.sub(r":800[04]", ":0", re.sub(r"^#(?!db)(\w+ = )", r"\1", text, flags=re.M))
        (folder / file.name).write_text(text)
    return folder / "stoker.service"


def test_systemd_accepts_the_unit_and_its_command_serves_and_stops(stoker, tmp_path):
    unit = install(tmp_path)
    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert verified.returncode == 0 and unit.name not in verified.stderr, verified.stderr
    parsed = configparser.RawConfigParser()
    parsed.read(unit)
    service = parsed["Service"]
    env = stoker.env | dict(each.split("=") for each in service["Environment"].split())
    command, address = shlex.split(service["ExecStart"]), tmp_path / "var/lib/stoker/server.json"
    server = subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True)
    try:
        eventually(lambda: address.exists() or server.poll() is not None)
        assert server.poll() is None, server.stderr.read()
        with httpx.Client(base_url=json.loads(address.read_text())["url"], trust_env=False) as http:
            assert http.get("/readyz").status_code == 200
            assert http.get("/heat-api/v1/p/stacks").status_code == 401
            assert http.get("/v1/p/stacks", headers={"X-Auth-Token": "t"}).status_code == 503
    finally:
        server.terminate()
        log = server.communicate(timeout=int(service["TimeoutStopSec"]))[1]
    assert server.returncode == 0 and "no effect" not in log and "Traceback" not in log
