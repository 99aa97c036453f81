"""Entry point of every process that runs on the Python in DIR/venv."""

import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path

from .layout import Cloud
from .loopback import confine_to_loopback
from .migrations import migrate
from .seed import seed_identity, seed_resources
from .server import serve


def main(root: str, base_port: str, action: str, *args: str) -> None:
    actions: dict[str, Callable[..., None]] = {
        "migrate": migrate,
        "serve": serve,
        "seed-identity": seed_identity,
        "seed-resources": seed_resources,
    }
    confine_to_loopback()
    try:
        actions[action](Cloud(Path(root), int(base_port)), *args)
    except Exception:
        traceback.print_exc()
        os._exit(1)  # without waiting for the service threads already started


if __name__ == "__main__":
    main(*sys.argv[1:])
