"""Parse the command line, and hold DIR's lock while a command changes it."""

import argparse
import fcntl
from pathlib import Path

from . import __doc__ as description
from .guests.image import build_image
from .layout import DEFAULT_BASE_PORT, PORT_COUNT, Cloud
from .lifecycle import down, status, up
from .processes import Failure, say, stop


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="testcloud", description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("command", choices=("up", "image", "stop-heat", "down", "status"))
    parser.add_argument("dir", type=Path, metavar="DIR")
    parser.add_argument("--reset", action="store_true", help="up: start from empty databases")
    parser.add_argument(
        "--base-port", type=int, default=DEFAULT_BASE_PORT, help=f"up: first of {PORT_COUNT} ports"
    )
    args = parser.parse_args()
    cloud = Cloud(args.dir.resolve(), args.base_port)
    if args.command == "status":
        return 0 if status(cloud) else 1
    lock_file = cloud.root / "testcloud.lock"
    try:
        if not lock_file.exists():  # we delete things under DIR, so it has to be ours
            if args.command == "down":
                return 0
            cloud.root.mkdir(parents=True, exist_ok=True)
            if any(cloud.root.iterdir()):
                raise Failure(f"{cloud.root} is neither empty nor a test cloud")
        with lock_file.open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if args.command == "up":
                up(cloud, args.reset)
            elif args.command == "image":
                build_image(cloud)
            elif args.command == "stop-heat":
                stop(cloud, ["heat"])
            else:
                down(cloud)
    except Failure as error:
        say(str(error))
        return 1
    return 0
