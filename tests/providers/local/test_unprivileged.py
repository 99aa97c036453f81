"""When the suite runs as root, the tests that use the kernel run again as an ordinary user."""

import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest

HERE = Path(__file__).parent
FILES = ["servers", "traffic", "signals", "crashes", "requirements", "balancing", "snapshots"]

if os.geteuid() == 0:

    @pytest.mark.parametrize("name", FILES)
    def test_as_an_ordinary_user(name):
        with tempfile.TemporaryDirectory(dir="/tmp") as folder:
            os.chown(folder, 65534, 65534)
            # The checkout and Python may be in root's home, so show them again somewhere open.
            python = Path(sys.executable).resolve()
            shown = {
                "checkout": HERE.parents[2],
                "packages": sysconfig.get_path("purelib"),
                "python": sys.base_prefix,
            }
            lines = [
                shlex.join(["mount", "-o", "bind,ro,X-mount.mkdir", str(source), f"{folder}/{key}"])
                for key, source in shown.items()
            ]
            command = [
                *("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "env", "-i"),
                *("PATH=/usr/bin:/bin", f"HOME={folder}", f"LD_LIBRARY_PATH={folder}/python/lib"),
                f"PYTHONPATH={folder}/checkout/src:{folder}/packages",
                f"{folder}/python/{python.relative_to(Path(sys.base_prefix).resolve())}",
                *("-m", "pytest", "-q", "-p", "no:cacheprovider", f"--basetemp={folder}/tmp"),
                f"{folder}/checkout/tests/providers/local/test_{name}.py",
            ]
            script = "\n".join([*lines, shlex.join(["exec", *command])])
            done = subprocess.run(
                ["unshare", "--mount", "sh", "-ec", script],
                cwd=folder,
                capture_output=True,
                text=True,
            )
        assert done.returncode == 0, done.stdout + done.stderr
