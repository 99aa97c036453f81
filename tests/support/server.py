"""The real `stoker` command and server, in a state folder of their own."""

import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import httpx

BIN = Path(sys.executable).parent
CHECKOUT = Path(__file__).parents[2]
EXAMPLES = CHECKOUT / "examples"


def eventually(question, seconds=60, pause=0.02):
    """The first true answer."""
    deadline = time.monotonic() + seconds
    while not (answer := question()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(pause)
    return answer


def keeper_of(pid):
    """The local cloud's background process, from that of one of its servers."""
    while b"local.keeper" not in Path(f"/proc/{pid}/cmdline").read_bytes():
        pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
    return pid


class Stoker:
    def __init__(self, folder, **variables):
        self.folder = Path(folder)
        self.home = self.folder / "home"
        ours = ("STOKER_", "OS_")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        self.env |= {"STOKER_HOME": str(self.home), **variables}
        self.process, self.program = None, [BIN / "stoker"]

    def command(self, program, env):
        return [BIN / program]

    def run(self, *arguments, status=0, program="stoker", env=None, **options):
        """Run a command, which starts the background server if it needs one."""
        done = subprocess.run(
            [*self.command(program, self.env | (env or {})), *map(str, arguments)],
            env=self.env | (env or {}),
            capture_output=True,
            text=True,
            **{"cwd": self.folder, "timeout": 240, "input": ""} | options,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert status is None or done.returncode == status, done.stdout + done.stderr
        return done

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def openstack(self, *arguments, **options):
        return self.run(*arguments, program="openstack", env=self.json("env"), **options)

    def serve(self, *flags):
        """Start a server as a child of the test, on the port of the last one if there was one."""
        self.home.mkdir(mode=0o700, exist_ok=True)
        address = self.home / "server.json"
        address.unlink(missing_ok=True)
        port = self.url.rpartition(":")[2] if self.process else 0
        with (self.home / "server.log").open("a") as log:
            command = [*self.program, "serve", "--bind", f"127.0.0.1:{port}", *flags]
            self.process = subprocess.Popen(command, env=self.env, stdout=log, stderr=log)
        eventually(lambda: address.exists() or self.process.poll() is not None)
        assert address.exists(), self.log()
        self.url = json.loads(address.read_text())["url"]
        return self

    def kill(self):
        self.process.send_signal(signal.SIGKILL)
        self.process.wait()

    def http(self, project="default"):
        """A client for Heat's API of a server that `serve` started."""
        token = self.home / "token"
        headers = {"X-Auth-Token": token.read_text().strip() if token.exists() else "none"}
        base = f"{self.url}/v1/{project}"
        return httpx.Client(base_url=base, headers=headers, trust_env=False, timeout=120)

    def native(self, project="default", token=None):
        """A client for Stoker's own routes."""
        http = self.http(project)
        http.base_url = f"{self.url}/stoker/v1/projects/{project}/stacks"
        http.headers.update({"X-Auth-Token": token} if token else {})
        return http

    def log(self):
        path = self.home / "server.log"
        return path.read_text() if path.exists() else ""

    def close(self):
        """Delete the stacks that may have processes, and end the server."""
        if (self.home / "clouds" / "local").exists():
            for stack in self.json("list"):
                self.run("down", stack["name"], status=None)
        self.run("stop")
        if self.process:
            self.process.wait(60)

    def write(self, name, text):
        """A template gets the latest version, unless it names one."""
        path, text = self.folder / name, textwrap.dedent(text).lstrip("\n")
        path.write_text(text if "ersion" in text else f"heat_template_version: 2021-04-16\n{text}")
        return path

    def health(self, name):
        return next(stack["health"] for stack in self.json("list") if stack["name"] == name)

    def ids(self, name, kind):
        resources = self.json("show", name)["resources"]
        return {each["resource"]: each["id"] for each in resources if each["type"] == kind}

    def pid_of(self, name, *path):
        """Of a local server, through Heat's API."""
        return self._resource(name, path)["attributes"]["pid"]

    def mark_unhealthy(self, name, *path):
        url = self._resource(name, path)["links"][0]["href"]
        self.http().patch(url, json={"mark_unhealthy": True}).raise_for_status()

    def _resource(self, name, path):
        http, stack = self.http(), f"/stacks/{name}/{self.json('show', name)['id']}"
        for step in path:
            resource = http.get(f"{stack}/resources/{step}").json()["resource"]
            stack = resource["links"][-1]["href"]
        return resource
