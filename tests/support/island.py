"""Stoker on a machine of the tests' own, whose only link leads to the tests' own internet.

The machine is a network namespace and a mount namespace, so no server can find the real way out.
Making it takes root, or sudo.
"""

import contextlib
import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from stoker.providers.local.keeper.cgroups import own_cgroups
from tests.support import internet
from tests.support.server import CHECKOUT, Stoker, eventually

GUEST = CHECKOUT / ".venv" / "guest"
IMAGE = GUEST / "debian.tar"
MACHINE = "198.51.100.2"
"""The machine's own address, which is public."""

_AS_ROOT = [] if os.geteuid() == 0 else ["sudo"]
_USER = 65534
_REMOVE_CGROUP = """
for _ in $(seq 100); do find "$0" -depth -type d -delete 2>/dev/null && exit; sleep 0.1; done
echo "processes were left in $0" >&2; exit 1
"""
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class Island(Stoker):
    def __init__(self, *, ordinary=False, **variables):
        super().__init__(tempfile.mkdtemp(dir="/tmp", prefix="stoker-island-"))
        self.folder.chmod(0o1777)
        self.ordinary, self._undo, self._cgroups = ordinary, contextlib.ExitStack(), []
        self._undo.callback(self._as_root, "rm", "-rf", "--one-file-system", self.folder)
        self.env = {"PATH": _PATH, "HOME": str(self.folder), "STOKER_HOME": str(self.home)}
        self.env |= variables
        machine, outside = self._namespaces(), self._namespaces()
        self._enter = [
            "nsenter",
            f"--target={machine}",
            "--net",
            "--mount",
            f"--wdns={self.folder}",
        ]
        self._connect(outside)
        self._furnish()

    def command(self, program, env):
        python = Path(sys.executable).resolve().relative_to(Path(sys.base_prefix).resolve())
        shown = self.folder / "shown"
        ours = {
            "LD_LIBRARY_PATH": f"{shown}/python/lib",
            "PYTHONPATH": f"{shown}/checkout/src:{shown}/packages",
        }
        user = ["setpriv", f"--reuid={_USER}", f"--regid={_USER}", "--clear-groups"]
        joining = "".join(f"echo $$ >{each}/cgroup.procs; " for each in self._cgroups)
        return [
            *(*_AS_ROOT, *self._enter, "sh", "-ec", joining + 'exec "$@"', "sh"),
            *(user if self.ordinary else ()),
            *("env", "-i", *(f"{name}={value}" for name, value in (env | ours).items())),
            *([f"{shown}/python/{python}", "-m", "stoker"] if program == "stoker" else [program]),
        ]

    def sh(self, script, **options):
        """On the machine, as Stoker's user."""
        return self.run("-ec", script, program="sh", **options).stdout.strip()

    def inside(self, stack, server, script, **options):
        return self.run("exec", stack, server, "--", "sh", "-ec", script, **options).stdout.strip()

    def fetch(self, url):
        """From the machine; empty if there is no page."""
        return self.run("-fsm", "5", url, program="curl", status=None).stdout.strip()

    def booted(self, stack, server, times=1):
        """The server's log, once its boot has ended."""

        def log():
            text = self.run("logs", stack, server).stdout
            return text.count("stoker: boot finished") >= times and text

        return eventually(log, 240, pause=1)

    def empty(self):
        for stack in self.json("list"):
            self.run("down", stack["name"])

    def close(self):
        with self._undo:
            try:
                self.empty()
            finally:
                self.run("stop")

    def _as_root(self, *command):
        subprocess.run([*_AS_ROOT, *map(str, command)], check=True)

    def _start(self, *command):
        """It ends when its input does. Gives its first line."""
        pipe = subprocess.PIPE
        process = subprocess.Popen([*_AS_ROOT, *command], stdin=pipe, stdout=pipe, text=True)
        return self._undo.enter_context(process).stdout.readline()

    def _namespaces(self):
        return int(self._start("unshare", "--net", "--mount", "sh", "-c", "echo $$; read _"))

    def _connect(self, outside):
        there = ["nsenter", f"--target={outside}", "--net"]
        near = [
            f"link add wan type veth peer name wan netns {outside}",
            *("link set lo up", "link set wan up", f"address add {MACHINE}/24 dev wan"),
            f"route add default via {internet.PUBLIC}",
        ]
        far = ["link set lo up", "link set wan up", f"address add {internet.PUBLIC}/24 dev wan"]
        far += [f"address add {address}/32 dev lo" for address in internet.ADDRESSES[1:]]
        for enter, commands in ((self._enter, near), (there, far)):
            self._as_root(*enter, "sh", "-ec", "; ".join(f"ip {each}" for each in commands))
        assert self._start(*there, sys.executable, internet.__file__, GUEST / "mirror")

    def _furnish(self):
        """What a desktop has. The checkout and Python may be in root's home, so are shown anew."""
        files = {
            "resolv.conf": f"nameserver {internet.PUBLIC}\n",
            **dict.fromkeys(("subuid", "subgid"), f"{_USER}:500000:65536\n"),
        }
        shown = {
            "checkout": CHECKOUT,
            "packages": sysconfig.get_path("purelib"),
            "python": sys.base_prefix,
            "guest": GUEST,
        }
        lines = [
            f"mount -o bind,ro,X-mount.mkdir {shlex.quote(str(v))} shown/{k}"
            for k, v in shown.items()
        ]
        for name, text in files.items():
            (self.folder / name).write_text(text)
            lines.append(f"mount --bind {name} /etc/{name}")
        lines += ["mount -t tmpfs tmpfs /dev/net", "mknod -m 666 /dev/net/tun c 10 200"]
        # With no systemd to ask, the keeper takes the cgroup that it finds itself in.
        lines.append("[ ! -d /run/systemd/system ] || mount -t tmpfs tmpfs /run/systemd")
        self._as_root(*self._enter, "sh", "-ec", "\n".join(lines))
        for _, own in own_cgroups() if self.ordinary else ():
            cgroup = own / self.folder.name
            self._as_root("sh", "-ec", f"mkdir {cgroup}; chown -R {_USER} {cgroup}")
            self._undo.callback(self._as_root, "sh", "-c", _REMOVE_CGROUP, cgroup)
            self._cgroups.append(cgroup)

    def shown(self, path):
        """Where Stoker's user finds a file of the checkout, or of the image's folder."""
        if path.is_relative_to(GUEST):
            return self.folder / "shown/guest" / path.relative_to(GUEST)
        return self.folder / "shown/checkout" / path.relative_to(CHECKOUT)

    def add_image(self, *aliases):
        self.run("image", "add", "debian", self.shown(IMAGE), *(f"--alias={a}" for a in aliases))
