"""Drives the local cloud's types as the engine would, against the real kernel."""

import contextlib
import os
import pkgutil
import signal
import subprocess
import sys
import time
import urllib.request
import uuid
from dataclasses import dataclass, field
from pathlib import Path

from stoker.plugin import CloudSettings, Context, NotReady
from stoker.providers.local import LocalCloud

PUBLIC_URL = "http://127.0.0.1:18765"

EXEC = """
import sys
from pathlib import Path
from stoker.plugin import CloudSettings
from stoker.providers.local import LocalCloud
cloud = LocalCloud(CloudSettings("local", Path(sys.argv[1]), "", Path()))
sys.exit(cloud.run(sys.argv[2], sys.argv[3:]))
"""

WEB = "#!/bin/sh\nhostname >/srv/index.html\ncd /srv\npython3 -m http.server 80 --bind :: &\n"


def kind_of(short_name):
    ours = {target for name, target in LocalCloud.types.items() if not name.startswith("AWS::")}
    (target,) = (t for t in ours if ".local." in t and t.endswith(f":{short_name}"))
    return pkgutil.resolve_name(target)()


def eventually(question, seconds=20):
    deadline = time.monotonic() + seconds
    while not (answer := question()):
        assert time.monotonic() < deadline, "it never became true"
        time.sleep(0.05)
    return answer


def fetch(url, seconds=5):
    """The page, or None if there is no answer."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(url, timeout=seconds) as response:
            return response.read().decode().strip()
    except OSError:
        return None


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@dataclass
class Services:
    cloud: LocalCloud
    notes: list = field(default_factory=list)
    configs: dict = field(default_factory=dict)
    signal_url: str = f"{PUBLIC_URL}/stoker/v1/signals/any"
    signal_token: str = "any"

    def note(self, text):
        self.notes.append(text)

    def config(self, config_id):
        return self.configs.get(config_id)


class Resource:
    def __init__(self, kind, ctx, given):
        self.kind, self.ctx, self.given, self.attributes = kind, ctx, given, {}
        self.props = kind.Properties.of(**given)

    @property
    def id(self):
        return self.ctx.id

    def __getitem__(self, attribute):
        return self.attributes[attribute]

    def do(self, action, *more):
        began, self.ctx.elapsed, self.ctx.progress = time.monotonic(), 0, {}
        while isinstance(
            answer := getattr(self.kind, action)(self.ctx, self.props, *more), NotReady
        ):
            time.sleep(answer.seconds)
            self.ctx.elapsed = time.monotonic() - began
            assert self.ctx.elapsed < 60, answer.reason
        self.attributes.update(answer.attributes)
        return self

    def update(self, **changes):
        old, given = self.props, self.given | changes
        self.props = self.kind.Properties.of(**given)
        try:
            self.do("update", old)
        except Exception:
            self.props = old
            raise
        self.given = given

    def observe(self):
        return self.kind.observe(self.ctx, self.props)

    def log(self):
        return self.kind.log(self.ctx, self.props)

    def booted(self):
        eventually(lambda: "stoker: boot finished" in self.log())
        return self

    def command(self, *words):
        return [sys.executable, "-c", EXEC, self.ctx.stoker.cloud.state_dir, self.id, *words]

    def run(self, script, stdin=""):
        command = self.command("sh", "-c", script)
        return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=60)

    def out(self, script):
        done = self.run(script)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def get(self, address, seconds=0.7):
        """What this server is answered on port 80 of an address; empty if nothing."""
        return self.run(f"curl -gs -m {seconds} http://{address}/").stdout.strip()

    def serving(self):
        self.out("for n in $(seq 200); do curl -s localhost && exit; sleep 0.1; done; false")
        return self

    def url(self, port=80):
        show = self.observe().attributes["show"]
        return f"http://{show['floating_ip_address']}:{show['forwarded_ports'][str(port)]}/"


class Rig:
    """One Stoker home."""

    def __init__(self, home):
        self.settings = CloudSettings("local", home / "cloud", PUBLIC_URL, home / "signals.socket")
        self.services = Services(LocalCloud(self.settings))
        self.made = []

    @property
    def cloud(self):
        return self.services.cloud

    @property
    def notes(self):
        return "\n".join(self.services.notes)

    def define(self, short_name, stack="demo", project="demo", /, **given):
        ctx = Context(
            stoker=self.services,
            name=short_name.lower(),
            stack_name=stack,
            stack_id=stack,
            project=project,
            token=str(uuid.uuid4()),
        )
        self.made.append(Resource(kind_of(short_name), ctx, given))
        return self.made[-1]

    def create(self, *which, **given):
        return self.define(*which, **given).do("create")

    def server(self, *where, **given):
        usual = {"image": "any", "flavor": "any", "user_data_format": "RAW"}
        return self.create("Server", *where, **usual | given)

    def network(self, cidr, **given):
        net = self.create("Net")
        return net, self.create("Subnet", network=net.id, cidr=cidr, **given)

    def restart(self):
        """A new Stoker process, on the same home."""
        self.services.cloud = LocalCloud(self.settings)
        self.cloud.start()

    def keeper_pid(self):
        return (self.cloud.keeper.ask("status") or {}).get("keeper")

    def reboot(self):
        pid = self.keeper_pid()
        os.kill(pid, signal.SIGKILL)
        eventually(lambda: not alive(pid))

    def down(self):
        """Delete everything, newest first; what is refused waits for another round."""
        for _ in range(3):
            for resource in self.made[::-1]:
                with contextlib.suppress(Exception):
                    resource.do("delete")
                    self.made.remove(resource)
        for resource in self.made:
            resource.do("delete")
