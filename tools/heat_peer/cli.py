"""Parse the command line."""

from __future__ import annotations

import sys
from pathlib import Path

from . import __doc__ as description
from .lifecycle import print_env, start
from .processes import stop
from .server import serve
from .settings import DB


def main() -> None:
    argv = sys.argv[1:]
    if len(argv) not in (2, 3) or argv[0] not in ("start", "stop", "env", "serve"):
        sys.exit(description)
    if DB not in ("sqlite", "sqlite-stock", "mariadb"):
        sys.exit(f"unknown HEAT_PEER_DB: {DB}")
    verb, home = argv[0], Path(argv[1]).resolve()
    port = int(argv[2]) if len(argv) == 3 else 18004
    venv, run = home / "venv", home / f"run-{port}"
    if verb == "serve":
        serve(home, port)
    elif verb == "stop":
        stop(run)
    else:
        if verb == "start":
            start(venv, run, port)
        print_env(venv, run, port)
