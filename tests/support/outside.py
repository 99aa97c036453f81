"""Real Knot, etcd and Prometheus, on loopback."""

import base64
import contextlib
import json
import socket
import subprocess

import httpx

from tests.support.server import eventually


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Program:
    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log)
        eventually(self.answers, pause=0.1)
        return self

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.stop()


class Knot(Program):
    """It serves example.org, which has one record that is not Stoker's."""

    SECRET = base64.b64encode(b"a key for these tests, no other.").decode()

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        (folder / "example.org.zone").write_text(
            "$TTL 60\n@ SOA ns me 1 60 60 60 60\n@ NS ns.example.net.\ntheirs A 192.0.2.99\n"
        )
        (folder / "knot.conf").write_text(
            f"server:\n  listen: 127.0.0.1@{self.port}\n  rundir: {folder}\n"
            f"database:\n  storage: {folder}\n"
            f"key:\n  - id: stoker\n    algorithm: hmac-sha256\n    secret: {self.SECRET}\n"
            "acl:\n  - id: ours\n    key: stoker\n    action: [update, transfer]\n"
            f"zone:\n  - domain: example.org\n    storage: {folder}\n    acl: ours\n"
        )
        self.command = ["/usr/sbin/knotd", "-c", folder / "knot.conf"]
        tsig = {"name": "stoker", "secret": self.SECRET}
        self.settings = {"server": "127.0.0.1", "port": self.port, "tsig": tsig}
        self._key = ["-y", f"hmac-sha256:stoker:{self.SECRET}"]

    def answers(self):
        return self.dig("example.org", "SOA")

    def dig(self, *question, flags=("+short",)):
        command = ["kdig", "@127.0.0.1", "-p", str(self.port), "+tcp", *flags, *question]
        return sorted(subprocess.run(command, capture_output=True, text=True).stdout.splitlines())

    def addresses(self):
        """All in the zone, as pairs."""
        lines = self.dig(*self._key, "example.org", "AXFR", flags=("+noall", "+answer"))
        records = [line.split() for line in lines]
        return sorted((r[0].split(".")[0], r[4]) for r in records if r[3:4] in (["A"], ["AAAA"]))

    def by_hand(self, change):
        script = f"server 127.0.0.1 {self.port}\nzone example.org\nupdate {change}\nsend\n"
        subprocess.run(["knsupdate", *self._key], input=script, text=True, check=True)


class Etcd(Program):
    def __init__(self, folder):
        self.folder, self.url = folder, f"http://127.0.0.1:{free_port()}"
        peer = f"http://127.0.0.1:{free_port()}"
        self.command = [
            *("etcd", "--data-dir", folder / "data", "--initial-cluster", f"default={peer}"),
            *("--listen-client-urls", self.url, "--advertise-client-urls", self.url),
            *("--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer),
            *("--heartbeat-interval", "10", "--election-timeout", "100"),
        ]
        self.login = []

    def answers(self):
        return self.ctl("get", "/", check=False)

    def ctl(self, *arguments, check=True):
        command = ["etcdctl", "--endpoints", self.url, "-w", "json", *self.login, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=check).stdout

    def keys(self, field="value"):
        def text(encoded):
            return base64.b64decode(encoded).decode()

        found = json.loads(self.ctl("get", "", "--prefix")).get("kvs", ())
        return {
            text(each["key"]): text(each.get("value", "")) if field == "value" else each[field]
            for each in found
        }


class Prometheus(Program):
    """It scrapes one target, ten times a second, and has no other traffic."""

    def __init__(self, folder, target):
        self.folder, address = folder, f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        job = {"job_name": "app", "static_configs": [{"targets": [target]}]}
        config = {"global": {"scrape_interval": "100ms"}, "scrape_configs": [job]}
        (folder / "prometheus.yml").write_text(json.dumps(config))
        self.command = [
            *("prometheus", f"--config.file={folder}/prometheus.yml"),
            *(f"--storage.tsdb.path={folder}/data", f"--web.listen-address={address}"),
        ]

    def answers(self):
        with contextlib.suppress(httpx.HTTPError):
            return httpx.get(f"{self.url}/-/ready", trust_env=False).is_success
