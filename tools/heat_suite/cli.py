"""Parse the command line, install the tests, and go on in their Python."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from . import __doc__ as description
from .session import run

PINS = """openstack-heat==27.0.1 python-heatclient==5.3.0 heat-tempest-plugin==3.0.0
tempest==47.0.0""".split()  # noqa: SIM905


def main() -> int:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("dir", type=Path)
    parser.add_argument("endpoint")
    parser.add_argument("--only", type=Path, help="file of test ids, one a line")
    parser.add_argument("--match", default="", help="regular expression for test ids")
    parser.add_argument("--list", action="store_true", help="print ids, run nothing")
    parser.add_argument("--jobs", type=int, default=4)
    parser.add_argument("--timeout", type=int, default=300, help="seconds per test")
    parser.add_argument("--identity-port", type=int, default=18099)
    parser.add_argument("--token", default="stub", help="X-Auth-Token the tests send")
    parser.add_argument("--out", type=Path, help="write results and tracebacks as JSON")
    args = parser.parse_args()
    venv = args.dir.resolve() / "venv"
    if Path(sys.prefix).resolve() != venv:
        stamps = " ".join(p.read_text() for p in venv.glob("heat-*.pins")).split()
        if not set(PINS) <= set(stamps):
            if not (venv / "bin/pip").exists():
                subprocess.run([sys.executable, "-m", "venv", venv], check=True)
            subprocess.run([str(venv / "bin/pip"), "install", "-qq", *PINS], check=True)
            (venv / "heat-suite.pins").write_text("\n".join(PINS))
        python = str(venv / "bin/python")
        os.execv(python, [python, *sys.argv])
    with tempfile.TemporaryDirectory() as tmp:
        return run(args, tmp)
